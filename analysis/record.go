package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/analysis/enrol"
	"github.com/questlog/questlog/metric"
)

const (
	// EarlierSpan is how long before their start a player's past is measured.
	EarlierSpan = 14 * 24 * time.Hour
	// maxSessionHours is longer than anyone plays at a sitting.
	maxSessionHours = 24
	hour            = metric.Day / 24
)

// A Recorder measures some of a study's players. Several may work side by side, each until its Close.
type Recorder struct {
	study    *Study
	now      int64
	measurer *metric.Measurer
	// shapes has the span and the gaps of each of the study's windows.
	shapes  []metric.Window
	sheets  []sheet
	earlier sheet
	// valueColumns has, for each sheet and then for earlier, the column of each defined metric's numbers and that of its booleans.
	valueColumns [][][2]*column
	// namedColumns has each sheet's columns of a name, by what they are about. Both are quicker to search than a sheet.
	namedColumns []map[string]*[abouts]*column
	// followed is nil unless the study's can be measured by day. dayColumns has the two of each period in each sheet.
	followed   *metric.Metric
	dayColumns [][]*column
	divisible  []*metric.Metric
	// eventFields is for the study's.
	eventFields map[string]bool
	players     []*Player
	// queries are what the metrics that are written in SQL wait for.
	queries            []Query
	hasSQL, hasFunnels bool

	windows []metric.Window
}

// NewRecorder returns a recorder for the players that Settle last returned.
func (s *Study) NewRecorder(now int64) *Recorder {
	r := &Recorder{study: s, now: now, measurer: s.metrics.NewMeasurer(), earlier: sheet{}}
	r.hasSQL = slices.ContainsFunc(s.metrics.All(), func(m *metric.Metric) bool { return m.SQL != "" })
	r.hasFunnels = slices.ContainsFunc(s.metrics.All(), func(m *metric.Metric) bool { return m.Funnel != "" })
	if r.divisible, r.eventFields = s.divisible(), map[string]bool{}; s.metrics.Find(s.followed).HasDays() {
		r.followed = s.metrics.Find(s.followed)
	}
	for _, w := range s.windows {
		r.dayColumns = append(r.dayColumns, make([]*column, 2*len(periods)))
		var shape metric.Window
		shape.Span, shape.Gaps = enrol.SpansOf(w)
		shape.From = max(shape.From, enrol.Millis(s.options.From, metric.Beginning))
		r.shapes, r.sheets, r.namedColumns = append(r.shapes, shape), append(r.sheets, sheet{}), append(r.namedColumns, map[string]*[abouts]*column{})
	}
	for range len(r.sheets) + 1 {
		r.valueColumns = append(r.valueColumns, make([][2]*column, len(s.metrics.All())))
	}
	return r
}

// measures reports whether a player's events may count in any window.
func (p *Player) measures() bool { return p.Left == "" && !p.FromTable && p.SwitchedAt > p.Start }

// Span returns the times of a player's that must be read. It is empty if none are.
func (r *Recorder) Span(p *Player) metric.Span {
	span := metric.Span{From: metric.Forever, Until: metric.Beginning}
	r.windows = r.AppendWindows(r.windows[:0], p)
	for _, w := range r.windows {
		span = metric.Span{From: min(span.From, w.From), Until: max(span.Until, w.Until)}
	}
	if r.hasFunnels {
		span.From -= metric.LeadIn
	}
	if !r.study.live && p.FirstAt != metric.Forever { // to see how far the data reach
		span = metric.Span{From: min(span.From, p.FirstAt), Until: metric.Forever}
	}
	return span
}

// AppendWindows appends a player's: one for each of the study's, and then any of their earlier days.
func (r *Recorder) AppendWindows(windows []metric.Window, p *Player) []metric.Window {
	if !p.measures() {
		return windows
	}
	for _, w := range r.shapes {
		if w.Start = p.Start; p.Turns == nil {
			w.From = max(w.From, p.Start)
		} else {
			w.Turns, w.Owns = p.Turns.Times, func(session uint32, time int64) bool { return p.Turns.Owner(session, time) == p.Variant }
		}
		windows = append(windows, w)
	}
	if p.SeenBefore {
		windows = append(windows, metric.Window{Span: metric.Span{From: p.Start - EarlierSpan.Milliseconds(), Until: p.Start}, Start: p.Start, AnyAge: true})
	}
	return windows
}

