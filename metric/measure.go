package metric

import (
	"math"
	"slices"
	"sort"
)

// A Value is one person's value of one metric. Its slices last until the Measurer is next used.
type Value struct {
	Metric *Metric
	// Number is NaN if they have none. For a Ratio or a Percentile it is of this person alone.
	Number float64
	// Boolean says that it is a yes or a no.
	Boolean bool
	// Parts are the numerator and the denominator of a Rate or a Ratio.
	Parts [2]float64
	// Samples are the values of the events behind a Percentile, in order of size.
	Samples []float64
	// Largest is the size of the largest amount behind a metric with a field.
	Largest float64
	// Flaws counts the events that have each.
	Flaws map[Flaw]int
}

// A Measurement is all that is known of a person in a window.
type Measurement struct {
	*Sums
	// Values has the set's metrics in order, and then one for each other name of metric event that the person sent.
	// A metric that is Sent has NaN if they sent none: see ZeroIfAbsent. So has one that is written in SQL.
	Values []Value
}

// A Measurer measures people one after another, each in any number of windows. It is not safe for concurrent use.
type Measurer struct {
	set     *Set
	history *History
	readers []reader
	sums    Sums
	values  []Value
	samples []float64
	amounts []amount
	// steps has the readers of each funnel. The two after it are of the steps that the person is being followed through.
	steps      map[*Metric][]reader
	stepTimes  []int64
	stepEvents []takenEvent
	// undefined holds the metrics that were only ever sent.
	undefined map[string]*Metric
}

// NewMeasurer returns a measurer of the set's metrics.
func (s *Set) NewMeasurer() *Measurer {
	m := &Measurer{set: s, readers: make([]reader, len(s.metrics)), steps: map[*Metric][]reader{}, undefined: map[string]*Metric{}}
	for i, metric := range s.metrics {
		m.readers[i].eventSource = metric.fromEvents
		for _, source := range metric.steps {
			m.steps[metric] = append(m.steps[metric], reader{eventSource: source})
		}
	}
	return m
}

// Of turns the measurer to a person.
func (m *Measurer) Of(h *History) *Measurer {
	m.history = h
	for i := range m.readers {
		m.readers[i].read = false
	}
	return m
}

// Measure returns every metric in a window. The result lasts until the measurer is next used.
func (m *Measurer) Measure(w *Window) Measurement {
	m.sums.valuesOnly = false
	m.sums.add(m.history.Blocks, m.history.Stretches, w)
	m.values, m.samples = m.values[:0], m.samples[:0]
	for _, metric := range m.set.metrics {
		m.values = append(m.values, m.value(metric, w, w.Span))
	}
	for i, named := 0, m.sums.Named(); i < len(named); i++ {
		if t := &named[i]; t.What == Number || t.What == Flag {
			if name := m.set.sentAs(t.Name); m.set.byName[name] == nil {
				m.values = append(m.values, m.sentUnder(name).aggregate(t))
			}
		}
	}
	return Measurement{&m.sums, m.values}
}

func (m *Measurer) sentUnder(name string) *Metric {
	if m.undefined[name] == nil {
		m.undefined[name] = m.set.Find(name)
	}
	return m.undefined[name]
}

// Value returns one metric in a window. Unlike Measure, it gives 0 for a metric that is Sent and has ZeroIfAbsent.
func (m *Measurer) Value(metric *Metric, w *Window) Value {
	return m.valueOver(metric, m.history.Blocks, w, w.Span)
}

// valueOver takes some of the history's blocks, and the events of a span.
func (m *Measurer) valueOver(metric *Metric, blocks []Block, w *Window, span Span) Value {
	if m.samples = m.samples[:0]; metric.ReadsTallies() {
		m.sums.valuesOnly = true
		m.sums.add(blocks, m.history.Stretches, w)
	}
	m.sums.window, m.sums.stretches = w, m.history.Stretches
	return m.value(metric, w, span).orZero()
}

func (v Value) orZero() Value {
	if math.IsNaN(v.Number) && v.Metric.ZeroIfAbsent(false) {
		v.Number = 0
	}
	return v
}

// value takes tallies from the sums, and events from a span of the window.
func (m *Measurer) value(metric *Metric, w *Window, span Span) Value {
	v := Value{Metric: metric, Number: math.NaN(), Boolean: metric.Kind == YesOrNo}
	ages := w.Ages(metric)
	span = Span{max(span.From, ages.From), min(span.Until, ages.Until)}
	switch {
	case metric.fromSums != nil:
		v.Number = metric.fromSums(&m.sums)
	case metric.Ratio != nil:
		v.Parts = [2]float64{m.part(metric.Parts[0], w, span), m.part(metric.Parts[1], w, span)}
		if v.Parts[1] != 0 {
			v.Number = v.Parts[0] / v.Parts[1]
		}
	case metric.fromEvents != nil:
		return m.ofAmounts(metric, m.amountsIn(metric, w, span))
	case metric.steps != nil:
		return m.ofFunnel(metric, w, span)
	case metric.Story != "":
		v.Number = number(slices.ContainsFunc(m.history.Playthroughs, func(p Playthrough) bool {
			return metric.describes(p) && p.Time >= span.From && p.Time < span.Until && w.Covers(p.Time, p.Time) && w.owns(0, p.Time)
		}))
	case metric.Sent():
		for i, named := 0, m.sums.Named(); i < len(named); i++ {
			if t := &named[i]; (t.What == Number || t.What == Flag) && m.set.sentAs(t.Name) == metric.Name {
				return metric.aggregate(t)
			}
		}
	}
	return v
}

