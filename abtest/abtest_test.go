package abtest_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/questlog/questlog/abtest"
)

func TestRankFiguresAgreeWithListingEveryPair(t *testing.T) {
	value := rapid.OneOf(rapid.Float64Range(-1e6, 1e6), rapid.SampledFrom([]float64{-1, 0, 1.0 / 3, 2}))
	sample := rapid.SliceOfN(value, 1, 60)
	rapid.Check(t, func(t *rapid.T) {
		x, y := sample.Draw(t, "x"), sample.Draw(t, "y")
		var differences []float64
		var w float64
		for _, a := range x {
			for _, b := range y {
				differences = append(differences, a-b)
				if a > b {
					w++
				} else if a == b {
					w += 0.5
				}
			}
		}
		slices.Sort(differences)
		n := len(differences)
		shift := must(abtest.HodgesLehmann(x, y, 0.95))
		if want := (differences[(n-1)/2] + differences[n/2]) / 2; shift.Estimate != want {
			t.Fatalf("shift = %v, want %v", shift.Estimate, want)
		}
		if ci := shift.CI; ci != nil && (ci[0] > shift.Estimate || ci[1] < shift.Estimate) {
			t.Fatalf("interval %v leaves out %v", *ci, shift.Estimate)
		}
		if test, _ := abtest.RankSum(x, y); test.Statistic != w || !(test.P >= 0 && test.P <= 1) {
			t.Fatalf("got %+v, want W = %v", test, w)
		}
	})
}

func TestTinySamplesGetNoShiftInterval(t *testing.T) {
	// The least likely of the 20 orderings has p = 0.1.
	if got := must(abtest.HodgesLehmann([]float64{1, 2, 3}, []float64{4, 5, 6}, 0.95)); got.CI != nil {
		t.Errorf("interval = %v", *got.CI)
	}
}

func TestProportionsMatchR(t *testing.T) {
	// prop.test(c(20034, 20119), c(44700, 45489), correct = FALSE)
	got := must(abtest.Proportions(abtest.Moments{N: 44700, Mean: 20034.0 / 44700}, abtest.Moments{N: 45489, Mean: 20119.0 / 45489}, 0.95))
	near(t, "chi-square", got.ChiSquare, 3.18296365751207, 1e-10)
	near(t, "p", got.P, 0.0744096552969201, 1e-12)
	near(t, "low", got.CI[0], -0.0005820998747623, 1e-12)
	near(t, "high", got.CI[1], 0.0123924394494452, 1e-12)
}

func TestDeltaMethodMatchesTheFormulasByHand(t *testing.T) {
	// μm = 2, μd = 6, s²m = 1, s²d = 9, cov = 1.5.
	var totals abtest.Ratio
	totals.Add(1, 3)
	totals.Add(3, 6)
	totals.Add(2, 9)
	ratio := must(totals.Moments())
	near(t, "ratio", ratio.Mean, 1.0/3, 1e-15)
	near(t, "variance", ratio.Variance, 1.0/36-2*1.5*2/216+9.0*4/1296, 1e-15)

	lift := must(abtest.Lift(abtest.Moments{N: 10, Mean: 6, Variance: 5}, abtest.Moments{N: 20, Mean: 4, Variance: 8}))
	near(t, "lift", lift.Value, 0.5, 1e-15)
	near(t, "its variance", lift.SE*lift.SE, 5.0/(10*16)+8.0*36/(20*256), 1e-15)
}

func TestCUPEDRemovesWhatThePastPredicts(t *testing.T) {
	// cov = 11/3 and var = 5/3.
	adjusted, theta, err := abtest.CUPED([]float64{2, 5, 6, 9}, []float64{1, 2, 3, 4})
	if err != nil {
		t.Fatal(err)
	}
	near(t, "theta", theta, 2.2, 1e-12)
	for i, want := range []float64{5.3, 6.1, 4.9, 5.7} {
		near(t, "adjusted", adjusted[i], want, 1e-12)
	}
}

func TestAlwaysValidIntervalEndsWhereItsPValueIsAlpha(t *testing.T) {
	s := abtest.Sequential{Alpha: 0.05, Planned: 500}
	// By hand at 250 players: k = 3.968, and sqrt(2·4.968·ln(2.229/0.05)/3.968) = 3.084.
	edge := s.Interval(abtest.Estimate{SE: 1}, 250)[1]
	near(t, "half-width", edge, 3.084, 1e-3)
	near(t, "p", s.P(abtest.Estimate{Value: edge, SE: 1}, 250), 0.05, 1e-12)
}

func TestEmptyVariantIsAMismatchOnlyIfItHasWeight(t *testing.T) {
	players := []int{500, 500, 0}
	if !must(abtest.SampleRatio(players, []float64{1, 1, 1})).Mismatch {
		t.Error("no mismatch under equal thirds")
	}
	if got := must(abtest.SampleRatio(players, []float64{50, 50, 0})); got.Mismatch || got.DF != 1 {
		t.Errorf("under 50/50/0: %+v", got)
	}
	if got, err := abtest.SampleRatio(players, []float64{1, 0, 1}); !got.Mismatch || !errors.Is(err, abtest.ErrUnweighted) {
		t.Errorf("players without weight: %+v, %v", got, err)
	}
}

func TestEveryoneAcceptingOneInThreeHasNoVariance(t *testing.T) {
	thirds := func(n int) abtest.Moments { return abtest.Describe(slices.Repeat([]float64{1.0 / 3}, n)) }
	if got, err := abtest.Welch(thirds(75), thirds(133), 0.95); !errors.Is(err, abtest.ErrConstant) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func BenchmarkHodgesLehmann(b *testing.B) {
	for _, n := range []int{10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			rng := rand.New(rand.NewPCG(1, 1))
			values := make([]float64, n)
			for i := range values {
				values[i] = math.Exp(rng.NormFloat64())
			}
			for b.Loop() {
				must(abtest.HodgesLehmann(values[:n/2], values[n/2:], 0.95))
			}
		})
	}
}

func ExampleRankSum() {
	test, _ := abtest.RankSum([]float64{12, 15, 19, 24}, []float64{3, 7, 8, 11})
	fmt.Printf("W = %v, p = %.4f\n", test.Statistic, test.P)
	// Output: W = 16, p = 0.0286
}
