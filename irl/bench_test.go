package irl_test

import (
	"testing"
	"time"

	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/trace"
)

// BenchmarkPaperGrid runs the paper's whole experiment: 10 groups of 36 traces,
// 4 horizons, 3 βs and 10 steps, with each group's evaluation.
func BenchmarkPaperGrid(b *testing.B) {
	s := storytest.Example(b, "anchorhead")
	players := paperPlayers(s)
	traces, o := trace.Replay(s, play(s, players, 1)), irl.Options{Settings: irl.Settings{Paper: true}, Profiles: profiles(players)}
	for b.Loop() {
		if r := storytest.Must(irl.Train(b.Context(), s, traces, o)); len(r.Models) != 10 {
			b.Fatalf("trained %d groups, want 10", len(r.Models))
		}
	}
}

// BenchmarkTrainingGrowth trains the default model on 50 traces and on 500.
func BenchmarkTrainingGrowth(b *testing.B) {
	s := storytest.Example(b, "anchorhead")
	train := func(n int) float64 {
		traces := trace.Replay(s, play(s, storyplay.Population(s, "p", n, storytest.Seeded(1)), 1))
		began := time.Now()
		storytest.Must(irl.Train(b.Context(), s, traces, irl.Options{}))
		return time.Since(began).Seconds()
	}
	for b.Loop() {
		small, large := train(50), train(500)
		b.ReportMetric(small, "s-50-traces")
		b.ReportMetric(large/small, "x-time-for-10x-traces")
	}
}
