package abtest_test

import (
	"math"
	"strconv"
	"testing"

	"github.com/questlog/questlog/abtest"
)

func TestBucketMatchesGrowthBook(t *testing.T) {
	for _, c := range []struct {
		experiment, player string
		want               float64
	}{
		// From GrowthBook's SDK test cases.
		{"seed", "a", 0.0505},
		{"foo", "ab", 0.2575},
		// From the same formula in Node.js, which hashes UTF-16 units.
		{"seed", "jörg", 0.1507},
		{"seed", "勇者🐉", 0.7902},
	} {
		if got := abtest.Bucket(c.experiment, c.player); got != c.want {
			t.Errorf("Bucket(%q, %q) = %v, want %v", c.experiment, c.player, got, c.want)
		}
	}
}

func TestAssignFollowsRelativeWeights(t *testing.T) {
	const players = 20000
	weights := []float64{0, 6, 0, 3, 1, 0}
	counts := make([]float64, len(weights))
	for i := range players {
		counts[abtest.Assign("boards", "p"+strconv.Itoa(i), weights)]++
	}
	for i, w := range weights {
		share := w / 10
		if margin := 4 * math.Sqrt(players*share*(1-share)); math.Abs(counts[i]-players*share) > margin {
			t.Errorf("variant %d got %v players, want %v ± %.0f", i, counts[i], players*share, margin)
		}
	}
}
