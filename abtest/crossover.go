package abtest

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// negligible is the size below which a weight or a vector is only rounding.
const negligible = 1e-9

// An Order is the players of a crossover who met a variant and the control at the same places.
type Order struct {
	// Variant and Control are those places in a player's sequence, from 0.
	Variant, Control int
	// Differences holds each player's variant less control.
	Differences []float64
}

// Crossover gathers the evidence from players who played both sides. It weighs the orders'
// mean differences so that the effect of each place in the sequence cancels. With two
// places that is the plain mean of the two orders (Hills and Armitage). The caller must call SetBaseline.
func Crossover(orders ...Order) Evidence {
	var e Evidence
	if Separable(orders...) {
		e.Smallest = 1
	}
	// One player gives no variance.
	orders = slices.DeleteFunc(slices.Clone(orders), func(o Order) bool { return len(o.Differences) < 2 })
	weights := cancelling(orders)
	if weights == nil {
		return e
	}

	var (
		plain, turned                       [][]float64
		variance, squares, cubes, turnCubes float64
	)
	e.Smallest = math.MaxInt
	for i, o := range orders {
		w, m := weights[i], Describe(o.Differences)
		if math.Abs(w) < negligible {
			continue
		}
		n, sign := float64(m.N), math.Copysign(1, float64(o.Control-o.Variant))
		e.Observations += 2 * m.N
		e.Smallest = min(e.Smallest, int(n/(2*math.Abs(w))*(1+negligible)))
		e.Difference.Value += w * m.Mean
		variance += w * w * m.squaredError()
		squares, cubes, turnCubes = squares+w*w/n, cubes+w*w*w/(n*n), turnCubes+sign*w*w*w/(n*n)
		plain, turned = append(plain, o.Differences), append(turned, scaled(o.Differences, sign))
	}
	if variance == 0 { // each order holds one value, so take the spread of earlier less later
		variance = squares * Describe(slices.Concat(turned...)).Variance
	}
	e.Difference.SE = math.Sqrt(variance)
	// A skew may come with the variant, or with going first.
	e.skew = max(math.Abs(skewness(plain...)*cubes), math.Abs(skewness(turned...)*turnCubes)) / math.Pow(squares, 1.5)
	return e
}

// Separable reports whether the orders can tell the variant's effect from that of the places.
// They cannot if, for one, the variant always came after the control.
func Separable(orders ...Order) bool { return cancelling(orders) != nil }

// cancelling returns weights that sum to 1 and under which every place's effect cancels, or nil
// if there are none. They are those of least squares, with a term for the variant and one for each place.
func cancelling(orders []Order) []float64 {
	roots, places := make([]float64, len(orders)), 0
	for i, o := range orders {
		roots[i], places = math.Sqrt(float64(len(o.Differences))), max(places, o.Variant+1, o.Control+1)
	}
	// Gram-Schmidt leaves the part of a term that the places so far do not explain.
	var basis [][]float64
	unexplained := func(term []float64) bool {
		for _, unit := range basis {
			floats.AddScaled(term, -floats.Dot(term, unit), unit)
		}
		return floats.Norm(term, 2) > negligible*floats.Norm(roots, 2)
	}
	for place := range places {
		term := make([]float64, len(orders))
		for i, o := range orders {
			switch place {
			case o.Variant:
				term[i] = roots[i]
			case o.Control:
				term[i] = -roots[i]
			}
		}
		if unexplained(term) {
			basis = append(basis, scaled(term, 1/floats.Norm(term, 2)))
		}
	}
	weights := slices.Clone(roots)
	if !unexplained(weights) {
		return nil
	}
	floats.Mul(weights, roots)
	return scaled(weights, 1/floats.Sum(weights))
}

// skewness pools the groups, each about its own mean. A small group alone seldom
// holds the rare large values that make a metric skewed.
func skewness(groups ...[]float64) float64 {
	var n, squares, cubes float64
	for _, group := range groups {
		mean := Describe(group).Mean
		for _, v := range group {
			d := v - mean
			n, squares, cubes = n+1, squares+d*d, cubes+d*d*d
		}
	}
	if squares == 0 {
		return 0
	}
	return cubes / n / math.Pow(squares/n, 1.5)
}

func scaled(x []float64, by float64) []float64 {
	return floats.ScaleTo(make([]float64, len(x)), by, x)
}
