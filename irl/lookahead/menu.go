package lookahead

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/internal/parallel"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
)

// OneStep returns the log-likelihood of a multinomial logit on each option's change in features and, with
// the last weight, its popularity. A call also fills in the gradient, and the logits by option.
func (s *Sample) OneStep(t *Tally, popularity, logits []float64) func(w, gradient []float64) float64 {
	features := len(s.Scale)
	var gain, dGain, odds []float64
	return func(w, gradient []float64) (sum float64) {
		clear(gradient)
		for i, p := range s.parts {
			gain, dGain = resize(gain, int(p.needed[0])), Zeroed(dGain, int(p.needed[0]))
			for label := range gain {
				gain[label] = model.Dot(p.change(label), w)
			}
			for root := range int32(len(p.roots)) {
				lo, hi := t.Options(t.firstRoot[i] + root)
				for o := lo; o < hi; o++ {
					logits[o] = gain[p.labelOf(root, t.edge[o])] + w[features]*popularity[o]
				}
				visits := t.Visits[t.firstRoot[i]+root]
				if visits == 0 {
					continue
				}
				best := floats.Max(logits[lo:hi])
				odds = resize(odds, int(hi-lo))
				for j := range odds {
					odds[j] = math.Exp(logits[int(lo)+j] - best)
				}
				total := floats.Sum(odds)
				sum -= visits * (best + math.Log(total))
				for o := lo; o < hi; o++ {
					surprise := t.Chosen[o] - visits*odds[o-lo]/total
					sum += t.Chosen[o] * logits[o]
					dGain[p.labelOf(root, t.edge[o])] += surprise
					gradient[features] += surprise * popularity[o]
				}
			}
			for label, d := range dGain {
				for _, term := range p.change(label) {
					gradient[term.Feature] += d * term.Value
				}
			}
		}
		return sum
	}
}

// Menu lists every option at every root of a graph. The graph merges the actions
// that change nothing, which only features allow: counts and own weights tell them apart.
type Menu struct {
	firstRoot []int32       // by part; roots are numbered across parts
	States    []story.State // by root
	first     []int32       // by root: its first option; one more entry closes the last root
	edge      []int32       // by option: counted from the root's first, or idle
	Kind      []int32       // by option
	taken     [][]int32     // by trace and step: the option

	// Options of one kind have the same names, and so the same own weights.
	Ids   [][model.Families]int32 // by kind and family: an index into names, or NoName
	Names [model.Families][]string
}

// NoName stands for a family in which an option has no own weight.
const NoName = -1

// Menu builds the graph's menu when it is first needed.
func (g *Graph) Menu() *Menu {
	if g.listed != nil {
		return g.listed
	}
	m := &Menu{first: []int32{0}, taken: make([][]int32, len(g.Traces))}
	kinds, actions := map[model.Situation]int32{}, []story.Action(nil) // by kind
	index := [model.Families]map[string]int32{{}, {}, {}}
	var moves story.Moves
	for _, p := range g.parts {
		m.firstRoot, m.States = append(m.firstRoot, int32(len(m.first)-1)), append(m.States, p.roots...)
		for _, root := range p.roots {
			g.Story.Moves(root, &moves)
			for action, move := range model.EachOption(g.Story, root, &moves) {
				at := model.Situate(g.Story, root, &moves, action, move)
				kind, known := kinds[at]
				if !known {
					kind = int32(len(m.Ids))
					kinds[at], actions, m.Ids = kind, append(actions, action), append(m.Ids, m.intern(index, at.Names(g.Story)))
				}
				m.edge, m.Kind = append(m.edge, int32(move)), append(m.Kind, kind)
			}
			m.first = append(m.first, int32(len(m.edge)))
		}
	}
	for i, steps := range g.steps {
		m.taken[i] = make([]int32, len(steps))
		choices := g.Traces[i].Choices()
		for j, at := range steps {
			lo, hi := m.Options(m.root(at))
			m.taken[i][j] = lo + int32(slices.IndexFunc(m.Kind[lo:hi], func(kind int32) bool { return actions[kind] == choices[j].Action }))
		}
	}
	g.listed = m
	return m
}

