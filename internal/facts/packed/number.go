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
