package irl

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/questlog/questlog/irl/story"
)

// Edit is what an edit to a story would change, by the models of those who played it before.
type Edit struct {
	Traces int `json:"traces"`
	Styles int `json:"styles"`
	Runs   int `json:"runs"` // on each version
	// Quit is stopping short of an ending, and Unfinished is still playing at a run's limit.
	Quit       Shift `json:"quit"`
	Unfinished Shift `json:"unfinished"`
	// Each list holds what a player or a run reached, the largest change first. Quits is by place.
	Endings    []Shift  `json:"endings"`
	PlotPoints []Shift  `json:"plot_points"`
	Quits      []Shift  `json:"quits"`
	Warnings   []string `json:"warnings"`
}

// Shift is a share of playthroughs before and after an edit. The intervals are 95%, each by itself.
type Shift struct {
	Name    string     `json:"name"`
	Players float64    `json:"players"` // counted, on the old version
	Before  float64    `json:"before"`  // by the models, on the old version
	After   float64    `json:"after"`
	AfterCI [2]float64 `json:"after_ci"`
	Change  float64    `json:"change"`
	CI      [2]float64 `json:"ci"` // of the change
}

// Clear reports whether the interval of the change excludes 0.
func (s Shift) Clear() bool { return s.CI[0] > 0 || s.CI[1] < 0 }

const (
	// replicates is how many times the players are resampled and the models fitted again.
	replicates = 40
	// A replicate plays between these numbers of runs: as many as editWork allows.
	leastEditRuns = 10
	mostEditRuns  = 1000
	editWork      = 3_000_000
)

// ForecastEdit learns the styles of a story's players from their traces, such as [Usable]
// returns, and plays them through that story and an edited one. The intervals come from a
// bootstrap over players, and allow for every horizon that fits as well.
func ForecastEdit(ctx context.Context, old, edited *story.Story, traces []*Trace, o Options) (*Edit, error) {
	if len(traces) < MinTraces {
		return nil, fmt.Errorf("the old version has %d traces, and a forecast needs %d", len(traces), MinTraces)
	}
	o.Paper = false
	if err := o.WithDefaults().Reward.suits(edited); err != nil {
		return nil, err
	}
	t, err := newTraining(ctx, old, slices.Clone(traces), Intake{}, o)
	if err != nil {
		return nil, err
	}
	t.total = 2 // learning, then playing
	st, err := t.learn(ctx, t.split(t.everyTrace(), t.Seed), nil, t.reporter("all", 0, 0.3))
	if err != nil {
		return nil, err
	}
	styles := []style{{study: st, share: 1}}
	if len(traces) >= 2*MinTraces {
		if styles, _, err = st.learnStyles(ctx); err != nil {
			return nil, err
		}
	}
	t.done++
	c := &comparison{training: t, edited: edited, limit: t.stage(t.everyTrace()).limit, counts: map[event]*[replicates]pairCount{}}
	if err := c.replicate(ctx, styles); err != nil {
		return nil, err
	}
	e := c.summarise()
	e.Styles, e.Warnings = len(styles), t.result.Warnings
	if unknown := newFeatures(old, edited); len(unknown) > 0 {
		e.Warnings = append(e.Warnings, fmt.Sprintf("no player has met %d of the edited story's features, such as %q: they are taken to weigh 0", len(unknown), unknown[0]))
	}
	return e, nil
}

func newFeatures(old, edited *story.Story) []string {
	return newModel(edited, Planner{}, make([]float64, len(edited.Features))).UnknownFeatures(old)
}

// event is something that a playthrough may come to.
type event struct {
	kind eventKind
	name string
}

type eventKind int

const (
	quitAnywhere eventKind = iota
	unfinished
	reachEnding
	reachPlotPoint
	quitAt
)

func eventsOf(s *story.Story, t *Trace) (events []event) {
	plotPoints(s, t, func(_, plotPoint int) { events = append(events, event{reachPlotPoint, s.PlotPoints[plotPoint].Name}) })
	if ending := s.Ending(t.last()); ending != "" {
		return append(events, event{reachEnding, ending})
	} else if t.Open {
		return append(events, event{kind: unfinished})
	}
	return append(events, event{kind: quitAnywhere}, event{quitAt, s.Place(t.last())})
}

// pairCount counts the pairs of runs, one on each version, that came to an event.
type pairCount struct{ before, after, both float64 }

type comparison struct {
	*training
	edited *story.Story
	limit  int
	runs   int // in each replicate
	counts map[event]*[replicates]pairCount
}

func (c *comparison) replicate(ctx context.Context, styles []style) error {
	newChoices := newChoices(c.story, c.edited)
	for r := range replicates {
		c.report("playing both versions", float64(r)/replicates)
		rng := rand.New(rand.NewPCG(c.Seed, uint64(r)))
		models, shares, err := c.resample(ctx, styles, rng)
		if err != nil {
			return err
		}
		for _, m := range models {
			// What is particular to a new choice is unknown, and likely as large as that of the old ones.
			spread := m.Own.spread(c.menu())
			for _, key := range newChoices {
				m.Own.Choices[key] = spread * rng.NormFloat64()
			}
		}
		if err := c.play(ctx, r, models, floats.CumSum(shares, shares)); err != nil {
			return err
		}
	}
	return nil
}

