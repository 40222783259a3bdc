package abtest_test

import (
	"math"
	"testing"

	"github.com/questlog/questlog/abtest"
)

func order(variant, control int, differences ...float64) abtest.Order {
	return abtest.Order{Variant: variant, Control: control, Differences: differences}
}

func twoOrders(variantFirst, controlFirst []float64) abtest.Evidence {
	return abtest.Crossover(order(0, 1, variantFirst...), order(1, 0, controlFirst...))
}

func TestCrossoverCancelsTheEffectOfEachPlace(t *testing.T) {
	// The places are worth 40, 30 and 10, and the variant adds 2. By hand, two values
	// 1 either side of their mean give it a variance of 1, and four give it 1/3.
	for name, c := range map[string]struct {
		orders   []abtest.Order
		variance float64
	}{
		"two orders, of unequal size": {[]abtest.Order{order(0, 1, 11, 13), order(1, 0, -9, -7, -9, -7)}, (1 + 1.0/3) / 4},
		"a Latin square":              {[]abtest.Order{order(1, 0, -9, -7), order(2, 1, -19, -17, -19, -17), order(0, 2, 31, 33)}, (2 + 1.0/3) / 9},
		"an order with no reverse":    {[]abtest.Order{order(0, 1, 11, 13), order(1, 0, -9, -7), order(0, 2, 31, 33)}, 2.0 / 4},
	} {
		if got := abtest.Crossover(c.orders...).Difference; math.Abs(got.Value-2) > 1e-9 || math.Abs(got.SE*got.SE-c.variance) > 1e-9 {
			t.Errorf("%s: %+v, want 2 with variance %v", name, got, c.variance)
		}
	}
}

func TestCrossoverGivesNoEstimateWherePlaceCouldExplainIt(t *testing.T) {
	for name, orders := range map[string][]abtest.Order{
		"no players":                      nil,
		"one order":                       {order(1, 0, 1, 2)},
		"either first, at unequal places": {order(1, 0, 1, 2), order(0, 2, 3, 5)},
	} {
		if got := abtest.Crossover(orders...); abtest.Separable(orders...) || got.Difference.SE != 0 || got.Smallest != 0 {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
