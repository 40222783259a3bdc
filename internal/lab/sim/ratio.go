package sim

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// Estimate is a figure with its 95% interval.
type Estimate struct {
	Value float64    `json:"value"`
	CI    [2]float64 `json:"ci"`
}

// Ratio estimates Σy / Σx from one (y, x) for each player. Players are independent
// and their boards are not, so the interval is taken over players.
type Ratio struct{ n, x, y, xx, xy, yy, xxxx float64 }

// Add counts one player.
func (r *Ratio) Add(y, x float64) {
	r.n++
	r.x, r.y = r.x+x, r.y+y
	r.xx, r.xy, r.yy = r.xx+x*x, r.xy+x*y, r.yy+y*y
	r.xxxx += x * x * x * x
}

// Estimate returns the ratio, or nil if there is too little to give an interval.
func (r *Ratio) Estimate() *Estimate {
	if r.x == 0 || r.EffectivePlayers() < 2 {
		return nil
	}
	value := r.y / r.x
	// Satterthwaite's approximation, for residuals that grow with x. It is n − 1 if all x are equal.
	freedom := max(r.xx*r.xx/r.xxxx-1, 1)
	margin := distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(0.975) * r.StandardError()
	return &Estimate{Value: value, CI: [2]float64{value - margin, value + margin}}
}

// EffectivePlayers is Kish's (Σx)²/Σx², which is below the number of players where a few dominate.
func (r *Ratio) EffectivePlayers() float64 { return r.x * r.x / r.xx }

// StandardError is by the delta method: sqrt(n/(n−1) · Σ(y − Rx)²) / Σx, with n the effective players.
func (r *Ratio) StandardError() float64 {
	value := r.y / r.x
	residuals := max(r.yy-2*value*r.xy+value*value*r.xx, 0)
	n := r.EffectivePlayers()
	return math.Sqrt(residuals*n/(n-1)) / r.x
}

// Share keeps the interval of an estimate, which may be nil, between 0 and 1.
func (e *Estimate) Share() *Estimate {
	if e != nil {
		e.CI = [2]float64{max(e.CI[0], 0), min(e.CI[1], 1)}
	}
	return e
}
