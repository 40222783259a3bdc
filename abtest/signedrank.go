package abtest

import (
	"cmp"
	"math"
	"slices"
)

// SignedRank tests paired differences x − y as R's wilcox.test(paired = TRUE)
// does: zeros are dropped, and the test is exact for a small sample without ties or zeros.
func SignedRank(differences []float64) (RankTest, error) {
	if len(differences) == 0 {
		return RankTest{}, ErrEmpty
	}
	d := slices.DeleteFunc(slices.Clone(differences), func(v float64) bool { return v == 0 })
	if len(d) == 0 {
		return RankTest{}, ErrConstant
	}
	slices.SortFunc(d, func(a, b float64) int { return cmp.Compare(math.Abs(a), math.Abs(b)) })
	sizes := make([]float64, len(d))
	for i, v := range d {
		sizes[i] = math.Abs(v)
	}
	var v, ties float64
	for i := 0; i < len(d); {
		run := runLength(sizes[i:])
		for _, difference := range d[i : i+run] {
			if difference > 0 {
				v += float64(i) + float64(run+1)/2
			}
		}
		ties += tieTerm(run)
		i += run
	}
	n := float64(len(d))
	test := approximate(v, n*(n+1)/4, math.Sqrt(n*(n+1)*(2*n+1)/24-ties/48))
	if len(d) < exactBelow && len(d) == len(differences) && ties == 0 {
		test.makeExact(signedRankCounts(len(d)))
	}
	return test, nil
}

// signedRankCounts returns how many subsets of the ranks 1 to n have each sum.
func signedRankCounts(n int) []float64 {
	ways := make([]float64, n*(n+1)/2+1)
	ways[0] = 1
	for rank := 1; rank <= n; rank++ {
		for sum := len(ways) - 1; sum >= rank; sum-- {
			ways[sum] += ways[sum-rank]
		}
	}
	return ways
}
