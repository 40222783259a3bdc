package irl

import (
	"cmp"
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/questlog/questlog/irl/story"
)

const (
	// paperLimit is the most actions in one of the paper's playthroughs.
	paperLimit = 100
	// maxLimit bounds a run when players' traces are very long.
	maxLimit    = 1000
	maxCompared = 200 // traces on each side of a comparison of all pairs
	topWeights  = 10
)

// uniformPlay picks any possible action alike.
var uniformPlay = Model{Planner: Planner{Horizon: 1, Reward: ProgressReward}}

// stage is how a group's model is put on to play: from where, and for how long.
type stage struct {
	traces []*Trace
	start  story.State // the commonest
	limit  int
	ending string // the commonest; "" if most traces are unfinished
}

func (t *training) stage(traces []int) stage {
	st := stage{traces: t.pick(traces), limit: paperLimit}
	starts, endings := map[string]int{}, map[string]int{}
	var lengths []int
	for _, trace := range st.traces {
		key := trace.States[0].Key()
		if starts[key]++; st.start == nil || starts[key] > starts[st.start.Key()] {
			st.start = trace.States[0]
		}
		endings[t.story.Ending(trace.last())]++
		lengths = append(lengths, len(trace.Actions))
	}
	unfinished := endings[""]
	if delete(endings, ""); 2*unfinished <= len(traces) {
		st.ending = commonest(endings)
	}
	if slices.Sort(lengths); !t.Paper {
		st.limit = min(maxLimit, max(paperLimit, 2*lengths[len(lengths)/2]))
	}
	return st
}

func commonest(counts map[string]int) string {
	return slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b string) int { return counts[a] - counts[b] })
}

func (g *graph) pick(indexes []int) []*Trace {
	traces := make([]*Trace, len(indexes))
	for i, index := range indexes {
		traces[i] = g.traces[index]
	}
	return traces
}

func (t *training) greedy(st stage, p Planner, w []float64) Trace {
	return newPolicy(t.story, p, w).playPlain(st.start, st.limit, nil)
}

// evaluate describes a model of a group. Its plot points are compared with
// those of the judged traces, and so are the peers'.
func (t *training) evaluate(ctx context.Context, gr group, model Model, judged, peers []int) (Trained, error) {
	st := t.stage(gr.traces)
	players := map[string]bool{}
	for _, trace := range st.traces {
		players[trace.Player] = true
	}
	m := Trained{
		Format: plainFormat, GroupBy: gr.by, Group: gr.name, About: gr.about, Traces: len(gr.traces), Players: len(players),
		Share: 1, Paper: t.Paper, Model: model,
	}
	runs, err := t.sampleRuns(ctx, st, model)
	if err != nil {
		return Trained{}, err
	}
	m.Sampled = describeRuns(t.story, st, runs, model.Quitting != nil)
	var best Trace
	if t.Paper {
		best = model.policy(t.story).playPlain(st.start, st.limit, nil)
	} else {
		ending := ""
		if gr.by == ByEnding {
			ending = gr.name
		}
		best = newChain(model.policy(t.story)).likeliest(st.start, ending, st.limit)
		m.Format, m.Flow = Format, CountFlow(t.story, st.traces).busiest()
	}
	m.Playthrough = Describe(t.story, &best)

	against := t.pick(judged)
	random, err := t.sampleRuns(ctx, st, uniformPlay)
	if err != nil {
		return Trained{}, err
	}
	m.Jaccard = compare(t.story, []*Trace{&best}, against)
	m.Baselines = Baselines{
		Sampled: compare(t.story, runs, spread(against)),
		Random:  compare(t.story, random, spread(against)),
		Players: compare(t.story, spread(t.pick(peers)), spread(against)),
	}
	if route, err := t.story.Route(st.start, st.ending); err == nil {
		shortest := Trace{States: []story.State{st.start}}
		for _, action := range route {
			shortest.States = append(shortest.States, t.story.Apply(shortest.last(), action))
		}
		m.Baselines.ShortestPath = compare(t.story, []*Trace{&shortest}, against)
	}
	return m, nil
}

// spread thins traces evenly to at most maxCompared.
func spread(traces []*Trace) []*Trace {
	kept := make([]*Trace, min(len(traces), maxCompared))
	for i := range kept {
		kept[i] = traces[i*len(traces)/len(kept)]
	}
	return kept
}

