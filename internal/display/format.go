package display

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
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

// Percent writes a share to a tenth of a percent, and one below 1% to two significant digits.
func Percent(v float64) string { return hundredths(v) + "%" }

func hundredths(v float64) string {
	if size := math.Abs(v); size > 1e-9 && size < 0.00995 {
		return strconv.FormatFloat(100*v, 'f', 1-int(math.Floor(math.Log10(100*size))), 64)
	}
	return english.Sprintf("%.1f", 100*v)
}

// ShortPercent writes a share that someone chose, as they would: 5%, or 2.5%.
func ShortPercent(v float64) string { return Number(100*v) + "%" }

// WholePercent writes a share to the nearest percent.
func WholePercent(v float64) string { return fmt.Sprintf("%.0f%%", 100*v) }

// Points writes a difference between two shares.
func Points(v float64) string { return Signed(hundredths)(v) + " points" }

// Signed returns a way of writing that puts a plus before a positive number.
func Signed(write func(float64) string) func(float64) string {
	return func(v float64) string {
		if v > 0 {
			return "+" + write(v)
		}
		return write(v)
	}
}

// PValue writes a p-value in full enough to quote.
func PValue(p float64) string {
	if p < 0.0001 {
		return strconv.FormatFloat(p, 'g', 2, 64)
	}
	return strconv.FormatFloat(p, 'g', 4, 64)
}

// Statistic writes a test's statistic. That of a rank test is whole or a half, and is written in full.
func Statistic(v float64) string {
	if 2*v == math.Trunc(2*v) && math.Abs(v) < 1e15 {
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return strconv.FormatFloat(v, 'g', 4, 64)
}

// Time writes a moment for a sentence, and midnight as its date alone.
func Time(t time.Time) string {
	return strings.TrimSuffix(t.UTC().Format(time.DateTime), " 00:00:00") + " UTC"
}

// List joins names as a sentence does: a, b and c.
func List(names []string) string {
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}

var sqlEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`, "\x00", `\0`)

// SQLString writes text as a string of ClickHouse's, for a query that a reader may copy.
func SQLString(text string) string { return "'" + sqlEscapes.Replace(text) + "'" }

// Between writes an interval, or nothing for none.
func Between(ci *abtest.Interval, write func(float64) string) string {
	if ci == nil {
		return ""
	}
	return strings.TrimSuffix(write(ci[0]), " points") + " to " + write(ci[1])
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