// part returns the value of a numerator or a denominator.
func (m *Measurer) part(metric *Metric, w *Window, span Span) float64 {
	if metric.fromSums != nil && metric.Kind == Total {
		return metric.fromSums(&m.sums)
	}
	return m.value(metric, w, span).orZero().Number
}

func (m *Metric) describes(p Playthrough) bool {
	if m.Quit {
		return p.Story == m.Story && p.Ending == "" && (m.At == "" || m.At == p.Place)
	}
	return p.Story == m.Story && p.Ending != "" && (m.Ending == "" || m.Ending == p.Ending)
}

// aggregate turns a person's numbers, of which there must be some, into their value.
func (m *Metric) aggregate(t *Tally) Value {
	v := Value{Metric: m, Number: t.Sum, Boolean: t.What == Flag || m.Kind == YesOrNo}
	switch {
	case m.Aggregate == "last":
		v.Number = t.Last
	case m.Aggregate == "any":
		v.Number = number(t.Highest > 0)
	case m.Aggregate == "max" || t.What == Flag:
		v.Number = t.Highest
	case m.Aggregate == "mean":
		v.Number = t.Sum / float64(t.Count)
	}
	return v
}

// amountsIn returns a metric's amounts that count in a span of a window. They last until it is next called.
func (m *Measurer) amountsIn(metric *Metric, w *Window, span Span) []amount {
	all := m.readers[metric.index].amountsOf(m.history)
	m.amounts = m.amounts[:0]
	for i := sort.Search(len(all), func(i int) bool { return all[i].time >= span.From }); i < len(all) && all[i].time < span.Until; i++ {
		if a := &all[i]; w.Covers(a.time, a.time) && w.owns(a.session, a.time) {
			m.amounts = append(m.amounts, *a)
		}
	}
	return m.amounts
}

// ofAmounts measures some of a metric's.
func (m *Measurer) ofAmounts(metric *Metric, amounts []amount) Value {
	r := &m.readers[metric.index]
	var (
		flaws   map[Flaw]int
		largest float64
		sum     = Tally{What: Flag}
		first   = len(m.samples)
	)
	for i := range amounts {
		a := &amounts[i]
		if a.flaw != 0 {
			if flaws == nil {
				flaws = map[Flaw]int{}
			}
			flaws[r.flaws[a.flaw-1]]++
		}
		if math.IsNaN(a.value) {
			continue
		}
		if !a.boolean {
			sum.What = Number
		}
		sum.Add(&Tally{Count: 1, Sum: a.value, Highest: a.value, Last: a.value})
		if largest = max(largest, math.Abs(a.value)); metric.Kind == Percentile {
			m.samples = append(m.samples, a.value)
		}
	}

	v := Value{Metric: metric, Number: math.NaN(), Boolean: metric.Kind == YesOrNo}
	switch {
	case sum.Count > 0 && metric.Kind == Percentile:
		v.Samples = m.samples[first:]
		slices.Sort(v.Samples)
		v.Number = v.Samples[Rank(metric.Percentile, len(v.Samples))]
	case sum.Count > 0:
		v = metric.aggregate(&sum)
	case !metric.Sent() && metric.ZeroIfAbsent(false):
		v.Number = 0
	}
	if v.Flaws = flaws; r.field != "" {
		v.Largest = largest
	}
	return v
}

// Rank returns the place, from 0, of a percentile among n sorted values: the first with that share of them at or below it.
func Rank(percentile float64, n int) int {
	return max(int(math.Ceil(percentile*float64(n)/100-1e-9))-1, 0)
}

// ByField passes visit a metric's value among the events that have each value of a field, which is empty where
// they lack it. The metric must have an EventType, and the history that field of it.
func (m *Measurer) ByField(metric *Metric, field string, w *Window, visit func(value string, v Value)) {
	events := m.history.Events[metric.EventType()]
	if events == nil {
		return
	}
	const most = 50 // values of one person's, as each takes a pass over their events
	var values []string
	valueOf := func(event int) string { return excerpt(at(events.Fields[field], event).String()) }
	for _, a := range m.readers[metric.index].amountsOf(m.history) {
		if value := valueOf(int(a.event)); len(values) < most && w.Covers(a.time, a.time) && !slices.Contains(values, value) {
			values = append(values, value)
			own := slices.DeleteFunc(m.amountsIn(metric, w, w.Ages(metric)), func(a amount) bool { return valueOf(int(a.event)) != value })
			visit(value, m.ofAmounts(metric, own))
		}
	}
}

// FieldsMet passes visit each field that a metric's `where` or once_per reads, and whether any
// of the person's events has it. It does nothing for a person with no events of the type.
func (m *Measurer) FieldsMet(metric *Metric, visit func(field string, met bool)) {
	for _, source := range metric.sources() {
		events := m.history.Events[source.eventType]
		if events == nil || len(events.Times) == 0 {
			continue
		}
		check := func(field string) {
			visit(field, slices.ContainsFunc(events.Fields[field], func(f Field) bool { return f.Kind != Absent }))
		}
		if source.where != nil {
			for _, field := range source.where.Fields {
				check(field)
			}
		}
		if source.oncePer != "" && source.oncePer != "session" {
			check(source.oncePer)
		}
	}
}
