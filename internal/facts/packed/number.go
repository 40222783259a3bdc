// Package packed turns facts into the bytes that are stored, and back. It does no I/O.
//
// Text that is read shares the memory of the bytes. Times are in Unix milliseconds.
package packed

import (
	"math"

	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/wire"
)

// DayOf returns the day, in UTC and counted from 1970, that a time is in.
func DayOf(time int64) int64 {
	if time < 0 {
		time -= metric.Day - 1
	}
	return time / metric.Day
}

// A number is written as its digits and its count of decimals, which takes a few bytes for any that a person wrote.
const (
	decimalBits = 3
	// inexact stands for the decimals of a number whose eight bytes follow.
	inexact = 1<<decimalBits - 1
)

var powersOfTen = [inexact]float64{1, 10, 100, 1e3, 1e4, 1e5, 1e6}

func writeNumber(w *wire.Writer, v float64) {
	for decimals, power := range &powersOfTen {
		if digits := math.Round(v * power); digits/power == v && math.Abs(digits) < 1<<53 {
			w.Int(int64(digits)<<decimalBits | int64(decimals))
			return
		}
	}
	w.Int(inexact)
	w.Uint64(math.Float64bits(v))
}

func readNumber(r *wire.Reader) float64 {
	switch n := r.Int(); n & inexact {
	case 0:
		return float64(n >> decimalBits)
	case inexact:
		return math.Float64frombits(r.Uint64())
	default:
		return float64(n>>decimalBits) / powersOfTen[n&inexact]
	}
}

// list numbers things in the order that they are first met.
type list[T comparable] struct {
	items []T
	// places has those beyond the first few, which are quicker to search.
	places map[T]int
}

const searched = 24

func (l *list[T]) reset() {
	l.items = l.items[:0]
	clear(l.places)
}

func (l *list[T]) place(item T) int {
	for i := range l.items[:min(len(l.items), searched)] {
		if l.items[i] == item {
			return i
		}
	}
	if len(l.items) >= searched {
		if i, known := l.places[item]; known {
			return i
		}
		if l.places == nil {
			l.places = map[T]int{}
		}
		l.places[item] = len(l.items)
	}
	l.items = append(l.items, item)
	return len(l.items) - 1
}

// pick reads the place of one of some items.
func pick[T any](r *wire.Reader, items []T) (item T) {
	if i := r.Count(len(items)); i < len(items) {
		return items[i]
	}
	r.Fail()
	return item
}

const maxCount = math.MaxInt >> 1

// Week is the span of one row of facts. Most of the cost of a row does not depend on its size, so a day would be too short.
const Week = 7 * metric.Day

// WeekOf returns the first day of the week that a time is in. Weeks are counted from the start of 1970.
func WeekOf(time int64) int64 {
	day := DayOf(time)
	return day - (day%7+7)%7
}