func newChoices(old, edited *story.Story) (keys []string) {
	known := map[string]bool{}
	for _, option := range old.Choices {
		known[option.Key] = true
	}
	for _, option := range edited.Choices {
		if !known[option.Key] {
			keys = append(keys, option.Key)
		}
	}
	return keys
}

// spread is the root mean square of the own weights of the menu's options.
func (o *OwnWeights) spread(m *menu) float64 {
	sums := make([]float64, len(m.kind))
	m.addOwn(sums, o)
	return floats.Norm(sums, 2) / math.Sqrt(float64(len(sums)))
}

// play counts one replicate's runs. Both runs of a pair have the same style and random
// numbers, so they part only where the edit makes them. The first replicate sets the number.
func (c *comparison) play(ctx context.Context, r int, models []Model, cumulativeShares []float64) error {
	versions := [2]*story.Story{c.story, c.edited}
	policies := make([][2]*Policy, len(models))
	for k, m := range models {
		policies[k] = [2]*Policy{m.policy(c.story), m.policy(c.edited)}
	}
	openings := [2][]story.Opening{c.story.Openings(), c.edited.Openings()}
	count := func(e event) *pairCount {
		if c.counts[e] == nil {
			c.counts[e] = new([replicates]pairCount)
		}
		return &c.counts[e][r]
	}
	work := 0
	for run := 0; run < cmp.Or(c.runs, mostEditRuns); run++ {
		if r == 0 && run >= leastEditRuns && work > editWork {
			c.runs = run
			break
		}
		var events [2][]event
		for v, s := range versions {
			rng := rand.New(rand.NewPCG(c.Seed+1, uint64(r*mostEditRuns+run)))
			k, _ := slices.BinarySearch(cumulativeShares, rng.Float64()*cumulativeShares[len(models)-1])
			policy := policies[k][v]
			work -= policy.work
			trace := policy.Play(c.opening(s, openings[v], rng), c.limit, rng)
			events[v], work = eventsOf(s, &trace), work+policy.work
		}
		for _, e := range events[0] {
			count(e).before++
		}
		for _, e := range events[1] {
			if count(e).after++; slices.Contains(events[0], e) {
				count(e).both++
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	c.runs = cmp.Or(c.runs, mostEditRuns)
	return nil
}

// opening starts a run as some player did: at the story's own start, or at another passage if s has it.
func (c *comparison) opening(s *story.Story, openings []story.Opening, rng *rand.Rand) story.State {
	place, u := c.story.Place(c.traces[rng.IntN(len(c.traces))].States[0]), rng.Float64()
	if s.Kind == story.Choice || s.Kind == story.Twine {
		usual, _ := c.story.Start("")
		if state, known := s.Start(place); known && place != c.story.Place(usual) {
			return state
		}
	}
	for _, o := range openings {
		if u -= o.Chance; u < 0 {
			return o.State
		}
	}
	return openings[0].State
}

func (c *comparison) summarise() *Edit {
	played, players := over(c.traces), map[event]float64{}
	for _, t := range played {
		for _, e := range eventsOf(c.story, t) {
			if players[e] += 1 / float64(len(played)); c.counts[e] == nil {
				c.counts[e] = new([replicates]pairCount)
			}
		}
	}
	edit := &Edit{Traces: len(c.traces), Runs: c.runs * replicates, Endings: []Shift{}, PlotPoints: []Shift{}, Quits: []Shift{}}
	lists := map[eventKind]*[]Shift{reachEnding: &edit.Endings, reachPlotPoint: &edit.PlotPoints, quitAt: &edit.Quits}
	for e, counts := range c.counts {
		shift := shiftOf(counts[:], float64(c.runs))
		shift.Name, shift.Players = e.name, players[e]
		switch e.kind {
		case quitAnywhere:
			edit.Quit = shift
		case unfinished:
			edit.Unfinished = shift
		default:
			*lists[e.kind] = append(*lists[e.kind], shift)
		}
	}
	edit.Quit.Name, edit.Unfinished.Name = "quit", "unfinished"
	for _, list := range lists {
		slices.SortFunc(*list, func(a, b Shift) int {
			return cmp.Or(cmp.Compare(math.Abs(b.Change), math.Abs(a.Change)), strings.Compare(a.Name, b.Name))
		})
	}
	return edit
}

// shiftOf takes the mean over replicates of so many runs each. Their spread is partly
// the luck of those runs, which the mean has much less of, so that part is taken out.
func shiftOf(counts []pairCount, runs float64) (s Shift) {
	estimate := func(lowest float64, value, square func(pairCount) float64) (float64, [2]float64) {
		values, luck := make([]float64, len(counts)), 0.0
		for r, count := range counts {
			values[r] = value(count) / runs
			luck += (square(count)/runs - values[r]*values[r]) / (runs - 1) / replicates
		}
		mean, variance := stat.MeanVariance(values, nil)
		margin := criticalT(0.025, replicates) * math.Sqrt(max(0, variance-luck)+variance/replicates)
		return mean, [2]float64{max(lowest, mean-margin), min(1, mean+margin)}
	}
	after := func(c pairCount) float64 { return c.after }
	s.After, s.AfterCI = estimate(0, after, after)
	s.Change, s.CI = estimate(-1,
		func(c pairCount) float64 { return c.after - c.before },
		func(c pairCount) float64 { return c.after + c.before - 2*c.both })
	s.Before = max(0, s.After-s.Change)
	return s
}
