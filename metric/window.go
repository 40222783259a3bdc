package metric

import "math"

// Beginning and Forever are before and after any event, and far enough from the ends of an int64 to add to.
const (
	Beginning = math.MinInt64 / 4
	Forever   = math.MaxInt64 / 4
)

// A Span runs from From up to, not including, Until.
type Span struct{ From, Until int64 }

// A Window is the part of a person's history that is measured.
type Window struct {
	Span
	// Gaps are left out. They are in order.
	Gaps []Span
	// Start is what retention and a metric's own After and Window are counted from, such as the person's assignment.
	Start int64
	// AnyAge lifts each metric's own After and Window.
	AnyAge bool
	// Owns, unless nil, narrows the window to some sessions, or to one variant's turns in a crossover.
	// For one session, its answer may change only at the times in Turns.
	Owns  func(session uint32, time int64) bool
	Turns []int64
}

// Between returns the window from one time until another.
func Between(from, until int64) *Window { return &Window{Span: Span{from, until}, Start: from} }

// Covers reports whether all from one time to another is inside, whoever owns it.
func (w *Window) Covers(since, time int64) bool {
	if since < w.From || time >= w.Until {
		return false
	}
	for _, gap := range w.Gaps {
		if since < gap.Until && time >= gap.From {
			return false
		}
	}
	return true
}

func (w *Window) owns(session uint32, time int64) bool { return w.Owns == nil || w.Owns(session, time) }

// Cuts reports whether the window takes a part of a block, and so needs its Details.
func (w *Window) Cuts(b *Block) bool {
	within := func(edge int64) bool { return edge > b.Since && edge <= b.Time }
	if b.Single || b.Time < w.From || b.Since >= w.Until {
		return false
	}
	cuts := within(w.From) || within(w.Until)
	for _, gap := range w.Gaps {
		cuts = cuts || within(gap.From) || within(gap.Until)
	}
	for _, turn := range w.Turns {
		cuts = cuts || within(turn)
	}
	return cuts
}

// Ages returns the times at which a metric's events count, by its own After and Window.
func (w *Window) Ages(m *Metric) Span {
	ages := w.Span
	if m.After > 0 && !w.AnyAge {
		ages.From = max(ages.From, w.Start+m.After.Milliseconds())
	}
	if m.Window > 0 && !w.AnyAge {
		ages.Until = min(ages.Until, w.Start+m.Window.Milliseconds())
	}
	return ages
}
