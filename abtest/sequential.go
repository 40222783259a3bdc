package abtest

import (
	"cmp"
	"math"
)

// DefaultPlannedPlayers stands in when an experiment does not say how large it will be.
const DefaultPlannedPlayers = 500

// Sequential gives intervals and p-values that stay valid however often they are
// looked at: the asymptotic confidence sequence of Waudby-Smith et al.
type Sequential struct {
	// Alpha bounds the chance that the interval ever misses the truth.
	Alpha float64
	// Planned is the number of players near which the interval is tightest, or 0 for the default.
	// It must be fixed before the data are seen.
	Planned int
}

// Interval returns the always-valid interval for an estimate from n players in all.
func (s Sequential) Interval(e Estimate, n int) Interval { return e.within(s.limit(float64(n))) }

// P returns the always-valid p-value, min(1, sqrt(k+1)·exp(−k·z²/(2(k+1)))).
// It is below Alpha exactly when the interval excludes zero.
func (s Sequential) P(e Estimate, n int) float64 {
	k, z := s.k(float64(n)), e.Value/e.SE
	return min(1, math.Sqrt(k+1)*math.Exp(-k*z*z/(2*(k+1))))
}

// k is nρ², with ρ² = (−2 ln α + ln(1 − 2 ln α))/Planned.
func (s Sequential) k(n float64) float64 {
	a := -2 * math.Log(s.Alpha)
	return n * (a + math.Log1p(a)) / float64(cmp.Or(s.Planned, DefaultPlannedPlayers))
}

// limit is the interval's half-width in standard errors.
func (s Sequential) limit(n float64) float64 {
	k := s.k(n)
	return math.Sqrt(2 * (k + 1) * math.Log(math.Sqrt(k+1)/s.Alpha) / k)
}
