package metric

import "sort"

// Daily passes visit a metric's value on each day since the window's Start on which the person has anything for it, in order.
// The metric's own After and Window are lifted. Events count on their own day, and the tallies of a sitting on the day that it began.
func (m *Measurer) Daily(metric *Metric, w *Window, visit func(day int, v Value)) {
	if metric.fromEvents != nil {
		m.amountsByDay(metric, w, visit)
		return
	}
	anyAge := *w
	anyAge.AnyAge = true
	blocks := m.history.Blocks
	for from := max(w.From, w.Start); ; {
		next := m.nextAfter(metric, from, blocks)
		if next >= w.Until {
			return
		}
		day := (next - w.Start) / Day
		span := Span{w.Start + day*Day, w.Start + (day+1)*Day}
		begun := 0
		for begun < len(blocks) && blocks[begun].Since < span.Until {
			begun++
		}
		visit(int(day), m.valueOver(metric, blocks[:begun], &anyAge, span))
		from, blocks = span.Until, blocks[begun:]
	}
}

// DailyAndValue is Daily and then Value, for a window with AnyAge whose Start is not after its From. It picks out the events only once.
func (m *Measurer) DailyAndValue(metric *Metric, w *Window, visit func(day int, v Value)) Value {
	if metric.fromEvents != nil {
		return m.ofAmounts(metric, m.amountsByDay(metric, w, visit)).orZero()
	}
	m.Daily(metric, w, visit)
	return m.Value(metric, w)
}

// amountsByDay is Daily for a metric of events. It returns the amounts of all the days.
func (m *Measurer) amountsByDay(metric *Metric, w *Window, visit func(day int, v Value)) []amount {
	m.samples = m.samples[:0]
	all := m.amountsIn(metric, w, Span{w.Start, w.Until})
	for left := all; len(left) > 0; {
		day, n := (left[0].time-w.Start)/Day, 1
		for n < len(left) && left[n].time < w.Start+(day+1)*Day {
			n++
		}
		visit(int(day), m.ofAmounts(metric, left[:n]).orZero())
		left = left[n:]
	}
	return all
}

// nextAfter returns the first time, not before some other, at which any of some blocks or of a metric's events begins.
func (m *Measurer) nextAfter(metric *Metric, from int64, blocks []Block) int64 {
	switch {
	case metric.Ratio != nil:
		return min(m.nextAfter(metric.Parts[0], from, blocks), m.nextAfter(metric.Parts[1], from, blocks))
	case metric.fromEvents != nil:
		amounts := m.readers[metric.index].amountsOf(m.history)
		if i := sort.Search(len(amounts), func(i int) bool { return amounts[i].time >= from }); i < len(amounts) {
			return amounts[i].time
		}
	case len(blocks) > 0:
		return max(blocks[0].Since, from)
	}
	return Forever
}

// HasDays reports whether a metric's days add up to it. Daily can measure those that do, and a Percentile.
func (m *Metric) HasDays() bool {
	if m.Ratio != nil {
		return m.Parts[0].HasDays() && m.Parts[1].HasDays()
	}
	return m.SQL == "" && m.Kind != Percentile && m.Story == "" && m.Funnel == "" && (!m.BuiltIn || m.Kind != YesOrNo)
}
