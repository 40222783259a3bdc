package abtest

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// Ratio estimates Σy/Σx from one (y, x) for each player, such as quests accepted and quests
// shown. Players are independent and their quests are not, so the error is taken over players.
// The zero Ratio is ready to use.
type Ratio struct{ n, x, y, xx, xy, yy, xxxx float64 }

// Add counts one player.
func (r *Ratio) Add(y, x float64) {
	r.n++
	r.x, r.y = r.x+x, r.y+y
	r.xx, r.xy, r.yy = r.xx+x*x, r.xy+x*y, r.yy+y*y
	r.xxxx += x * x * x * x
}

// Merge counts the players of another.
func (r *Ratio) Merge(o Ratio) {
	*r = Ratio{r.n + o.n, r.x + o.x, r.y + o.y, r.xx + o.xx, r.xy + o.xy, r.yy + o.yy, r.xxxx + o.xxxx}
}

// Moments describes the ratio R so that it can be tested like a mean. By the
// delta method, it varies as the mean of (y − Rx)/mean(x) does.
func (r *Ratio) Moments() (Moments, error) {
	switch {
	case r.n == 0:
		return Moments{}, ErrEmpty
	case r.x == 0:
		return Moments{}, ErrZeroBaseline
	}
	meanX := r.x / r.n
	return Moments{N: int(r.n), Mean: r.y / r.x, Variance: r.residuals() / max(r.n-1, 1) / (meanX * meanX)}, nil
}

// residuals is Σ(y − Rx)², or 0 if that is only rounding.
func (r *Ratio) residuals() float64 {
	ratio := r.y / r.x
	sum := r.yy - 2*ratio*r.xy + ratio*ratio*r.xx
	if sum < 1e-12*r.yy {
		return 0
	}
	return sum
}

// EffectivePlayers is Kish's (Σx)²/Σx², which is below the number of players where a few dominate.
func (r *Ratio) EffectivePlayers() float64 { return r.x * r.x / r.xx }

// Estimate returns the ratio with an interval that allows for a few players holding most of Σx:
// it counts only the effective players, and takes Satterthwaite's degrees of freedom.
func (r *Ratio) Estimate(level float64) (Estimate, Interval, error) {
	n := r.EffectivePlayers()
	if r.x == 0 || n < 2 {
		return Estimate{}, Interval{}, ErrTooFew
	}
	e := Estimate{Value: r.y / r.x, SE: math.Sqrt(r.residuals()*n/(n-1)) / r.x}
	freedom := max(r.xx*r.xx/r.xxxx-1, 1)
	return e, e.within(distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile((1 + level) / 2)), nil
}
