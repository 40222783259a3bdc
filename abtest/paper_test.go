package abtest_test

import (
	"slices"
	"testing"

	"github.com/questlog/questlog/abtest"
)

// These figures are from the Nightingale AI director study (Yu et al.).

func TestPapersRankSumGivesItsPValue(t *testing.T) {
	// The paper gives no values, so build 75 against 133 with W = 4076.5:
	// 74 values that each beat 54 others, and one that beats 80 and ties with one.
	var x, y []float64
	for i := range 133 {
		y = append(y, float64(i))
	}
	for i := range 74 {
		x = append(x, 53.1+float64(i)/100)
	}
	got := must(abtest.RankSum(append(x, 80), y))
	near(t, "W", got.Statistic, 4076.5, 0)
	near(t, "p", got.P, 0.02893, 5e-6)
}

func TestPapersLikertCountsGiveItsMedians(t *testing.T) {
	for i, c := range []struct {
		counts [5]int
		median float64
	}{
		// Table 4, with the first row of Table 6.
		{[5]int{2, 1, 1, 1, 0}, 2}, {[5]int{0, 1, 3, 0, 1}, 3}, {[5]int{0, 1, 0, 4, 0}, 4},
		{[5]int{1, 1, 1, 0, 2}, 3}, {[5]int{1, 1, 2, 2, 0}, 3}, {[5]int{0, 1, 1, 3, 1}, 4},
		// Table 5, with the second. The paper prints 3.5 for Q1, which nine answers cannot give.
		{[5]int{1, 1, 2, 5, 0}, 4}, {[5]int{1, 0, 3, 6, 0}, 4}, {[5]int{1, 1, 2, 2, 3}, 4},
		{[5]int{1, 3, 1, 4, 0}, 3}, {[5]int{4, 3, 2, 0, 1}, 2}, {[5]int{0, 1, 3, 3, 3}, 4},
	} {
		var answers []float64
		for value, n := range c.counts {
			answers = append(answers, slices.Repeat([]float64{float64(value + 1)}, n)...)
		}
		if got := abtest.Quantile(answers, 0.5); got != c.median {
			t.Errorf("row %d: median = %v, want %v", i, got, c.median)
		}
	}
}

func TestPapersSplitIsAMismatch(t *testing.T) {
	// By hand: 2·29²/104 = 16.173 on one degree of freedom.
	got := must(abtest.SampleRatio([]int{75, 133}, []float64{1, 1}))
	near(t, "p", got.P, 5.781e-5, 1e-8)
	if !got.Mismatch {
		t.Error("75 against 133 passed")
	}
}
