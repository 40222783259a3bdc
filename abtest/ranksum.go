package abtest

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// exactBelow is the sample size at which R's rank tests turn to the normal approximation.
const exactBelow = 50

// A RankTest is the result of RankSum or SignedRank.
type RankTest struct {
	// Statistic is R's W or V.
	Statistic float64
	// P is two-sided. Less and Greater are R's one-sided alternatives, for x below and above y.
	P, Less, Greater float64
	// Z is the statistic's standard score, without the continuity correction.
	Z float64
	// Exact says that the p-values come from the statistic's own distribution.
	Exact bool
}

// RankSum is the Mann-Whitney test, as R's wilcox.test(x, y): exact for small
// samples without ties, else normal with tie and continuity corrections.
// When every value ties it returns ErrConstant, with the statistic alone.
func RankSum(x, y []float64) (RankTest, error) {
	if len(x) == 0 || len(y) == 0 {
		return RankTest{}, ErrEmpty
	}
	x, y = sorted(x), sorted(y)
	if x[0] == y[len(y)-1] && y[0] == x[len(x)-1] {
		return RankTest{Statistic: float64(len(x)) * float64(len(y)) / 2}, ErrConstant
	}
	var w, ties float64
	for i, j := 0, 0; i < len(x) || j < len(y); {
		var inX, inY int
		if j == len(y) || i < len(x) && x[i] <= y[j] {
			inX = runLength(x[i:])
		}
		if i == len(x) || j < len(y) && y[j] <= x[i] {
			inY = runLength(y[j:])
		}
		w += float64(inX) * (float64(j) + float64(inY)/2)
		ties += tieTerm(inX + inY)
		i, j = i+inX, j+inY
	}
	test := approximate(w, float64(len(x))*float64(len(y))/2, rankSumSD(len(x), len(y), ties))
	if max(len(x), len(y)) < exactBelow && ties == 0 {
		test.makeExact(rankSumCounts(len(x), len(y)))
	}
	return test, nil
}

// runLength counts the values at the front of a sorted sample that equal its first.
func runLength(x []float64) int {
	n := 1
	for n < len(x) && x[n] == x[0] {
		n++
	}
	return n
}

// tieTerm is what a group of n equal values adds to the tie correction.
func tieTerm(n int) float64 {
	t := float64(n)
	return t*t*t - t
}

func rankSumSD(nx, ny int, ties float64) float64 {
	n := float64(nx + ny)
	return math.Sqrt(float64(nx) * float64(ny) / 12 * max(n+1-ties/(n*(n-1)), 0))
}

// rankSumCounts returns how many orderings of the two samples give each W.
func rankSumCounts(nx, ny int) []float64 {
	// After round j, ways[i] is for i values of x and j of y. The largest of
	// them is either a y, or an x that adds j to W.
	ways := make([][]float64, nx+1)
	for i := range ways {
		ways[i] = make([]float64, i*ny+1)
		ways[i][0] = 1
	}
	for j := 1; j <= ny; j++ {
		for i := 1; i <= nx; i++ {
			for w, count := range ways[i-1][:(i-1)*j+1] {
				ways[i][w+j] += count
			}
		}
	}
	return ways[nx]
}

func approximate(statistic, mean, sd float64) RankTest {
	test := RankTest{Statistic: statistic, Z: (statistic - mean) / sd}
	test.setTails(distuv.UnitNormal.CDF(test.Z+0.5/sd), distuv.UnitNormal.CDF(0.5/sd-test.Z))
	return test
}

// makeExact takes the p-values from the number of ways to reach each statistic.
func (t *RankTest) makeExact(counts []float64) {
	var less, greater, total float64
	for value, count := range counts {
		total += count
		if float64(value) <= t.Statistic {
			less += count
		}
		if float64(value) >= t.Statistic {
			greater += count
		}
	}
	t.Exact = true
	t.setTails(less/total, greater/total)
}

func (t *RankTest) setTails(less, greater float64) {
	t.Less, t.Greater, t.P = less, greater, min(1, 2*min(less, greater))
}