// Record measures a player. Their history may be empty if their Span is.
func (r *Recorder) Record(p *Player, h *metric.History) {
	row := int32(len(r.players))
	r.players, p.lastSeen = append(r.players, p), r.lastSeen(p, h)
	for _, cell := range p.Cells {
		for _, into := range r.sheets {
			if !math.IsNaN(cell.Value) {
				into.column(subject{about: aboutTableNumber + aboutIf(cell.Boolean), name: cell.Name}).add(row, cell.Value)
			}
		}
	}
	r.measurer.Of(h)
	r.windows = r.AppendWindows(r.windows[:0], p)
	for i := range r.windows {
		w := &r.windows[i]
		into, measured := r.earlier, r.measurer.Measure(w)
		if i < len(r.sheets) {
			into = r.sheets[i]
			r.recordDetails(i, row, measured)
		}
		for j := range measured.Values {
			var undefined [2]*column
			columns := &undefined
			if defined := r.valueColumns[i]; j < len(defined) {
				columns = &defined[j]
			}
			recordValue(into, columns, row, &measured.Values[j])
		}
		if i < len(r.sheets) {
			r.recordDays(i, row, w)
		}
		if i == 0 {
			r.recordParts(row, h, w)
		}
		if r.hasSQL {
			r.queries = append(r.queries, newQuery(p, h, w, into, row))
		}
	}
}

// aboutIf is the step from the subject of a number to that of a boolean.
func aboutIf(boolean bool) about {
	if boolean {
		return aboutBoolean - aboutNumber
	}
	return 0
}

// recordValue takes the metric's columns in the sheet, which it finds if they are nil.
func recordValue(into sheet, columns *[2]*column, row int32, v *metric.Value) {
	m := v.Metric
	switch {
	case m.Kind == metric.Percentile:
		samples := into.column(subject{about: aboutSample, name: m.Name})
		for _, sample := range v.Samples {
			samples.add(row, sample)
		}
	case m.Kind == metric.Ratio || math.IsNaN(v.Number): // a ratio is made of its parts
	case v.Number != 0 || m.Sent() || !m.ZeroIfAbsent(false):
		c := &columns[aboutIf(v.Boolean)]
		if *c == nil {
			*c = into.column(subject{about: aboutNumber + aboutIf(v.Boolean), name: m.Name})
		}
		(*c).add(row, v.Number)
	}
}

// addNamed records in the nth sheet a value that is not 0. The name must last.
func (r *Recorder) addNamed(n int, kind about, name string, row int32, value float64) {
	if value == 0 {
		return
	}
	columns := r.namedColumns[n][name]
	if columns == nil {
		columns = new([abouts]*column)
		r.namedColumns[n][name] = columns
	}
	if columns[kind] == nil {
		columns[kind] = r.sheets[n].column(subject{about: kind, name: name})
	}
	columns[kind].add(row, value)
}

// recordDetails keeps in the nth sheet what the report says besides the metrics' values.
func (r *Recorder) recordDetails(n int, row int32, measured metric.Measurement) {
	into, add := r.sheets[n], func(kind about, name string, value float64) { r.addNamed(n, kind, name, row, value) }
	for i, named := 0, measured.Named(); i < len(named); i++ {
		switch t := &named[i]; t.What {
		case metric.Shown, metric.Accepted, metric.Submitted:
			add(aboutShown+about(t.What-metric.Shown), t.Name, t.Sum)
		case metric.Answer:
			add(aboutAnswer, t.Name, t.Last)
		case metric.Trait:
			add(aboutLaterTrait, t.Name, 1)
		case metric.Loose:
			add(aboutLoose, t.Name, 1)
		}
	}
	add(aboutUnmatched, "", max(measured.Of(metric.Unmatched), 0))
	add(aboutEnded, "", measured.Of(metric.Submitted)+measured.Of(metric.Abandoned)+measured.Of(metric.Expired))
	if length := measured.LongestSession(); length > maxSessionHours*hour {
		add(aboutLongSession, "", float64(length)/hour)
	}
	for time := range measured.Feedback {
		into.column(subject{about: aboutFeedback}).add(row, float64(time))
	}
	for i := range measured.Values {
		v := &measured.Values[i]
		m := v.Metric
		if m.BuiltIn && m.Kind == metric.YesOrNo && measured.Of(metric.Loose) > 0 {
			day := m.After.Milliseconds() / metric.Day
			if _, onlyBy, _ := measured.PlayedOnDay(int(day)); onlyBy != nil {
				add(aboutReturn, strings.Clone(strings.Join(onlyBy, "\x00")), float64(day))
			}
		}
		if !m.ReadsEvents() {
			continue
		}
		add(aboutLargest, m.Name, v.Largest)
		for flaw, events := range v.Flaws {
			into.column(subject{about: aboutFlaw, flaw: flaw.Kind, name: m.Name, detail: flaw.Text}).add(row, float64(events))
		}
		r.measurer.FieldsMet(m, func(field string, met bool) {
			into.column(subject{about: aboutFieldMet, name: m.Name, detail: field}).add(row, float64(aboutIf(met)))
		})
	}
}

