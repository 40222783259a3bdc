package abtest

import "math"

// Wilson returns the score interval of a share of k among n, as R's prop.test(correct = FALSE) does. It holds even for none or all.
func Wilson(k, n int, level float64) Interval {
	z, x, total := normalLimit(level), float64(k), float64(n)
	centre, margin := x+z*z/2, z*math.Sqrt(x*(total-x)/total+z*z/4)
	interval := Interval{(centre - margin) / (total + z*z), (centre + margin) / (total + z*z)}
	if k == 0 { // which rounding would miss
		interval[0] = 0
	}
	return Interval{interval[0], min(interval[1], 1)}
}
