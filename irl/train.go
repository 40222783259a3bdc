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

	"github.com/questlog/questlog/irl/evaluate"
	"github.com/questlog/questlog/irl/fit"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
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
	// GroupBy defaults to ByNone and, if the traces show several, ByStyle; or, with Paper, to ByEnding and ByProfile.
	GroupBy []GroupBy `json:"group_by"`
	// Paper follows the protocol of Rivera-Villicana et al. 2019.
	Paper bool `json:"paper"`
	// Horizon fixes h, which is otherwise chosen on validation players.
	// With Paper it is the last horizon of the grid.
	Horizon int          `json:"horizon"`
	Beta    float64      `json:"beta"`
	Gamma   float64      `json:"gamma"`
	Reward  model.Reward `json:"reward"`
	// Styles fixes the number of styles, which is otherwise chosen on validation players.
	Styles int `json:"styles"`
	// NoGoals leaves out the model of goals, which is otherwise tried for all players and for each style.
	NoGoals bool `json:"no_goals,omitempty"`
	// Runs is the number of sampled playthroughs of each model.
	Runs int    `json:"runs"`
	Seed uint64 `json:"seed"`
}

var defaultGroupings = []GroupBy{ByNone, ByStyle}

// WithDefaults fills in what is left to a default, other than what training chooses.
func (s Settings) WithDefaults() Settings {
	groupBy := slices.Clone(defaultGroupings)
	if s.Paper {
		groupBy = []GroupBy{ByEnding, ByProfile}
		s.Horizon, s.Beta, s.Reward = cmp.Or(s.Horizon, paperHorizon), cmp.Or(s.Beta, paperBetas[0]), cmp.Or(s.Reward, model.StateReward)
	}
	if len(s.GroupBy) == 0 {
		s.GroupBy = groupBy
	}
	s.Beta, s.Gamma, s.Reward = cmp.Or(s.Beta, DefaultBeta), cmp.Or(s.Gamma, DefaultGamma), cmp.Or(s.Reward, model.ProgressReward)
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
	case s.Beta > 0 && s.Beta < 1/model.MaxBeta:
		return fmt.Errorf("beta is %g: nothing can be learned below %g", s.Beta, 1/model.MaxBeta)
	case s.Styles < 0 || s.Styles > fit.MaxStyles:
		return fmt.Errorf("styles is %d: it must be from 1 to %d", s.Styles, fit.MaxStyles)
	case s.Runs < 1 || s.Runs > maxRuns:
		return fmt.Errorf("runs is %d: it must be from 1 to %d", s.Runs, maxRuns)
	}
	return s.planner(cmp.Or(s.Horizon, 1)).Validate()
}

func (s Settings) planner(horizon int) model.Planner {
	return model.Planner{Horizon: horizon, Beta: s.Beta, Gamma: s.Gamma, Reward: s.Reward}
}

// Options are the settings and surroundings of [Train].
type Options struct {
	Settings
	lookahead.Resources
	Profiles Profiles
	// Earlier are the styles that were trained before. A style that is found again keeps its name.
	Earlier []Trained
	// Progress, if set, is told what is starting and roughly what share of the work is done.
	Progress func(doing string, done float64)
}

type training struct {
	*lookahead.Graph
	Options
	result          *Result
	done, total     int         // groups
	whole           *whole      // nil until a grouping needs it
	styles          []fit.Style // nil unless the traces show several
	stylesAreBehind bool
}

