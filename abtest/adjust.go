package abtest

import (
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Holm adjusts p-values so that the chance of any false finding among them stays
// at the level they are read at, as R's p.adjust(p, "holm") does.
func Holm(p []float64) []float64 {
	adjusted := make([]float64, len(p))
	var highest float64
	for rank, i := range ascending(p) {
		highest = max(highest, min(1, p[i]*float64(len(p)-rank)))
		adjusted[i] = highest
	}
	return adjusted
}

// BenjaminiHochberg adjusts p-values to bound the expected share of false
// findings, as R's p.adjust(p, "BH") does.
func BenjaminiHochberg(p []float64) []float64 {
	adjusted := make([]float64, len(p))
	lowest := 1.0
	for rank, i := range slices.Backward(ascending(p)) {
		lowest = min(lowest, p[i]*float64(len(p))/float64(rank+1))
		adjusted[i] = lowest
	}
	return adjusted
}

func ascending(p []float64) []int {
	order := make([]int, len(p))
	floats.Argsort(slices.Clone(p), order)
	return order
}
