package display

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/questlog/questlog/abtest"
)

// Absent stands for a figure that does not exist.
const Absent = "–"

var english = message.NewPrinter(language.English)

// Commas writes a count with its thousands parted.
func Commas[N int | int64 | uint64](n N) string { return english.Sprintf("%d", n) }

// Plural writes a count of things, as "1 player" or "2 players".
func Plural[N int | int64 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Commas(n) + " " + noun
}

// Number keeps three significant digits, and all of a whole part.
func Number(v float64) string {
	if size := math.Abs(v); size >= 100 && size < 1e15 {
		return english.Sprintf("%.0f", v)
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}

// Thousandths writes three decimals.
func Thousandths(v float64) string { return fmt.Sprintf("%.3f", v) }

// Percent writes a share to a tenth of a percent.
func Percent(v float64) string { return fmt.Sprintf("%.1f%%", 100*v) }

// WholePercent writes a share to the nearest percent.
func WholePercent(v float64) string { return fmt.Sprintf("%.0f%%", 100*v) }

// Points writes a difference between two shares.
func Points(v float64) string { return fmt.Sprintf("%+.1f pts", 100*v) }

// Signed returns a way of writing that puts a plus before a positive number.
func Signed(write func(float64) string) func(float64) string {
	return func(v float64) string {
		if v > 0 {
			return "+" + write(v)
		}
		return write(v)
	}
}

// PValue writes a p-value.
func PValue(p float64) string {
	if p < 0.001 {
		return "< 0.001"
	}
	return Thousandths(p)
}

// Between writes an interval, or nothing for none.
func Between(ci *abtest.Interval, write func(float64) string) string {
	if ci == nil {
		return ""
	}
	return strings.TrimSuffix(write(ci[0]), " pts") + " to " + write(ci[1])
}

// Bounds returns an interval's two cells.
func Bounds(ci *abtest.Interval) (low, high Cell) {
	if ci == nil {
		return Figure(nil, Number), Figure(nil, Number)
	}
	return Figure(&ci[0], Number), Figure(&ci[1], Number)
}

// Ratio is nil when there is no whole to be part of.
func Ratio[N int | uint64](part, total N) *float64 {
	if total == 0 {
		return nil
	}
	return new(float64(part) / float64(total))
}

// Shorten keeps at most so many characters, all of them valid.
func Shorten(s string, most int) string {
	if s = strings.ToValidUTF8(s, "\uFFFD"); utf8.RuneCountInString(s) > most {
		return fmt.Sprintf("%.*s…", most, s)
	}
	return s
}
