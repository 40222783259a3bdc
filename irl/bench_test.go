package irl_test

import (
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/story"
)

func sixHundredSteps(s *story.Story) []irl.Trace {
	return irl.Replay(s, play(s, storyplay.Population(s, "p", 40, seeded(1)), 1)[:600])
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
	s := irl.LoadExample(b, "anchorhead")
	one, two := irl.NewWorkload(b, s, sixHundredSteps(s), 4, 1), irl.NewWorkload(b, s, sixHundredSteps(s), 4, 2)
	var want float64
	var wantGradient []float64
	recursion := median(3, func() { want, wantGradient = one.Recursion() })
	if got, gradient := one.Graph(); math.Abs(got-want) > 1e-8 || !floats.EqualApprox(gradient, wantGradient, 1e-8) {
		b.Fatalf("the graph gives %v and plain recursion %v, or their gradients differ", got, want)
	}
	runtime.GC()
	for b.Loop() {
		one.Graph()
	}
	// The sides take turns, so that a change in the machine's load falls on all of them.
	all, merged := one.Edges()
	var floor, mergedFloor, twoCores []float64
	for range 31 {
		graph := median(5, func() { one.Graph() })
		floor = append(floor, median(1, func() { exponentials(all) })/graph)
		mergedFloor = append(mergedFloor, median(5, func() { exponentials(merged) })/graph)
		twoCores = append(twoCores, graph/median(5, func() { two.Graph() }))
	}
	b.ReportMetric(recursion/median(101, func() { one.Graph() }), "x-recursion")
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

// BenchmarkPaperGrid runs the paper's whole experiment: 10 groups of 36 traces,
// 4 horizons, 3 βs and 10 steps, with each group's evaluation.
func BenchmarkPaperGrid(b *testing.B) {
	s := irl.LoadExample(b, "anchorhead")
	players := paperPlayers(s)
	traces, o := irl.Replay(s, play(s, players, 1)), irl.Options{Settings: irl.Settings{Paper: true}, Profiles: profiles(players)}
	for b.Loop() {
		if r := irl.Must(irl.Train(b.Context(), s, traces, o)); len(r.Models) != 10 {
			b.Fatalf("trained %d groups, want 10", len(r.Models))
		}
	}
}

// BenchmarkHorizon8 builds the graph of 600 steps and takes one gradient. Run it
// alone: it reports all the memory that the process has taken from the system.
func BenchmarkHorizon8(b *testing.B) {
	s := irl.LoadExample(b, "anchorhead")
	for b.Loop() {
		load := irl.NewWorkload(b, s, sixHundredSteps(s), 8, 0)
		load.Graph()
		b.ReportMetric(float64(load.States()), "states")
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/1e6, "peak-MB")
}

// BenchmarkTrainingGrowth trains the default model on 50 traces and on 500.
func BenchmarkTrainingGrowth(b *testing.B) {
	s := irl.LoadExample(b, "anchorhead")
	train := func(n int) float64 {
		traces := irl.Replay(s, play(s, storyplay.Population(s, "p", n, seeded(1)), 1))
		return median(1, func() { irl.Must(irl.Train(b.Context(), s, traces, irl.Options{})) })
	}
	for b.Loop() {
		small, large := train(50), train(500)
		b.ReportMetric(small, "s-50-traces")
		b.ReportMetric(large/small, "x-time-for-10x-traces")
	}
}
