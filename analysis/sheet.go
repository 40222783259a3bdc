package analysis

import (
	"iter"
	"slices"
	"strings"

	"github.com/questlog/questlog/metric"
)

// A sheet holds what was measured of players in one window, by subject. Each measuring of a player is a row.
type sheet map[subject]*column

// A column has the values of the rows that have any. A row may have several.
type column struct {
	rows   []int32
	values []float64
}

// subject is what a column is of.
type subject struct {
	about about
	// flaw, period and detail are set for a few kinds.
	flaw         metric.FlawKind
	period       uint8
	name, detail string
}

// about is a kind of subject.
type about uint8

// The kinds of subject, with their names.
const (
	// A metric's value, as a number or as a boolean. A zero is left out if it goes without saying.
	aboutNumber about = iota
	aboutBoolean
	// The same from a table of players, which takes its place.
	aboutTableNumber
	aboutTableBoolean
	aboutSample   // each value behind a percentile
	aboutLargest  // the size of a metric's largest amount
	aboutFlaw     // how many of a metric's events had a flaw, whose text is the detail
	aboutPart     // a metric among its events that have the value of a field which is the detail
	aboutFieldMet // whether any of a metric's events had the field that is the detail

	aboutAnswer // by question
	// These three are by quest type.
	aboutShown
	aboutAccepted
	aboutSubmitted
	aboutLaterTrait // a trait that was sent in the window
	aboutLoose      // a type of the studio's own that was play outside any session
	aboutReturn     // the day of retention on which only some such types were played, which are the name
	// These have no name.
	aboutDayPart  // the followed metric in a period, or its numerator
	aboutDayWhole // and its denominator
	aboutUnmatched
	aboutEnded
	aboutLongSession // in hours
	aboutFeedback    // the time of each remark

	abouts // how many kinds there are
)

// column returns that of a subject, which it adds if need be.
func (s sheet) column(of subject) *column {
	c := s[of]
	if c == nil {
		c = new(column)
		of.name, of.detail = strings.Clone(of.name), strings.Clone(of.detail) // a history's text does not last
		s[of] = c
	}
	return c
}

func (c *column) add(row int32, value float64) {
	if len(c.rows) == cap(c.rows) {
		c.grow(len(c.rows)) // append would copy four times as often
	}
	c.rows, c.values = append(c.rows, row), append(c.values, value)
}

func (c *column) grow(n int) { c.rows, c.values = slices.Grow(c.rows, n), slices.Grow(c.values, n) }

// append takes in the sheet of some players among all, whose rows it moves down by some number.
func (s sheet) append(other sheet, down int32, some, all int) {
	for of, c := range other {
		for i := range c.rows {
			c.rows[i] += down
		}
		own := s.column(of)
		if common := 16*len(c.rows) > some; common && own.rows == nil && some > 1000 { // the rest will have about as many
			own.grow(len(c.rows) * all / some * 33 / 32)
		}
		own.rows, own.values = append(own.rows, c.rows...), append(own.values, c.values...)
	}
}

// all yields the columns of one kind, in no set order.
func (s sheet) all(kind about) iter.Seq2[subject, *column] {
	return func(yield func(subject, *column) bool) {
		for of, c := range s {
			if of.about == kind && !yield(of, c) {
				return
			}
		}
	}
}

// flaws yields those of a metric.
func (s sheet) flaws(name string) iter.Seq2[metric.Flaw, *column] {
	return func(yield func(metric.Flaw, *column) bool) {
		for of, c := range s.all(aboutFlaw) {
			if of.name == name && !yield(metric.Flaw{Kind: of.flaw, Text: of.detail}, c) {
				return
			}
		}
	}
}
