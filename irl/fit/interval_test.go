package fit

import (
	"fmt"
	"math"
	"testing"

	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

func TestStandardErrorsMatchALogisticRegression(t *testing.T) {
	s := storytest.Graph([]storytest.Node{{Next: []int{1, 2}, Features: []float64{0}}, {Terminal: true, Features: []float64{1}}, {Terminal: true, Features: []float64{0}}})
	var records []trace.Record
	var alone, inFours []int
	for i := range 4000 {
		records = append(records, trace.Record{Trace: fmt.Sprintf("%04d", i), Command: story.Command{Verb: story.Choose, Args: []string{fmt.Sprint("a", i/3000)}}})
		alone, inFours = append(alone, i), append(inFours, i/4)
	}
	traces, _ := trace.Sound(trace.Replay(s, records))
	g := storytest.Must(lookahead.Build(t.Context(), s, traces, 1, 1, lookahead.Resources{}))
	data, p, w := g.Sample(g.EveryTrace(), nil), model.Planner{Horizon: 1, Beta: 1, Gamma: 1, Reward: model.ProgressReward}, []float64{math.Log(3)}
	stdErrs := func(player []int) []float64 {
		cov := storytest.Must(newSpread(t.Context(), data, p, w, []float64{weakPrior}, player))
		return storytest.Must(cov.stdErrs(t.Context(), cov.hypotheses()))
	}
	// By hand: √(1/3000 + 1/1000) for the log odds, and twice that if each player makes the same choice four times.
	storytest.Near(t, "by trace", stdErrs(alone), []float64{0.036515}, 1e-4)
	storytest.Near(t, "by player", stdErrs(inFours), []float64{0.07303}, 1e-4)
}
