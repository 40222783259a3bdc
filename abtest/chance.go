package abtest

import (
	"math"
	"slices"
)

// assignmentError is the distribution of a difference's error over the ways that the same players
// could have been assigned. Player i falls on the variant's side (Tᵢ = 1) with chance p, and lies rᵢ
// from their side's mean, so the error is Σ(Tᵢ − p)rᵢ/Σ(n₁n₂/n).
//
// Its tails hold at any split and any skew, where Welch's do not: a small side seldom has its share of
// rare large values, and then looks both low and certain. For a yes or no outcome it comes to asking which
// side each event fell on. For many ordinary values it comes to the pooled variance.
type assignmentError struct {
	groups  []residuals
	divisor float64
}

// residuals are some players of one stratum who lie about equally far from their side's mean.
type residuals struct{ players, distance, share float64 }

// Residuals are grouped by sign and size, in steps of at most an eighth, so that the tails cost
// the same for any number of players. All that are smaller than the last step share it.
const (
	stepBits = 3
	steps    = 24 << stepBits
)

func (a *assignmentError) add(s Stratum, x, y Moments) {
	if x.Variance == 0 && y.Variance == 0 {
		return
	}
	step := func(r float64) int { return int(math.Float64bits(math.Abs(r)) >> (52 - stepBits)) }
	// No residual is larger than the root of their squares' sum.
	top := step(math.Sqrt(float64(x.N)*x.Variance + float64(y.N)*y.Variance))
	var sums [2 * steps]struct{ players, squares float64 }
	gather := func(values []float64, mean float64) {
		for _, v := range values {
			r := v - mean
			i := 2*min(max(top-step(r), 0), steps-1) + int(math.Float64bits(r)>>63)
			sums[i].players++
			sums[i].squares += r * r
		}
	}
	gather(s.Variant, x.Mean)
	gather(s.Control, y.Mean)
	share := float64(x.N) / float64(x.N+y.N)
	a.groups = slices.Grow(a.groups, min(x.N+y.N, len(sums)/4))
	for i := range sums {
		sum := sums[i]
		if sum.squares > 0 {
			sign := float64(1 - 2*(i%2))
			a.groups = append(a.groups, residuals{sum.players, sign * math.Sqrt(sum.squares/sum.players), share})
		}
	}
}

// cumulants returns K(λ) = Σ ln E exp(λ(Tᵢ − p)rᵢ), and its first two derivatives.
func (a assignmentError) cumulants(lambda float64) (k, slope, curve float64) {
	for _, g := range a.groups {
		p, r := g.share, g.distance
		if x, spread := lambda*r, g.players*p*(1-p); math.Abs(x) < 0.1 { // the series, which is right to five digits there and far quicker
			third, fourth, fifth := 1-2*p, 1-6*p*(1-p), (1-2*p)*(1-12*p*(1-p))
			k += spread * x * x * (1.0/2 + x*(third*(1.0/6)+x*(fourth*(1.0/24)+x*fifth*(1.0/120))))
			slope += spread * r * x * (1 + x*(third/2+x*(fourth*(1.0/6)+x*fifth*(1.0/24))))
			curve += spread * r * r * (1 + x*(third+x*(fourth/2+x*fifth*(1.0/6))))
			continue
		}
		if lambda*r > 0 { // the same term with the sides swapped, which cannot overflow
			p, r = 1-p, -r
		}
		change := math.Expm1(lambda * r)
		tilted := p * (1 + change) / (1 + p*change)
		k += g.players * (math.Log1p(p*change) - p*lambda*r)
		slope += g.players * (tilted - p) * r
		curve += g.players * tilted * (1 - tilted) * r * r
	}
	return k, slope, curve
}

// reach returns the size of error, in a direction of 1 or −1, at which Chernoff's bound is that of z
// standard errors of a normal: K′(λ), where λK′(λ) − K(λ) = z²/2. If no assignment is that
// unlikely, it tends to the largest error that any gives.
func (a assignmentError) reach(z, direction float64) float64 {
	_, _, variance := a.cumulants(0)
	if variance == 0 {
		return 0
	}
	// Newton's method, which at most halves or doubles λ and stays between the values tried.
	var size float64
	low, lambda, high := 0.0, z/math.Sqrt(variance), math.Inf(1)
	for range 30 {
		k, slope, curve := a.cumulants(direction * lambda)
		size = direction * slope
		excess := lambda*size - k - z*z/2
		if math.Abs(excess) < 1e-5 {
			break
		}
		if excess < 0 {
			low = lambda
		} else {
			high = lambda
		}
		next := min(max(lambda-excess/(lambda*curve), lambda/2), 2*lambda)
		if !(next > low && next < high) {
			next = (low + high) / 2
		}
		lambda = next
	}
	return size / a.divisor
}
