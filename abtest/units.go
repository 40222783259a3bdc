package abtest

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// MinUnits is MinPlayers for players who were assigned in units, such as guilds.
const MinUnits = 8

// ofUnits is Independent for players who were assigned in units. Each unit's players on one side of one
// stratum become one value, whose spread is their influence on that side's mean over players.
func ofUnits(strata []Stratum) Evidence {
	var (
		merged           []Stratum
		players          int
		apart, together  float64
		influences       []float64
		spreads, freedom float64
	)
	for _, s := range strata {
		if len(s.Variant) == 0 || len(s.Control) == 0 {
			continue
		}
		x, y := mergeUnits(s.Variant, s.VariantUnits), mergeUnits(s.Control, s.ControlUnits)
		merged, players = append(merged, Stratum{Variant: x.values, Control: y.values}), players+len(s.Variant)+len(s.Control)
		weight := float64(len(x.values)*len(y.values)) / float64(len(x.values)+len(y.values))
		for sign, side := range []unitValues{x, y} {
			for i, unit := range side.units {
				influence := float64(1-2*sign) * weight * (side.values[i] - side.mean) / float64(len(side.values))
				influences = append(influences, make([]float64, max(int(unit)+1-len(influences), 0))...)
				influences[unit], apart = influences[unit]+influence, apart+influence*influence
			}
			// Satterthwaite's degrees of freedom, were all of a unit's players alike (after Bell and McCaffrey).
			spread := weight * weight * side.squares
			spreads, freedom = spreads+spread, freedom+spread*spread/max(square(side.squares)/side.fourths-1, 1)
		}
	}
	e := Independent(merged...)
	if e.Observations == 0 {
		return e
	}
	e.Units, e.Observations, e.freedom = e.Observations, players, spreads*spreads/freedom
	// A unit may have players in several strata, whose errors then add up.
	if together = floats.Dot(influences, influences); together > apart {
		e.Difference.SE, e.chance.divisor = e.Difference.SE*math.Sqrt(together/apart), e.chance.divisor/math.Sqrt(together/apart)
	}
	return e
}

// unitValues are some players' values, merged by unit.
type unitValues struct {
	units  []int32
	values []float64
	// mean is over the players. squares and fourths are sums of those powers of each unit's share of them.
	mean, squares, fourths float64
}

func mergeUnits(values []float64, units []int32) (m unitValues) {
	var sizes []float64
	if len(values) == 0 {
		return m
	}
	n, places := float64(len(values)), make([]int32, slices.Max(units)+1) // from 1
	m.mean = Describe(values).Mean
	for i, v := range values {
		if places[units[i]] == 0 {
			m.units, m.values, sizes = append(m.units, units[i]), append(m.values, 0), append(sizes, 0)
			places[units[i]] = int32(len(sizes))
		}
		place := places[units[i]] - 1
		m.values[place], sizes[place] = m.values[place]+v-m.mean, sizes[place]+1
	}
	count := float64(len(sizes))
	for i, size := range sizes {
		// A large unit draws the mean towards itself, which hides a part of its distance.
		if share := size / n; share < 1 {
			m.values[i] *= count / n * math.Sqrt((1-1/count)/(1-share))
		}
		m.squares, m.fourths = m.squares+square(size/n), m.fourths+square(square(size/n))
	}
	floats.AddConst(m.mean-floats.Sum(m.values)/count, m.values)
	return m
}

// MergeUnits returns a value for each unit of some players, whose spread is its influence on their mean.
func MergeUnits(values []float64, units []int32) []float64 { return mergeUnits(values, units).values }
