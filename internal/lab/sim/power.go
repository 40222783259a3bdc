package sim

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/questlog/questlog/abtest"
)

// The test that a playtest is sized for: two-sided at 5%, with 80% power.
const (
	significance = 0.05
	wantedPower  = 0.8
)

// fewestPlayers is the smallest variant that is ever advised. Below it the normal
// approximation that sizes a playtest is poor.
const fewestPlayers = 10

// Power is the size of playtest that tells a director from the control, by the
// mean of players' acceptance rates.
type Power struct {
	Director string `json:"director"`
	Control  string `json:"control"`
	// Boards is how many boards a player of that playtest sees, at most.
	Boards     int      `json:"boards"`
	Difference Estimate `json:"difference"`
	// PlayersPerVariant is nil if the simulation itself found no difference.
	PlayersPerVariant *int `json:"players_per_variant"`
	// Range is PlayersPerVariant at either end of Difference's interval.
	Range *[2]int `json:"players_per_variant_range"`
}

// AddPower sizes a playtest of each director against the first, for each population and span.
func (s *Simulation) AddPower() {
	for i := range s.Populations {
		pop := &s.Populations[i]
		control := pop.Directors[0]
		for _, variant := range pop.Directors[1:] {
			for j, span := range variant.First {
				power := sizePlaytest(&span.playerRate, &control.First[j].playerRate)
				power.Director, power.Control, power.Boards = variant.Director, control.Director, span.Board
				pop.Power = append(pop.Power, power)
			}
		}
	}
}

func sizePlaytest(variantRates, controlRates *abtest.Ratio) Power {
	// Neither can fail: a simulation has players, and each counts once.
	variant, _ := variantRates.Moments()
	control, _ := controlRates.Moments()
	difference, variances := variant.Mean-control.Mean, variant.Variance+control.Variance
	standardError := math.Sqrt(variances / float64(variant.N))
	margin := distuv.UnitNormal.Quantile(0.975) * standardError
	power := Power{Difference: Estimate{difference, [2]float64{difference - margin, difference + margin}}}
	if size := math.Abs(difference); size > margin {
		players := playersNeeded(size, variances)
		power.PlayersPerVariant = &players
		power.Range = &[2]int{playersNeeded(size+margin, variances), playersNeeded(size-margin, variances)}
	}
	return power
}

// playersNeeded is (z₁ + z₂)²(σ₁² + σ₂²)/d², plus z₁²/4 since the test is a t-test.
func playersNeeded(difference, variances float64) int {
	z1, z2 := distuv.UnitNormal.Quantile(1-significance/2), distuv.UnitNormal.Quantile(wantedPower)
	players := (z1+z2)*(z1+z2)*variances/(difference*difference) + z1*z1/4
	return int(min(max(math.Ceil(players), fewestPlayers), math.MaxInt32))
}
