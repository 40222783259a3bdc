package irl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/story"
)

// Defaults of [Settings].
const (
	DefaultMaxHorizon = 5
	DefaultBeta       = 1
	DefaultGamma      = 0.95
	DefaultRuns       = 200
	maxRuns           = 10_000
)

// Settings say what to train. A zero value asks for the default.
type Settings struct {
	// GroupBy defaults to ByNone or, with Paper, to ByEnding and ByProfile.
	GroupBy []GroupBy `json:"group_by"`
	// Paper follows the protocol of Rivera-Villicana et al. 2019.
	Paper bool `json:"paper"`
	// Horizon fixes h, which is otherwise chosen on validation players.
	// With Paper it is the last horizon of the grid.
	Horizon int     `json:"horizon"`
	Beta    float64 `json:"beta"`
	Gamma   float64 `json:"gamma"`
	Reward  Reward  `json:"reward"`
	// Styles fixes the number of styles, which is otherwise chosen on validation players.
	Styles int `json:"styles"`
	// Runs is the number of sampled playthroughs of each model.
	Runs int    `json:"runs"`
	Seed uint64 `json:"seed"`
}

// WithDefaults fills in what is left to a default, other than what training chooses.
func (s Settings) WithDefaults() Settings {
	groupBy := []GroupBy{ByNone}
	if s.Paper {
		groupBy = []GroupBy{ByEnding, ByProfile}
		s.Horizon, s.Beta, s.Reward = cmp.Or(s.Horizon, paperHorizon), cmp.Or(s.Beta, paperBetas[0]), cmp.Or(s.Reward, StateReward)
	}
	if len(s.GroupBy) == 0 {
		s.GroupBy = groupBy
	}
	s.Beta, s.Gamma, s.Reward = cmp.Or(s.Beta, DefaultBeta), cmp.Or(s.Gamma, DefaultGamma), cmp.Or(s.Reward, ProgressReward)
	s.Runs = cmp.Or(s.Runs, DefaultRuns)
	return s
}

// Validate says which setting is wrong.
func (s Settings) Validate() error {
	s = s.WithDefaults()
	for i, by := range s.GroupBy {
		switch {
		case !slices.Contains(Groupings, by):
			return fmt.Errorf("cannot group by %q: the groupings are none, ending, profile and style", by)
		case slices.Contains(s.GroupBy[:i], by):
			return fmt.Errorf("the grouping %q is given twice", by)
		case s.Paper && by == ByStyle:
			return errors.New("the paper's protocol has no styles: group by ending or profile")
		}
	}
	switch {
	case s.Beta > 0 && s.Beta < 1/maxBeta:
		return fmt.Errorf("beta is %g: nothing can be learned below %g", s.Beta, 1/maxBeta)
	case s.Styles < 0 || s.Styles > MaxStyles:
		return fmt.Errorf("styles is %d: it must be from 1 to %d", s.Styles, MaxStyles)
	case s.Runs < 1 || s.Runs > maxRuns:
		return fmt.Errorf("runs is %d: it must be from 1 to %d", s.Runs, maxRuns)
	}
	return s.planner(cmp.Or(s.Horizon, 1)).Validate()
}

func (s Settings) planner(horizon int) Planner { return Planner{horizon, s.Beta, s.Gamma, s.Reward} }

// Options are the settings and surroundings of [Train].
type Options struct {
	Settings
	Resources
	Profiles Profiles
	// Progress, if set, is told what is starting and roughly what share of the work is done.
	Progress func(doing string, done float64)
}

type training struct {
	*graph
	Options
	result      *Result
	done, total int    // groups
	whole       *whole // nil until a grouping needs it
}

// Train fits and evaluates a model for each group of traces. A group that is too
// small is listed in the result and does not stop the others. A horizon that
// needs too much memory is refused with a *MemoryError before the work begins.
func Train(ctx context.Context, s *story.Story, traces []Trace, o Options) (*Result, error) {
	usable, intake := sound(traces)
	if !o.Paper {
		usable, intake = Usable(s, traces)
	}
	t, err := newTraining(ctx, s, usable, intake, o)
	if err != nil {
		return nil, err
	}

	var groups []group
	for _, by := range t.GroupBy {
		found := t.groups(by, o.Profiles)
		if len(found) == 0 && by == ByEnding {
			t.skip(group{by: by}, "the story has no endings")
		} else if len(found) == 0 {
			t.skip(group{by: by}, "none of these players has sent a player_profile")
		}
		groups = append(groups, found...)
	}
	t.total = len(groups)
	for _, gr := range groups {
		if err := t.trainGroup(ctx, gr); err != nil {
			return nil, err
		}
		t.done++
	}
	t.report("done", 0)
	return t.result, nil
}

