package model

import (
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"

	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/quest"
)

func TestUpdateMatchesTheExactPosterior(t *testing.T) {
	for _, prior := range []normal{{-1, 0.5}, {0.5, 2}, {-3, 1}} {
		moment := func(power float64) float64 {
			return quad.Fixed(func(x float64) float64 {
				return math.Pow(x, power) * math.Exp(-(x-prior.mean)*(x-prior.mean)/2/prior.variance) / (1 + math.Exp(-x))
			}, -15, 15, 200, nil, 0)
		}
		mean := moment(1) / moment(0)
		variance := moment(2)/moment(0) - mean*mean
		slope, curvature := prior.surprise(true)
		got := normal{prior.mean + prior.variance*slope, prior.variance * (1 - prior.variance*curvature)}
		if math.Abs(got.mean-mean) > 0.1 || math.Abs(got.variance/variance-1) > 0.1 {
			t.Errorf("from %v: got %v, want {%v %v}", prior, got, mean, variance)
		}
	}
}

func TestEndlessQuestsDoNotGrowTheModel(t *testing.T) {
	census := NewCensus(nil)
	for n := range 2 * maxCells / player.MaxOffers {
		board := player.Event{Event: quest.Event{Kind: quest.Proposed}}
		for i := range player.MaxOffers {
			board.Shown = append(board.Shown, quest.Shown{Quest: quest.ID(fmt.Sprint(n, "-", i)), Type: "kill"})
		}
		census.Apply(new(player.Player), board)
		census.Settle()
	}
	if m := census.Model(); len(m.weights) > maxCells || len(m.records) > maxCells {
		t.Errorf("it has %d weights and %d records", len(m.weights), len(m.records))
	}
}
