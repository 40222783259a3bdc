package lookahead_test

import (
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/trace"
)

// workload is one likelihood and gradient on 600 steps of Anchorhead, ready to be timed.
type workload struct {
	*lookahead.Sample
	planner     model.Planner
	w, gradient []float64
}

func newWorkload(tb testing.TB, horizon, workers int) *workload {
	s, rng := storytest.Example(tb, "anchorhead"), storytest.Seeded(1)
	var records []trace.Record
	for _, p := range storyplay.Population(s, "p", 40, rng) {
		records = append(records, p.Play(s, "first", rng)...)
	}
	usable, _ := trace.Sound(trace.Replay(s, records[:600]))
	w := storytest.RandomWeights(s, 1, rng)
	return &workload{wholeSample(tb, s, usable, horizon, workers), storytest.Taste(horizon, nil).Planner, w, make([]float64, len(w))}
}

func (l *workload) byGraph() (float64, []float64) {
	return l.Evaluate(l.planner, l.w, l.gradient), l.gradient
}

// median times a function several times, since one run on a busy machine says little.
func median(runs int, f func()) float64 {
	seconds := make([]float64, runs)
	for i := range seconds {
		start := time.Now()
		f()
		seconds[i] = time.Since(start).Seconds()
	}
	return middle(seconds)
}

func middle(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// BenchmarkGradient times one likelihood and gradient at h = 4 on 600 steps of
// Anchorhead, on one core, beside plain recursion, the math.Exp floor and two cores.
func BenchmarkGradient(b *testing.B) {
	one, two := newWorkload(b, 4, 1), newWorkload(b, 4, 2)
	var want float64
	var wantGradient []float64
	recursion := median(3, func() { want, wantGradient = recurse(one.Story, one.planner, one.w, one.Traces) })
	if got, gradient := one.byGraph(); math.Abs(got-want) > 1e-8 || !floats.EqualApprox(gradient, wantGradient, 1e-8) {
		b.Fatalf("the graph gives %v and plain recursion %v, or their gradients differ", got, want)
	}
	runtime.GC()
	for b.Loop() {
		one.byGraph()
	}
	// The sides take turns, so that a change in the machine's load falls on all of them.
	all, merged := one.EdgesByLevel()
	var floor, mergedFloor, twoCores []float64
	for range 31 {
		graph := median(5, func() { one.byGraph() })
		floor = append(floor, median(1, func() { exponentials(all) })/graph)
		mergedFloor = append(mergedFloor, median(5, func() { exponentials(merged) })/graph)
		twoCores = append(twoCores, graph/median(5, func() { two.byGraph() }))
	}
	b.ReportMetric(recursion/median(101, func() { one.byGraph() }), "x-recursion")
	b.ReportMetric(middle(floor), "x-exp-floor")
	b.ReportMetric(middle(mergedFloor), "x-exp-floor-loops-merged")
	b.ReportMetric(middle(twoCores), "x-on-two-cores")
}

var sink float64

func exponentials(n int) {
	sum := 0.0
	for i := range n {
		sum += math.Exp(float64(i&255) / -64)
	}
	sink += sum
}

// BenchmarkHorizon8 builds the graph of 600 steps and takes one gradient. Run it
// alone: it reports all the memory that the process has taken from the system.
func BenchmarkHorizon8(b *testing.B) {
	for b.Loop() {
		load := newWorkload(b, 8, 0)
		load.byGraph()
		b.ReportMetric(float64(load.States()), "states")
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/1e6, "peak-MB")
}