func (m *Menu) intern(index [model.Families]map[string]int32, names [model.Families]string) (ids [model.Families]int32) {
	for family, name := range names {
		id, known := index[family][name]
		if name == "" {
			id = NoName
		} else if !known {
			id = int32(len(m.Names[family]))
			index[family][name], m.Names[family] = id, append(m.Names[family], name)
		}
		ids[family] = id
	}
	return ids
}

func (m *Menu) root(at step) int32 { return m.firstRoot[at.part] + at.root }

// Options returns the range of a root's options.
func (m *Menu) Options(root int32) (lo, hi int32) { return m.first[root], m.first[root+1] }

// OptionsAt returns the options of one of a trace's choices, and the one that was taken.
func (g *Graph) OptionsAt(trace, choice int) (lo, hi, taken int32) {
	m := g.Menu()
	lo, hi = m.Options(m.root(g.steps[trace][choice]))
	return lo, hi, m.taken[trace][choice]
}

// LogitsOf is [Sample.Logits] with a model's own weights.
func (s *Sample) LogitsOf(m model.Model) []float64 {
	logits := s.Logits(m.Planner, m.Vector(s.Story))
	if m.Own != nil {
		s.Menu().AddOwn(logits, m.Own)
	}
	return logits
}

// Logits returns βQ_h by option, for the parts that the sample visits.
func (s *Sample) Logits(p model.Planner, w []float64) []float64 {
	m := s.Menu()
	logits := make([]float64, len(m.edge))
	_ = parallel.Do(context.Background(), s.Workers, len(s.shares), func(worker, i int) error {
		share, sweep := &s.shares[i], &s.sweeps[worker]
		sweep.forward(share.part, p, w)
		for root := range int32(len(share.part.roots)) {
			for o, hi := m.Options(m.firstRoot[share.index] + root); o < hi; o++ {
				logits[o] = p.Beta * sweep.q(p.Horizon, root, m.edge[o]).value
			}
		}
		return nil
	})
	return logits
}

// LogsUnder returns the log-likelihood of each trace, if options are chosen in proportion to exp(logit).
func (s *Sample) LogsUnder(logits []float64) []float64 {
	m := s.Menu()
	totals := slices.Repeat([]float64{math.NaN()}, len(m.first)) // by root, once known
	logs := make([]float64, len(s.Members))
	for i, trace := range s.Members {
		for j := 0; s.Weights[i] > 0 && j < len(s.steps[trace]); j++ {
			root := m.root(s.steps[trace][j])
			if lo, hi := m.Options(root); math.IsNaN(totals[root]) {
				totals[root] = floats.LogSumExp(logits[lo:hi])
			}
			logs[i] += logits[m.taken[trace][j]] - totals[root]
		}
	}
	return logs
}

// Tally is how often a sample's traces came to each root and took each option.
type Tally struct {
	*Menu
	Visited []int32   // roots
	Visits  []float64 // by root
	Chosen  []float64 // by option
}

// Tally counts the sample's choices.
func (s *Sample) Tally() *Tally {
	m := s.Menu()
	t := &Tally{Menu: m, Visits: make([]float64, len(m.first)), Chosen: make([]float64, len(m.edge))}
	for i, trace := range s.Members {
		for j, at := range s.steps[trace] {
			t.Visits[m.root(at)] += s.Weights[i]
			t.Chosen[m.taken[trace][j]] += s.Weights[i]
		}
	}
	for root, visits := range t.Visits {
		if visits > 0 {
			t.Visited = append(t.Visited, int32(root))
		}
	}
	return t
}

// AddOwn adds own weights to logits, which are by option.
func (m *Menu) AddOwn(logits []float64, own *model.OwnWeights) {
	byKind := make([]float64, len(m.Ids))
	for family, weights := range own.ByFamily() {
		for kind, ids := range m.Ids {
			if ids[family] != NoName {
				byKind[kind] += weights[m.Names[family][ids[family]]]
			}
		}
	}
	for o, kind := range m.Kind {
		logits[o] += byKind[kind]
	}
}