// sampleRuns starts each run where a player did. A run has its own random
// stream, so it is the same whichever worker plays it.
func (t *training) sampleRuns(ctx context.Context, st stage, m Model) ([]*Trace, error) {
	runs := make([]*Trace, t.Runs)
	if t.Runs == DefaultRuns && t.story.Kind == story.Ink {
		runs = runs[:min(t.Runs, max(fewestRuns, runsWork/t.effort.of(st.limit)))]
	}
	policies := make([]*Policy, t.workers)
	err := inParallel(ctx, t.workers, len(runs), func(worker, i int) error {
		if policies[worker] == nil {
			policies[worker] = m.policy(t.story)
		}
		rng := rand.New(rand.NewPCG(t.Seed, uint64(i)))
		run := policies[worker].Play(st.traces[rng.IntN(len(st.traces))].States[0], st.limit, rng)
		runs[i] = &run
		return nil
	})
	return runs, err
}

// plotPoints calls visit for each plot point of a trace, in order, with the
// index of the first state that shows it.
func plotPoints(s *story.Story, t *Trace, visit func(state, plotPoint int)) {
	seen := map[int]bool{}
	var reached []int
	for i, state := range t.States {
		reached = s.Reached(reached[:0], state)
		for _, plotPoint := range reached {
			if !seen[plotPoint] {
				seen[plotPoint] = true
				visit(i, plotPoint)
			}
		}
	}
}

// Describe puts a trace into words.
func Describe(s *story.Story, t *Trace) Playthrough {
	p := Playthrough{Ending: endingOf(s, t), Steps: len(t.Actions), Start: s.Place(t.States[0]), PlotPoints: []string{}, Actions: []Played{}}
	for i, action := range t.Actions {
		p.Actions = append(p.Actions, Played{Command: s.Command(action).String(), Place: s.Place(t.States[i+1])})
	}
	plotPoints(s, t, func(state, plotPoint int) {
		name := s.PlotPoints[plotPoint].Name
		if p.PlotPoints = append(p.PlotPoints, name); state > 0 {
			p.Actions[state-1].PlotPoints = append(p.Actions[state-1].PlotPoints, name)
		}
	})
	return p
}

func endingOf(s *story.Story, t *Trace) *string {
	if ending := s.Ending(t.last()); ending != "" {
		return &ending
	}
	return nil
}

// compare summarises the Jaccard index of the plot points of each of these
// traces with each of those. It returns nil if there is nothing to compare.
func compare(s *story.Story, these, those []*Trace) *Summary {
	if len(s.PlotPoints) == 0 {
		return nil
	}
	sets := func(traces []*Trace) [][]int {
		sets := make([][]int, len(traces))
		for i, t := range traces {
			plotPoints(s, t, func(_, plotPoint int) { sets[i] = append(sets[i], plotPoint) })
			slices.Sort(sets[i])
		}
		return sets
	}
	var indexes []float64
	others := sets(those)
	for i, a := range sets(these) {
		for j, b := range others {
			if these[i] != those[j] {
				indexes = append(indexes, jaccard(a, b))
			}
		}
	}
	n := len(indexes)
	if n == 0 {
		return nil
	}
	slices.Sort(indexes)
	summary := &Summary{Mean: stat.Mean(indexes, nil), Median: (indexes[(n-1)/2] + indexes[n/2]) / 2, Min: indexes[0], Max: indexes[n-1]}
	if n > 1 {
		summary.SD = new(stat.StdDev(indexes, nil))
	}
	return summary
}

// jaccard is |a ∩ b| / |a ∪ b| for sorted sets. Two empty sets are alike.
func jaccard(a, b []int) float64 {
	if len(a)+len(b) == 0 {
		return 1
	}
	shared := 0
	for _, x := range a {
		if _, found := slices.BinarySearch(b, x); found {
			shared++
		}
	}
	return float64(shared) / float64(len(a)+len(b)-shared)
}

// weigh puts the i-th weight into words.
func (g *graph) weigh(p Planner, w []float64, i int) Weight {
	verb, f := "seeks ", g.story.Features[i]
	if w[i] < 0 {
		verb = "avoids "
	}
	return Weight{Feature: f.Name, Weight: w[i], Effect: p.Beta * w[i] * g.scale[i], Words: verb + f.Words}
}

func byEffect(a, b Weight) int { return cmp.Compare(math.Abs(b.Effect), math.Abs(a.Effect)) }

func (g *graph) topWeights(p Planner, w []float64) []Weight {
	weights := []Weight{}
	for i := range w {
		if w[i] != 0 {
			weights = append(weights, g.weigh(p, w, i))
		}
	}
	slices.SortStableFunc(weights, byEffect)
	return weights[:min(len(weights), topWeights)]
}

// heldOut judges a sample by its log-likelihood. It returns nil if that is empty.
func (s *sample) heldOut(logLikelihood float64) *HeldOut {
	if s.weight == 0 {
		return nil
	}
	return &HeldOut{Traces: len(s.members), Steps: int(s.weight), LogLikelihoodPerStep: logLikelihood / s.weight, Uniform: s.uniform() / s.weight}
}
