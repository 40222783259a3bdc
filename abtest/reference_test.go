package abtest_test

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"testing"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/internal/shareddata"
)

func near(t *testing.T, name string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s = %.15g, want %.15g ± %g", name, got, want, tolerance)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type referenceCase struct {
	ID, Name, Test string
	Input          struct {
		X, Y, P  []float64
		Observed []int
	}
	Options struct {
		Alternative string
		Correct     bool
		Level       float64 `json:"conf_level"`
	}
	Expected struct {
		W, V, T, DF, Difference, Stderr float64
		P                               *float64
		Method                          string
		Low                             float64 `json:"ci_low"`
		High                            float64 `json:"ci_high"`
		Median                          float64 `json:"median_of_differences"`
		ChiSquare                       float64 `json:"chi_square"`
		Holm, BH                        []float64
	}
}

func TestEveryReferenceCaseMatchesR(t *testing.T) {
	var reference struct{ Cases []referenceCase }
	if err := json.Unmarshal(must(os.ReadFile(shareddata.Path(t, "stats_reference.json"))), &reference); err != nil {
		t.Fatal(err)
	}
	if len(reference.Cases) == 0 {
		t.Fatal("the reference has no cases")
	}
	for _, c := range reference.Cases {
		t.Run(c.ID+" "+c.Name, c.check)
	}
}

func (c referenceCase) check(t *testing.T) {
	const tight = 1e-10
	in, want := c.Input, c.Expected
	switch c.Test {
	case "rank_sum":
		got, err := abtest.RankSum(in.X, in.Y)
		c.checkRanks(t, got, err, want.W)
	case "signed_rank":
		differences := make([]float64, len(in.X))
		for i := range differences {
			differences[i] = in.X[i] - in.Y[i]
		}
		got, err := abtest.SignedRank(differences)
		c.checkRanks(t, got, err, want.V)
	case "hodges_lehmann":
		got, tolerance := must(abtest.HodgesLehmann(in.X, in.Y, c.Options.Level)), tight
		if want.Method != "exact" {
			tolerance = 1e-3 // R's root finder
		}
		near(t, "estimate", got.Estimate, want.Median, tight)
		near(t, "low", got.CI[0], want.Low, tolerance)
		near(t, "high", got.CI[1], want.High, tolerance)
	case "welch_t":
		got := must(abtest.Welch(abtest.Describe(in.X), abtest.Describe(in.Y), c.Options.Level))
		near(t, "t", got.T, want.T, tight)
		near(t, "df", got.DF, want.DF, tight)
		near(t, "p", got.P, *want.P, tight)
		near(t, "difference", got.Difference.Value, want.Difference, tight)
		near(t, "standard error", got.Difference.SE, want.Stderr, tight)
		near(t, "low", got.CI[0], want.Low, tight)
		near(t, "high", got.CI[1], want.High, tight)
	case "chi_square_gof":
		got := must(abtest.SampleRatio(in.Observed, in.P))
		near(t, "chi-square", got.ChiSquare, want.ChiSquare, tight)
		near(t, "df", float64(got.DF), want.DF, 0)
		near(t, "p", got.P, *want.P, tight)
	case "p_adjust":
		holm, bh := abtest.Holm(in.P), abtest.BenjaminiHochberg(in.P)
		for i := range in.P {
			near(t, "Holm", holm[i], want.Holm[i], tight)
			near(t, "BH", bh[i], want.BH[i], tight)
		}
	default:
		t.Fatalf("no check for %q", c.Test)
	}
}

func (c referenceCase) checkRanks(t *testing.T, got abtest.RankTest, err error, statistic float64) {
	near(t, "statistic", got.Statistic, statistic, 0)
	if c.Expected.P == nil {
		if !errors.Is(err, abtest.ErrConstant) {
			t.Errorf("error = %v where R has no p-value", err)
		}
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	p := map[string]float64{"two.sided": got.P, "less": got.Less, "greater": got.Greater}[c.Options.Alternative]
	if !c.Options.Correct {
		p = abtest.Estimate{Value: got.Z, SE: 1}.P()
	}
	near(t, "p", p, *c.Expected.P, 1e-12)
	if got.Exact != (c.Expected.Method == "exact") {
		t.Errorf("exact = %v, but R's method is %q", got.Exact, c.Expected.Method)
	}
}
