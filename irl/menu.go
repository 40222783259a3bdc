package irl

import (
	"context"
	"iter"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/story"
)

// menu lists every option at every root of a graph. The graph merges the actions
// that change nothing, which only features allow: counts and own weights tell them apart.
type menu struct {
	firstRoot []int32   // by part; roots are numbered across parts
	first     []int32   // by root: its first option; one more entry closes the last root
	edge      []int32   // by option: counted from the root's first, or idle
	kind      []int32   // by option
	taken     [][]int32 // by trace and step: the option

	// Options of one kind have the same names, and so the same own weights.
	ids   [][families]int32 // by kind and family: an index into names, or noName
	names [families][]string
}

const noName = -1

// eachOption yields everything possible in a state, with its index in moves or idle.
func eachOption(s *story.Story, state story.State, moves *story.Moves) iter.Seq2[story.Action, int] {
	return func(yield func(story.Action, int) bool) {
		actions := moves.Actions
		if moves.Idle > 0 {
			actions = s.Actions(state)
		}
		for i, action := range actions {
			if moves.Idle > 0 {
				i = slices.Index(moves.Actions, action)
			}
			if !yield(action, i) {
				return
			}
		}
	}
}

// menu builds the graph's menu when it is first needed.
func (g *graph) menu() *menu {
	if g.listed != nil {
		return g.listed
	}
	m := &menu{first: []int32{0}, taken: make([][]int32, len(g.traces))}
	kinds, actions := map[situation]int32{}, []story.Action(nil) // by kind
	index := [families]map[string]int32{{}, {}, {}}
	var moves story.Moves
	for _, p := range g.parts {
		m.firstRoot = append(m.firstRoot, int32(len(m.first)-1))
		for _, root := range p.roots {
			g.story.Moves(root, &moves)
			for action, move := range eachOption(g.story, root, &moves) {
				at := situate(g.story, root, &moves, action, move)
				kind, known := kinds[at]
				if !known {
					kind = int32(len(m.ids))
					kinds[at], actions, m.ids = kind, append(actions, action), append(m.ids, m.intern(index, at.names(g.story)))
				}
				m.edge, m.kind = append(m.edge, int32(move)), append(m.kind, kind)
			}
			m.first = append(m.first, int32(len(m.edge)))
		}
	}
	for i, steps := range g.steps {
		m.taken[i] = make([]int32, len(steps))
		for j, at := range steps {
			lo, hi := m.options(m.root(at))
			m.taken[i][j] = lo + int32(slices.IndexFunc(m.kind[lo:hi], func(kind int32) bool { return actions[kind] == g.traces[i].Actions[j] }))
		}
	}
	g.listed = m
	return m
}

func (m *menu) intern(index [families]map[string]int32, names [families]string) (ids [families]int32) {
	for family, name := range names {
		id, known := index[family][name]
		if name == "" {
			id = noName
		} else if !known {
			id = int32(len(m.names[family]))
			index[family][name], m.names[family] = id, append(m.names[family], name)
		}
		ids[family] = id
	}
	return ids
}

func (m *menu) root(at step) int32 { return m.firstRoot[at.part] + at.root }

func (m *menu) options(root int32) (lo, hi int32) { return m.first[root], m.first[root+1] }

// logits returns βQ_h by option, for the parts that the sample visits.
func (s *sample) logits(p Planner, w []float64) []float64 {
	m := s.menu()
	logits := make([]float64, len(m.edge))
	_ = inParallel(context.Background(), s.workers, len(s.shares), func(worker, i int) error {
		share, sweep := &s.shares[i], &s.sweeps[worker]
		sweep.forward(share.part, p, w)
		for root := range int32(len(share.part.roots)) {
			for o, hi := m.options(m.firstRoot[share.index] + root); o < hi; o++ {
				logits[o] = p.Beta * sweep.q(p.Horizon, root, m.edge[o]).value
			}
		}
		return nil
	})
	return logits
}

// logsUnder returns the log-likelihood of each trace, if options are chosen in proportion to exp(logit).
func (s *sample) logsUnder(logits []float64) []float64 {
	m := s.menu()
	totals := slices.Repeat([]float64{math.NaN()}, len(m.first)) // by root, once known
	logs := make([]float64, len(s.members))
	for i, trace := range s.members {
		for j := 0; s.weights[i] > 0 && j < len(s.steps[trace]); j++ {
			root := m.root(s.steps[trace][j])
			if lo, hi := m.options(root); math.IsNaN(totals[root]) {
				totals[root] = floats.LogSumExp(logits[lo:hi])
			}
			logs[i] += logits[m.taken[trace][j]] - totals[root]
		}
	}
	return logs
}

// tally is how often a sample's traces came to each root and took each option.
type tally struct {
	*menu
	visited []int32   // roots
	visits  []float64 // by root
	chosen  []float64 // by option
}

func (s *sample) tally() *tally {
	m := s.menu()
	t := &tally{menu: m, visits: make([]float64, len(m.first)), chosen: make([]float64, len(m.edge))}
	for i, trace := range s.members {
		for j, at := range s.steps[trace] {
			t.visits[m.root(at)] += s.weights[i]
			t.chosen[m.taken[trace][j]] += s.weights[i]
		}
	}
	for root, visits := range t.visits {
		if visits > 0 {
			t.visited = append(t.visited, int32(root))
		}
	}
	return t
}