// Train fits and evaluates a model for each group of traces. A group that is too
// small is listed in the result and does not stop the others. A horizon that
// needs too much memory is refused with a *MemoryError before the work begins.
func Train(ctx context.Context, s *story.Story, traces []trace.Trace, o Options) (*Result, error) {
	usable, intake := trace.Sound(traces)
	if !o.Paper {
		usable, intake = trace.Usable(s, traces)
	}
	t, err := newTraining(ctx, s, usable, intake, o)
	if err != nil {
		return nil, err
	}

	var groups []group
	for _, by := range t.GroupBy {
		found := groupsBy(t.Graph, by, o.Profiles)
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
	t.dropPoolingArtifacts()
	t.report("done", 0)
	return t.result, nil
}

// newTraining looks ahead from the traces, which it puts in another order.
func newTraining(ctx context.Context, s *story.Story, traces []*trace.Trace, intake trace.Intake, o Options) (*training, error) {
	if err := cmp.Or(o.Validate(), o.WithDefaults().Reward.Suits(s)); err != nil {
		return nil, err
	}
	o.Settings = o.WithDefaults()
	t := &training{Options: o, result: &Result{
		Story: s.ID, StoryVersion: s.Version, Intake: intake, Models: []Trained{}, Untrained: []Untrained{}, Warnings: []string{},
	}}
	t.warnOfIntake(s)

	// Traces that are fitted together should share parts of the graph.
	slices.SortStableFunc(traces, func(a, b *trace.Trace) int { return strings.Compare(s.Ending(a.Last()), s.Ending(b.Last())) })
	t.report("looking ahead", 0)
	most := cmp.Or(o.Horizon, DefaultMaxHorizon)
	var err error
	if t.Graph, err = lookahead.Build(ctx, s, traces, cmp.Or(o.Horizon, 1), most, o.Resources); err != nil {
		return nil, err
	}
	if t.Hurried {
		t.warn("horizons above %d were not tried: looking further ahead in this story takes long, so ask for it with --horizon", t.Depth)
	} else if t.Depth < most {
		t.warn("horizons above %d were not tried: they would pass the memory limit", t.Depth)
	}
	return t, nil
}

func (t *training) trainGroup(ctx context.Context, gr group) error {
	train, least := t.trainDefault, fit.MinTraces
	switch {
	case t.Paper:
		train, least = t.trainPaper, paperMinTraces
	case gr.by == ByStyle:
		train, least = t.trainStyles, fit.MinTraces*cmp.Or(t.Styles, 2)
	}
	if n := withChoices(t.Pick(gr.traces)); n < least {
		if gr.by == ByStyle && t.onlyLooksForStyles() {
			return nil
		}
		t.skip(gr, fmt.Sprintf("too few traces: it has %d and needs %d", n, least))
		return nil
	}
	return train(ctx, gr)
}

// withChoices counts the traces in which the player chose something.
func withChoices(traces []*trace.Trace) (n int) {
	for _, t := range traces {
		n += min(1, t.Counted())
	}
	return n
}

// whole is the study of a whole group, with the baselines that it is judged against.
type whole struct {
	*fit.Study
	fit.Baselines
	readings *fit.Readings // nil if the group has no goals to look for
}

// learnGroup studies a group. The study of all traces serves both ByNone and ByStyle.
func (t *training) learnGroup(ctx context.Context, gr group, report fit.Progress) (*whole, error) {
	everyone := len(gr.traces) == len(t.Traces)
	if everyone && t.whole != nil {
		return t.whole, nil
	}
	st, err := t.fitter().Learn(ctx, fit.NewSplit(t.Graph, gr.traces, t.Seed), nil, report)
	if err != nil {
		return nil, err
	}
	w := &whole{Study: st}
	if everyone && !t.NoGoals {
		if w.readings, err = fit.NewReadings(ctx, t.Graph, fit.GoalsOf(t.Graph, st.Seen.Members)); err != nil {
			return nil, err
		}
		if err := st.LearnGoals(ctx, w.readings); err != nil {
			return nil, err
		}
	}
	if w.Baselines, err = fit.NewBaselines(ctx, t.Graph, st.Split); everyone {
		t.whole = w
	}
	return w, err
}

func (t *training) trainDefault(ctx context.Context, gr group) error {
	w, err := t.learnGroup(ctx, gr, t.reporter(gr.name))
	if err != nil {
		return err
	}
	t.report(gr.name+": playing", 0.8)
	heldOut := t.Sample(w.HeldOut, nil)
	m, err := t.describe(ctx, w.Study, gr, heldOut, floats.Sum(w.readings.Explain(heldOut, w.Model)), w.Split.Seen(), w.Baselines)
	t.result.Models = append(t.result.Models, m)
	return err
}

// describe evaluates the study's model on some held-out traces, whose log-likelihood is given.
func (t *training) describe(ctx context.Context, st *fit.Study, gr group, heldOut *lookahead.Sample, logLikelihood float64, peers []int, b fit.Baselines) (Trained, error) {
	m, err := t.evaluate(ctx, gr, st.Model, heldOut.Members, peers)
	m.Stopped, m.Pursuits, m.heldOut = st.Stopped, st.Pursuits, st.Pick(heldOut.Members)
	stage := t.stage(st.Seen.Members)
	for _, trial := range st.Trials {
		run := stage.Greedy(trial.Planner, trial.Weights)
		m.Convergence = append(m.Convergence, Trial{
			Horizon: trial.Horizon, Beta: trial.Beta, Curve: trial.Curve, Validation: &trial.Validation, Ending: evaluate.EndingOf(t.Story, &run),
		})
	}
	m.Preferences, m.TopWeights, m.Horizons = st.Preferences, st.Preferences[:min(len(st.Preferences), topWeights)], fit.HorizonsOf(st.Contenders)
	if m.HeldOut = judgeHeldOut(heldOut, logLikelihood); m.HeldOut != nil {
		m.HeldOut.Baselines = b.Judge(heldOut)
		m.HeldOut.QuittingGain = fit.CountStops(heldOut).Lead(fit.CountStops(st.Seen)) / heldOut.Weight
	}
	return m, err
}

func (t *training) fitter() *fit.Fitter {
	return &fit.Fitter{Graph: t.Graph, Planner: t.planner(t.Horizon), Styles: t.Styles, Seed: t.Seed}
}

// reporter reports on the work for one group.
func (t *training) reporter(name string) fit.Progress {
	return func(doing string, done float64) { t.report(name+": "+doing, done) }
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
	for _, version := range versions[:min(len(versions), trace.MaxNamed)] {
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
