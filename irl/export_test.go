package irl

import (
	"math/rand/v2"
	"testing"

	"github.com/questlog/questlog/irl/story"
)

// Workload is one likelihood and gradient, ready to be timed. The benchmarks sit
// outside the package, since they need the scripted players, which import it.
type Workload struct {
	data     *sample
	planner  Planner
	w        []float64
	gradient []float64
}

func NewWorkload(tb testing.TB, s *story.Story, traces []Trace, horizon, workers int) *Workload {
	tb.Helper()
	usable, _ := sound(traces)
	w := randomWeights(s, 1, rand.New(rand.NewPCG(1, 0)))
	return &Workload{wholeSample(tb, s, usable, horizon, workers), Planner{horizon, 1, 0.95, ProgressReward}, w, make([]float64, len(w))}
}

func (l *Workload) Graph() (float64, []float64) {
	return l.data.evaluate(l.planner, l.w, l.gradient), l.gradient
}

func (l *Workload) Recursion() (float64, []float64) {
	return recurse(l.data.story, l.planner, l.w, l.data.traces)
}

// Edges counts edges over all levels: all of them, and with each state's self-loops as one.
func (l *Workload) Edges() (all, merged int) {
	for _, p := range l.data.parts {
		for _, nodes := range p.within {
			all, merged = all+int(p.first[nodes]), merged+int(p.first[nodes]+nodes)
			for _, loops := range p.idle[:nodes] {
				all += int(loops)
			}
		}
	}
	return all, merged
}

func (l *Workload) States() (n int) {
	for _, p := range l.data.parts {
		n += len(p.parent)
	}
	return n
}