// lastSeen returns the time of a player's last event that says how far an export reaches. A time yet to come is a wrong
// clock. And once the experiment is over and the player has joined another, what they do is that one's data.
func (r *Recorder) lastSeen(p *Player, h *metric.History) int64 {
	last, movedOn := int64(metric.Beginning), int64(metric.Forever)
	if r.study.live {
		return last
	}
	elsewhere := func(t metric.Tally) bool { return t.What == metric.Assignment && t.Name != r.study.design.ID }
	for i := range h.Blocks {
		b := &h.Blocks[i]
		if until := r.shapes[0].Until; until < movedOn && b.Since > p.FirstAt && b.Since < movedOn && slices.ContainsFunc(b.Tallies, elsewhere) {
			movedOn = max(b.Since, until)
		}
	}
	for i := range h.Blocks {
		for _, time := range [2]int64{h.Blocks[i].Since, h.Blocks[i].Time} {
			if time <= r.now && time < movedOn {
				last = max(last, time)
			}
		}
	}
	return last
}

// Close hands the study what has been recorded.
func (r *Recorder) Close() {
	s := r.study
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, own := range r.sheets {
		s.sheets[i].append(own, s.rows, len(r.players), len(s.players))
	}
	s.earlier.append(r.earlier, s.rows, len(r.players), len(s.players))
	maps.Copy(s.eventFields, r.eventFields)
	for _, p := range r.players {
		p.row = s.rows
		s.rows++
	}
}

// A Query asks for the values of the metrics that are written in SQL, over some of one person's events.
type Query struct {
	IDs []string
	*metric.Window
	// Own and Others are the sessions that are settled in a crossover: the first count wherever the Window Covers them, and the
	// second nowhere. Any other event counts within Spans.
	Own, Others []uint32
	Spans       []metric.Span

	into sheet
	row  int32
}

func newQuery(p *Player, h *metric.History, w *metric.Window, into sheet, row int32) Query {
	q := Query{IDs: p.IDs, Window: new(*w), Spans: []metric.Span{w.Span}, into: into, row: row}
	if p.Turns == nil {
		return q
	}
	// An event that names no session is in the one around it.
	extents, edges := map[uint32]metric.Span{}, append(slices.Clone(p.Turns.Times), w.From, w.Until)
	for _, s := range h.Stretches {
		if _, settled := p.Turns.Owners[s.Session]; settled {
			extent, known := extents[s.Session]
			if !known {
				extent.From = s.Since
			}
			extents[s.Session], edges = metric.Span{From: extent.From, Until: s.Time + 1}, append(edges, s.Since, s.Time+1)
		}
	}
	slices.Sort(edges)
	q.Spans = nil
	var open []uint32
	toCome := slices.SortedFunc(maps.Keys(extents), func(a, b uint32) int { return cmp.Or(cmp.Compare(extents[a].From, extents[b].From), cmp.Compare(b, a)) })
	for i, from := range edges[:len(edges)-1] {
		for len(toCome) > 0 && extents[toCome[0]].From <= from {
			open, toCome = append(open, toCome[0]), toCome[1:]
		}
		for len(open) > 0 && extents[open[len(open)-1]].Until <= from {
			open = open[:len(open)-1]
		}
		var around uint32
		if len(open) > 0 {
			around = open[len(open)-1]
		}
		if w.Owns(around, from) && from < edges[i+1] {
			q.Spans = append(q.Spans, metric.Span{From: from, Until: edges[i+1]})
		}
	}
	for session, owner := range p.Turns.Owners {
		if owner == p.Variant {
			q.Own = append(q.Own, session)
		} else {
			q.Others = append(q.Others, session)
		}
	}
	return q
}

// Queries returns what the metrics that are written in SQL need, for the players who have been recorded.
func (r *Recorder) Queries() []Query { return r.queries }

// Answer records a metric's value for the nth of the Queries.
func (r *Recorder) Answer(n int, name string, value float64, boolean bool) {
	if q := r.queries[n]; math.Abs(value) <= metric.MaxValue {
		q.into.column(subject{about: aboutNumber + aboutIf(boolean && (value == 0 || value == 1)), name: name}).add(q.row, value)
	}
}
