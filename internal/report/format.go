package report

import (
	"fmt"
	"math"
	"strconv"

	"github.com/questlog/questlog/abtest"
)

// absent stands for a figure that does not exist.
const absent = "-"

// number writes a figure to about four significant digits, and a whole number in full.
func number(v *float64) string {
	switch {
	case v == nil:
		return absent
	case *v == 0:
		return "0"
	case math.Abs(*v) >= 1000 && math.Abs(*v) < 1e15:
		return strconv.FormatFloat(*v, 'f', 0, 64)
	}
	return strconv.FormatFloat(*v, 'g', 4, 64)
}

// statistic writes a rank statistic, which is whole or a half, in full.
func statistic(v *float64) string {
	if v == nil {
		return absent
	}
	return strconv.FormatFloat(*v, 'f', -1, 64)
}

func signed(v *float64) string {
	if v != nil && *v > 0 {
		return "+" + number(v)
	}
	return number(v)
}

func percent(v *float64) string {
	if v == nil {
		return absent
	}
	return fmt.Sprintf("%+.1f%%", 100**v)
}

func pValue(p *float64) string {
	switch {
	case p == nil:
		return absent
	case *p < 0.0001:
		return strconv.FormatFloat(*p, 'g', 2, 64)
	}
	return strconv.FormatFloat(*p, 'g', 4, 64)
}

func interval(ci *abtest.Interval, write func(*float64) string) string {
	if ci == nil {
		return absent
	}
	return write(&ci[0]) + " to " + write(&ci[1])
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
