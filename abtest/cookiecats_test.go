package abtest_test

import (
	"encoding/csv"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/internal/shareddata"
)

// The real players of Cookie Cats are shuffled into experiments, with no effect and then with a gain of the lift.
func TestErrorAndPowerOnCookieCats(t *testing.T) {
	if !long {
		t.Skip("set QUESTLOG_TEST_LONG=1")
	}
	file, err := os.Open(shareddata.Path(t, "cookie_cats/cookie_cats.csv"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	const runs = 200
	for column := 2; column < len(rows[0]); column++ {
		var values []float64
		for _, row := range rows[1:] {
			value, err := strconv.ParseFloat(row[column], 64)
			if yes, _ := strconv.ParseBool(row[column]); err != nil && yes {
				value = 1
			}
			values = append(values, value)
		}
		// The promise is 80% power with 1.3 times the players that one look needs, on values as the verdict caps them.
		m, rng, next := abtest.Describe(capped(values)), rand.New(rand.NewPCG(2027, 6)), 0
		promised := 1.3 * oneLook(1.96, 1.025, 0.05) * m.Variance / (m.Mean * m.Mean)
		shares := func(factor float64, players int, outcomes ...abtest.Outcome) (share float64) {
			c := trial{players: players, shares: even, metrics: []draw{func(rng *rand.Rand, inVariant bool) float64 {
				value := values[next]
				switch next++; {
				case inVariant && column == 2:
					return value * factor
				case inVariant && rng.Float64() < (factor-1)*m.Mean/(1-m.Mean):
					return 1
				}
				return value
			}}}
			for range runs {
				next = 0
				rng.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
				for _, v := range c.looks(rng) {
					if slices.Contains(outcomes, v.Outcome) {
						share += 1.0 / runs
						break
					}
				}
			}
			return share
		}
		wrong, power := shares(1, len(values), abtest.Better, abtest.Worse), shares(1.05, int(promised), abtest.Better)
		t.Logf("%s: a false verdict in %.1f%% over all %d players, and a gain of 5%% found in %.1f%% by %.0f", rows[0][column], 100*wrong, len(values), 100*power, promised)
		if wrong > 0.08 || power < 0.745 { // each allows two standard errors for so few runs
			t.Error("that is not as promised")
		}
	}
}
