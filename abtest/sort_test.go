package abtest_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/questlog/questlog/abtest"
)

func TestSelectAgreesWithSorting(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		values, distinct := make([]int, 1+rng.IntN(40)), 1+rng.IntN(50)
		for i := range values {
			values[i] = rng.IntN(distinct)
		}
		sorted, place := slices.Sorted(slices.Values(values)), rng.IntN(len(values))
		if got := abtest.Select(values, place); got != sorted[place] || !slices.Equal(slices.Sorted(slices.Values(values)), sorted) {
			t.Fatalf("place %d of %v is %d, and it left %v", place, sorted, got, values)
		}
	}
}
