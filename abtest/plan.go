package abtest

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// A Need is a distance that one metric's interval must be able to resolve.
type Need struct {
	// SD is the metric's standard deviation among players, or with Units among those.
	SD    float64
	Units bool
	// Distance is the lift to be shown or, for a guardrail that does not move, its margin. It must be positive.
	Distance float64
	// Guardrail marks one, and EitherWay one that must be within its margin on both sides.
	Guardrail, EitherWay bool
}

// Players returns how many players, or units, a variant and the control need together, for the rule to meet the need with a chance
// of power when they have come. The variant has the given share of them. The answer is for an experiment that is Planned at that size.
func (r Rule) Players(need Need, share, power float64) int {
	bounds, least := r.Primary(), float64(MinPlayers)
	if need.Guardrail {
		bounds = r.Guardrail(Margin{})
	}
	if need.EitherWay {
		power = (1 + power) / 2
	}
	c := bounds.worst.limit()
	players := square((c+distuv.UnitNormal.Quantile(power))*need.SD/need.Distance) / (share * (1 - share))
	if need.Units { // for the few degrees of freedom, of which units of unequal size have about half
		players, least = players+c*c, MinUnits
	}
	return int(math.Ceil(min(max(players, least/min(share, 1-share)), maxGrowth)))
}