// newTraining looks ahead from the traces, which it puts in another order.
func newTraining(ctx context.Context, s *story.Story, traces []*Trace, intake Intake, o Options) (*training, error) {
	if err := cmp.Or(o.Validate(), o.WithDefaults().Reward.suits(s)); err != nil {
		return nil, err
	}
	o.Settings = o.WithDefaults()
	t := &training{Options: o, result: &Result{
		Story: s.ID, StoryVersion: s.Version, Intake: intake, Models: []Trained{}, Untrained: []Untrained{}, Warnings: []string{},
	}}
	t.warnOfIntake(s)

	// Traces that are fitted together should share parts of the graph.
	slices.SortStableFunc(traces, func(a, b *Trace) int { return strings.Compare(s.Ending(a.last()), s.Ending(b.last())) })
	t.report("looking ahead", 0)
	most := cmp.Or(o.Horizon, DefaultMaxHorizon)
	var err error
	if t.graph, err = buildGraph(ctx, s, traces, cmp.Or(o.Horizon, 1), most, o.Resources); err != nil {
		return nil, err
	}
	if t.hurried {
		t.warn("horizons above %d were not tried: looking further ahead in this story takes long, so ask for it with --horizon", t.horizon)
	} else if t.horizon < most {
		t.warn("horizons above %d were not tried: they would pass the memory limit", t.horizon)
	}
	return t, nil
}

func (t *training) trainGroup(ctx context.Context, gr group) error {
	train, least := t.trainDefault, MinTraces
	switch {
	case t.Paper:
		train, least = t.trainPaper, paperMinTraces
	case gr.by == ByStyle:
		train, least = t.trainStyles, MinTraces*cmp.Or(t.Styles, 2)
	}
	if len(gr.traces) < least {
		t.skip(gr, fmt.Sprintf("too few traces: it has %d and needs %d", len(gr.traces), least))
		return nil
	}
	return train(ctx, gr)
}

// whole is the study of a whole group, with the baselines that it is judged against.
type whole struct {
	*study
	baselines
}

// learnGroup studies a group. The study of all traces serves both ByNone and ByStyle.
func (t *training) learnGroup(ctx context.Context, gr group, progress func(string, float64)) (*whole, error) {
	everyone := len(gr.traces) == len(t.traces)
	if everyone && t.whole != nil {
		return t.whole, nil
	}
	st, err := t.learn(ctx, t.split(gr.traces, t.Seed), nil, progress)
	if err != nil {
		return nil, err
	}
	w := &whole{study: st}
	if w.baselines, err = t.fitBaselines(ctx, st.split); everyone {
		t.whole = w
	}
	return w, err
}

func (t *training) trainDefault(ctx context.Context, gr group) error {
	w, err := t.learnGroup(ctx, gr, t.reporter(gr.name, 0, 1))
	if err != nil {
		return err
	}
	t.report(gr.name+": playing", 0.8)
	heldOut := t.sample(w.heldOut, nil)
	m, err := w.describe(ctx, gr, heldOut, floats.Sum(heldOut.explain(w.model)), w.split.seen(), w.baselines)
	t.result.Models = append(t.result.Models, m)
	return err
}

// describe evaluates the study's model on some held-out traces, whose log-likelihood is given.
func (st *study) describe(ctx context.Context, gr group, heldOut *sample, logLikelihood float64, peers []int, b baselines) (Trained, error) {
	m, err := st.evaluate(ctx, gr, st.model, heldOut.members, peers)
	m.Stopped, m.Convergence, m.heldOut = st.stopped, st.trials, st.pick(heldOut.members)
	m.Preferences, m.TopWeights, m.Horizons = st.preferences, st.preferences[:min(len(st.preferences), topWeights)], horizonsOf(st.contenders)
	if m.HeldOut = heldOut.heldOut(logLikelihood); m.HeldOut != nil {
		m.HeldOut.Baselines = b.judge(heldOut)
		m.HeldOut.QuittingGain = heldOut.stops().lead(st.seen.stops()) / heldOut.weight
	}
	return m, err
}

// reporter reports on a part of a group's work, which runs from one share of it to another.
func (t *training) reporter(name string, from, to float64) func(string, float64) {
	return func(doing string, done float64) { t.report(name+": "+doing, from+(to-from)*done) }
}

func (t *training) report(doing string, shareOfGroup float64) {
	if t.Progress != nil {
		t.Progress(doing, (float64(t.done)+shareOfGroup)/float64(max(1, t.total)))
	}
}

func (t *training) skip(gr group, reason string) {
	t.result.Untrained = append(t.result.Untrained, Untrained{gr.by, gr.name, len(gr.traces), reason})
}

func (t *training) warn(format string, args ...any) {
	t.result.Warnings = append(t.result.Warnings, fmt.Sprintf(format, args...))
}

func (t *training) warnOfIntake(s *story.Story) {
	in := t.result.Intake
	versions := slices.Sorted(maps.Keys(in.OtherVersions))
	for _, version := range versions[:min(len(versions), maxNamed)] {
		t.warn("left out %d traces recorded on version %q: this story is version %q", in.OtherVersions[version], version, s.Version)
	}
	if in.Carried > 0 {
		t.warn("used %d traces of other versions of the story, as far as they replay", in.Carried)
	}
	// The tail of the longest few playthroughs is not worth a warning.
	if e := in.Excess; e.Traces > 0 || e.Steps*20 > in.Steps {
		t.warn("left out the last %d steps, with %d whole traces, of %d players who sent far more than the rest", e.Steps, e.Traces, e.Players)
	}
	if in.Broken > 0 {
		t.warn("left out %d traces that are more than half impossible", in.Broken)
	}
	if len(s.PlotPoints) == 0 {
		t.warn("the story has no plot points, so there is no Jaccard index")
	}
	if len(s.Features) == 0 {
		t.warn("the story has no features, so a model can learn no preference, and knows nothing of a new passage: give its passages some")
	}
}
