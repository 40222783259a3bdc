package irl

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/questlog/questlog/irl/evaluate"
	"github.com/questlog/questlog/irl/fit"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/policy"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

const (
	// replicates is how many times the players are resampled and the models fitted again.
	replicates = 40
	// A replicate plays between these numbers of runs: as many as editWork allows.
	leastEditRuns = 10
	mostEditRuns  = 1000
	editWork      = 3_000_000
)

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

func eventsOf(s *story.Story, t *trace.Trace) (events []event) {
	evaluate.PlotPoints(s, t, func(_, plotPoint int) { events = append(events, event{reachPlotPoint, s.PlotPoints[plotPoint].Name}) })
	if ending := s.Ending(t.Last()); ending != "" {
		return append(events, event{reachEnding, ending})
	} else if t.Open {
		return append(events, event{kind: unfinished})
	}
	return append(events, event{kind: quitAnywhere}, event{quitAt, s.Place(t.Last())})
}

// pairCount counts the pairs of runs, one on each version, that came to an event.
type pairCount struct{ before, after, both float64 }

// comparison plays resampled models through two versions of a story.
type comparison struct {
	*training
	edited *story.Story
	limit  int
	runs   int // in each replicate
	counts map[event]*[replicates]pairCount
}

func (t *training) compare(ctx context.Context, edited *story.Story, styles []fit.Style) (*Edit, error) {
	c := &comparison{training: t, edited: edited, limit: t.stage(t.EveryTrace()).Limit, counts: map[event]*[replicates]pairCount{}}
	if err := c.replicate(ctx, styles); err != nil {
		return nil, err
	}
	return c.summarise(), nil
}

func (c *comparison) replicate(ctx context.Context, styles []fit.Style) error {
	newChoices := newChoices(c.Story, c.edited)
	for r := range replicates {
		c.report("playing both versions", float64(r)/replicates)
		rng := rand.New(rand.NewPCG(c.Seed, uint64(r)))
		models, shares, err := fit.Resample(ctx, c.Graph, styles, rng)
		if err != nil {
			return err
		}
		for _, m := range models {
			// What is particular to a new choice is unknown, and likely as large as that of the old ones.
			spread := spread(m.Own, c.Menu())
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
func spread(o *model.OwnWeights, m *lookahead.Menu) float64 {
	sums := make([]float64, len(m.Kind))
	m.AddOwn(sums, o)
	return floats.Norm(sums, 2) / math.Sqrt(float64(len(sums)))
}

// play counts one replicate's runs. Both runs of a pair have the same style and random
// numbers, so they part only where the edit makes them. The first replicate sets the number.
func (c *comparison) play(ctx context.Context, r int, models []model.Model, cumulativeShares []float64) error {
	versions := [2]*story.Story{c.Story, c.edited}
	policies := make([][2]*policy.Policy, len(models))
	for k, m := range models {
		policies[k] = [2]*policy.Policy{policy.Unchecked(m, c.Story), policy.Unchecked(m, c.edited)}
	}
	openings := [2][]story.Opening{c.Story.Openings(), c.edited.Openings()}
	count := func(e event) *pairCount {
		if c.counts[e] == nil {
			c.counts[e] = new([replicates]pairCount)
		}
		return &c.counts[e][r]
	}
	work := 0
	for run := range cmp.Or(c.runs, mostEditRuns) {
		if r == 0 && run >= leastEditRuns && work > editWork {
			c.runs = run
			break
		}
		var events [2][]event
		for v, s := range versions {
			rng := rand.New(rand.NewPCG(c.Seed+1, uint64(r*mostEditRuns+run)))
			k, _ := slices.BinarySearch(cumulativeShares, rng.Float64()*cumulativeShares[len(models)-1])
			policy := policies[k][v]
			work -= policy.Work
			trace := policy.Play(c.opening(s, openings[v], rng), c.limit, rng)
			events[v], work = eventsOf(s, &trace), work+policy.Work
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
	played, u := c.Traces[rng.IntN(len(c.Traces))], rng.Float64()
	place := c.Story.Place(played.States[0])
	if driver, isInk := s.Mechanics.(story.Driver); isInk && played.Logged() && driver.Has(played.Handovers[0].To) {
		openings = driver.Jump(nil, played.Handovers[0].To)
	}
	if s.Kind == story.Choice || s.Kind == story.Twine {
		usual, _ := c.Story.Start("")
		if state, known := s.Start(place); known && place != c.Story.Place(usual) {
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
	played, players := evaluate.Over(c.Traces), map[event]float64{}
	for _, t := range played {
		for _, e := range eventsOf(c.Story, t) {
			if players[e] += 1 / float64(len(played)); c.counts[e] == nil {
				c.counts[e] = new([replicates]pairCount)
			}
		}
	}
	edit := &Edit{Traces: len(c.Traces), Runs: c.runs * replicates, Endings: []Shift{}, PlotPoints: []Shift{}, Quits: []Shift{}}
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
	// If no player has quit, no resampling has any who do. The rule of three bounds how many may.
	edit.Quit.AfterCI[1] = max(edit.Quit.AfterCI[1], min(1, 3/float64(len(played))))
	for _, list := range lists {
		slices.SortFunc(*list, func(a, b Shift) int {
			return cmp.Or(cmp.Compare(math.Abs(b.Change), math.Abs(a.Change)), strings.Compare(a.Name, b.Name))
		})
	}
	return edit
}

// shiftOf takes the mean over replicates of so many runs each. Their spread is partly
// the luck of those runs, which the mean has much less of. Half of that part is taken out:
// the spread is itself measured roughly, and taking out all would often leave nothing.
func shiftOf(counts []pairCount, runs float64) (s Shift) {
	estimate := func(lowest float64, value, square func(pairCount) float64) (float64, [2]float64) {
		values, luck := make([]float64, len(counts)), 0.0
		for r, count := range counts {
			values[r] = value(count) / runs
			luck += (square(count)/runs - values[r]*values[r]) / (runs - 1) / replicates
		}
		mean, variance := stat.MeanVariance(values, nil)
		margin := fit.CriticalT(0.025, replicates) * math.Sqrt(max(variance/2, variance-luck/2)+variance/replicates)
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
