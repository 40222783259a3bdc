package wire

import "math"

// A number is written as its digits and its count of decimals.
const (
	decimalBits = 3
	// inexact stands for the decimals of a number whose eight bytes follow.
	inexact = 1<<decimalBits - 1
)

var powersOfTen = [inexact]float64{1, 10, 100, 1e3, 1e4, 1e5, 1e6}

// Number writes v exactly, in a few bytes if a person could have written it and otherwise in nine.
func (w *Writer) Number(v float64) {
	for decimals, power := range &powersOfTen {
		if digits := math.Round(v * power); digits/power == v && math.Abs(digits) < 1<<53 {
			w.Int(int64(digits)<<decimalBits | int64(decimals))
			return
		}
	}
	w.Int(inexact)
	w.Uint64(math.Float64bits(v))
}

// Number reads what Writer.Number wrote.
func (r *Reader) Number() float64 {
	switch n := r.Int(); n & inexact {
	case 0:
		return float64(n >> decimalBits)
	case inexact:
		return math.Float64frombits(r.Uint64())
	default:
		return float64(n>>decimalBits) / powersOfTen[n&inexact]
	}
}
