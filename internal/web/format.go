package web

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

// absent stands for a figure that does not exist.
const absent = "–"

var english = message.NewPrinter(language.English)

func commas[N int | int64 | uint64](n N) string { return english.Sprintf("%d", n) }

func plural[N int | int64 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return commas(n) + " " + noun
}

// number keeps three significant digits, and all of a whole part.
func number(v float64) string {
	if size := math.Abs(v); size >= 100 && size < 1e15 {
		return english.Sprintf("%.0f", v)
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}

func thousandths(v float64) string { return fmt.Sprintf("%.3f", v) }

func percent(v float64) string { return fmt.Sprintf("%.1f%%", 100*v) }

func wholePercent(v float64) string { return fmt.Sprintf("%.0f%%", 100*v) }

// points writes a difference between two shares.
func points(v float64) string { return fmt.Sprintf("%+.1f pts", 100*v) }

func signed(write func(float64) string) func(float64) string {
	return func(v float64) string {
		if v > 0 {
			return "+" + write(v)
		}
		return write(v)
	}
}

func pValue(p float64) string {
	if p < 0.001 {
		return "< 0.001"
	}
	return thousandths(p)
}

func between(ci *abtest.Interval, write func(float64) string) string {
	if ci == nil {
		return ""
	}
	return strings.TrimSuffix(write(ci[0]), " pts") + " to " + write(ci[1])
}

// bounds returns an interval's two cells.
func bounds(ci *abtest.Interval) (low, high cell) {
	if ci == nil {
		return figure(nil, number), figure(nil, number)
	}
	return figure(&ci[0], number), figure(&ci[1], number)
}

// ratio is nil when there is no whole to be part of.
func ratio[N int | uint64](part, whole N) *float64 {
	if whole == 0 {
		return nil
	}
	return new(float64(part) / float64(whole))
}

// shorten keeps at most so many characters, all of them valid.
func shorten(s string, most int) string {
	if s = strings.ToValidUTF8(s, "\uFFFD"); utf8.RuneCountInString(s) > most {
		return fmt.Sprintf("%.*s…", most, s)
	}
	return s
}
