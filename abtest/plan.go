package abtest

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// A Need is a distance that one metric's interval must be able to resolve.
type Need struct {
	// SD is the metric's standard deviation among players.
	SD float64
	// Distance is the lift to be shown or, for a guardrail that does not move, its margin. It must be positive.
	Distance  float64
	Guardrail bool
}

// Players returns how many players a variant and the control need together, for the rule to meet the need at
// their last look with a chance of power. The variant has the given share of them. If the rule has
// no Planned size, the answer is for an experiment that is planned at that many players.
func (r Rule) Players(need Need, share, power float64) int {
	spread := need.SD / math.Sqrt(share*(1-share))
	players := MinPlayers / min(share, 1-share)
	// The interval's width in standard errors changes slowly with the players, so this soon settles.
	for range 20 {
		sized := r
		if r.Planned == 0 {
			sized.Planned = int(players)
		}
		limit := sized.Primary().worstEnd(spread, 0)
		if need.Guardrail {
			limit = sized.Guardrail(0).worstEnd(spread, need.Distance)
		}
		z := limit(players) + distuv.UnitNormal.Quantile(power)
		wanted := min(square(z*spread/need.Distance), maxForecast)
		players = max(math.Sqrt(players*wanted), MinPlayers/min(share, 1-share))
	}
	return int(math.Ceil(players))
}
