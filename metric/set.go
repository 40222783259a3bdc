package metric

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/condition"
)

// Kind says how a metric's values are put together over players.
type Kind uint8

// The kinds of metric. One that the game sends, or that is written in SQL, is a Total even if all its values are booleans.
const (
	// Total is a number for each player, and YesOrNo is 0 or 1. Players are averaged.
	Total Kind = iota
	YesOrNo
	// Rate is one of a player's totals over another. Players are averaged.
	Rate
	// Ratio is the sum of one metric over all players, divided by that of another.
	Ratio
	// Percentile is taken over the values of all players' events.
	Percentile
)

// Direction is the way in which a metric is better.
type Direction int8

// The directions. None is ever guessed from a name.
const (
	Unstated Direction = 0
	Higher   Direction = 1
	Lower    Direction = -1
)

// A Metric is a checked Definition.
type Metric struct {
	Name string
	Definition
	Kind      Kind
	Direction Direction
	BuiltIn   bool
	// OfQuests marks a metric that means nothing in a game with no quests.
	OfQuests bool
	// Parts are the numerator and the denominator of a Rate or a Ratio.
	Parts [2]*Metric

	// index is its place in the Set.
	index    int
	fromSums func(*Sums) float64
	// ofStretches says that fromSums reads those alone.
	ofStretches bool
	// fromEvents is set if it is made of single events, with their fields.
	fromEvents *eventSource
	// steps are those of a funnel.
	steps []*eventSource
}

// Sent reports whether the metric is made of the metric events of its name, and so exists only once one has been sent.
func (m *Metric) Sent() bool {
	return !m.BuiltIn && m.Event == "" && m.Story == "" && m.Funnel == "" && m.SQL == "" && m.Ratio == nil
}

// ZeroIfAbsent reports whether a player with no events for the metric has 0, rather than no value.
// A metric whose values were all booleans is true if it ever was, unless it takes the last.
func (m *Metric) ZeroIfAbsent(boolean bool) bool {
	switch {
	case m.BuiltIn:
		return m.Kind == Total
	case m.Kind == Ratio || m.Kind == Percentile || m.SQL != "":
		return false
	}
	return m.Adds() || m.Kind == YesOrNo || boolean && m.Aggregate != "last"
}

// Adds reports whether a player's value is a sum over their events.
func (m *Metric) Adds() bool {
	return m.Kind == Total && m.SQL == "" && (m.Aggregate == "" || m.Aggregate == "sum")
}

// Wait is how long after their start a player first has a value that can be compared: until their window has closed or, with none, opened.
func (m *Metric) Wait() time.Duration {
	if m.Kind == Ratio {
		return max(m.Parts[0].Wait(), m.Parts[1].Wait())
	}
	return max(m.After, m.Window)
}

// A Set is the metrics of one config. It does not change, and is safe for concurrent use.
type Set struct {
	// metrics has the built-in ones first, and then the rest by name.
	metrics []*Metric
	byName  map[string]*Metric
}

// NewSet checks some definitions, and puts them with the built-in metrics. Currencies has each
// one's worth in the unit that is reported, and may be empty. The error is a *DefinitionError.
func NewSet(definitions map[string]Definition, currencies map[string]float64) (*Set, error) {
	s := &Set{byName: map[string]*Metric{}}
	for _, m := range builtIn {
		s.add(m)
	}
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		if key, err := s.define(name, definitions[name], currencies); err != nil {
			return nil, &DefinitionError{name, key, err}
		}
	}
	for _, m := range s.metrics {
		if err := s.findParts(m); err != nil {
			return nil, &DefinitionError{m.Name, "ratio", err}
		}
	}
	return s, nil
}

func (s *Set) add(m Metric) *Metric {
	m.index = len(s.metrics)
	s.metrics, s.byName[m.Name] = append(s.metrics, &m), &m
	return &m
}

// define adds a metric, or says how to read a built-in one. With an error it may return the key at fault.
func (s *Set) define(name string, d Definition, currencies map[string]float64) (key string, err error) {
	m := s.byName[name]
	if m != nil && d.surplus() != "" {
		return "", errors.New("it is built in, so it takes only cap and lower_is_better: give yours another name")
	}
	if err := d.check(); err != nil {
		return "", err
	}
	if m == nil {
		m = s.add(Metric{Name: name, Definition: d, Kind: kindOf(d)})
	}
	if d.LowerIsBetter != nil {
		m.Direction = map[bool]Direction{true: Lower, false: Higher}[*d.LowerIsBetter]
	}
	if d.Funnel != "" {
		m.steps, err = newSteps(d.Steps)
	}
	// What needs more of metric events than a page's totals reads them one by one.
	if d.Event != "" || m.Sent() && d.surplus("aggregate") != "" {
		m.fromEvents, key, err = newEventSource(m, currencies)
	}
	return key, err
}

func kindOf(d Definition) Kind {
	switch {
	case d.Ratio != nil:
		return Ratio
	case d.Percentile != 0:
		return Percentile
	case d.Aggregate == "any" || d.Story != "" || d.Funnel != "":
		return YesOrNo
	}
	return Total
}

func (s *Set) findParts(m *Metric) error {
	for i, name := range m.Ratio {
		switch m.Parts[i] = s.byName[name]; {
		case m.Parts[i] == nil:
			return fmt.Errorf("there is no metric %.80q: use a built-in one, or list it under metrics", name)
		case m.Parts[i].Kind > YesOrNo:
			return fmt.Errorf("%s is itself a rate, a ratio or a percentile, and cannot be added up over players", name)
		}
	}
	return nil
}

// All lists the built-in metrics in the order that reports show them, and then the rest by name. The caller must not change them.
func (s *Set) All() []*Metric { return s.metrics }

// Defined returns the metric with a name, or nil if it is neither built in nor defined.
func (s *Set) Defined(name string) *Metric { return s.byName[name] }

// Find returns the metric with a name. One that is not defined is the sum of the metric events of that name.
func (s *Set) Find(name string) *Metric {
	if m := s.byName[name]; m != nil {
		return m
	}
	return &Metric{Name: name, index: -1}
}

// sentAs returns the metric that the metric events of a name go to. They never replace a built-in one.
func (s *Set) sentAs(name string) string {
	if m := s.byName[name]; m != nil && m.BuiltIn {
		return "metric_" + name
	}
	return name
}

// SentIn yields the metric of each tally of metric events that a history has in a span, and whether it is a Number or a Flag.
func (s *Set) SentIn(h *History, span Span) iter.Seq2[string, Counted] {
	return func(yield func(string, Counted) bool) {
		for i := range h.Blocks {
			b := &h.Blocks[i]
			for j := 0; j < len(b.Tallies) && b.Time >= span.From && b.Since < span.Until; j++ {
				if t := &b.Tallies[j]; (t.What == Number || t.What == Flag) && !yield(s.sentAs(t.Name), t.What) {
					return
				}
			}
		}
	}
}

// InCurrency returns the set with a metric that has no rates counted in one currency. Any other is then a Flaw.
func (s *Set) InCurrency(name, currency string) *Set {
	return s.with(name, func(m *Metric) {
		source := *m.fromEvents
		m.fromEvents, source.rates = &source, map[string]float64{currency: 1}
	})
}

// ByEvent returns the set with a metric that is Sent read from its events one by one, so that it has an EventType.
func (s *Set) ByEvent(name string) *Set {
	if m := s.Find(name); !m.Sent() || m.fromEvents != nil {
		return s
	}
	return s.with(name, func(m *Metric) { m.fromEvents, _, _ = newEventSource(m, nil) }) // it has no setting that could be wrong
}

// with returns a copy in which one metric is defined and changed.
func (s *Set) with(name string, change func(*Metric)) *Set {
	copied := &Set{byName: map[string]*Metric{}}
	for _, m := range s.metrics {
		copied.add(*m)
	}
	if copied.byName[name] == nil {
		copied.add(Metric{Name: name})
	}
	change(copied.byName[name])
	for _, m := range copied.metrics {
		_ = copied.findParts(m) // they were found before
	}
	return copied
}

// A Need is what must be in a History of one type of event.
type Need struct {
	// Fields is nil for all of them.
	Fields []string
	// FromFirst says that events before any window matter, as the first of a receipt's copies may be among them.
	FromFirst bool
}

// Needs is by type of event.
type Needs map[string]Need

// Add takes in another need.
func (n Needs) Add(eventType string, need Need) {
	if other, known := n[eventType]; known {
		if need.FromFirst = need.FromFirst || other.FromFirst; need.Fields == nil || other.Fields == nil {
			need.Fields = nil
		} else {
			need.Fields = append(slices.Clip(need.Fields), other.Fields...)
		}
	}
	need.Fields = slices.Clone(need.Fields)
	slices.Sort(need.Fields)
	n[eventType] = Need{slices.Compact(need.Fields), need.FromFirst}
}

// Needs returns the events that the set's metrics are made of.
func (s *Set) Needs() Needs {
	needs := Needs{}
	for _, m := range s.metrics {
		m.AddNeeds(needs)
	}
	return needs
}

// AddNeeds adds the events that the metric is made of.
func (m *Metric) AddNeeds(needs Needs) {
	for _, source := range m.sources() {
		needs.Add(source.eventType, Need{source.fields(), source.oncePer != ""})
	}
	if m.Ratio != nil {
		m.Parts[0].AddNeeds(needs)
		m.Parts[1].AddNeeds(needs)
	}
}

func (m *Metric) sources() []*eventSource {
	if m.fromEvents != nil {
		return []*eventSource{m.fromEvents}
	}
	return m.steps
}

// ReadsEvents reports whether the metric reads events one by one: of its EventType, or as the steps of a funnel.
func (m *Metric) ReadsEvents() bool { return m.fromEvents != nil || m.steps != nil }

// ReadsTallies reports whether the metric, or a part of it, is made of the tallies of blocks.
func (m *Metric) ReadsTallies() bool {
	if m.Ratio != nil {
		return m.Parts[0].ReadsTallies() || m.Parts[1].ReadsTallies()
	}
	return m.fromSums != nil && !m.ofStretches || m.Sent() && !m.ReadsEvents()
}

// EventType returns the type of the events that the metric reads one by one, or nothing.
func (m *Metric) EventType() string {
	if m.fromEvents == nil {
		return ""
	}
	return m.fromEvents.eventType
}

// envelope is what every event has apart from its fields.
var envelope = []string{"id", "type", "time", "player", "session"}

func newEventSource(m *Metric, currencies map[string]float64) (source *eventSource, key string, err error) {
	source = &eventSource{eventType: m.Event, field: m.Field, currency: cmp.Or(m.Currency, DefaultCurrency), oncePer: m.OncePer, rates: map[string]float64{}}
	if m.Event == "" {
		source.eventType, source.field, source.name, source.currency = "metric", "value", m.Name, m.Currency
		if sent := strings.TrimPrefix(m.Name, "metric_"); slices.Contains(BuiltInNames(), sent) {
			source.name = sent
		}
	}
	if source.field == "" || source.currency == NoCurrency || m.Aggregate == "any" {
		source.currency = ""
	}
	for code, worth := range currencies {
		source.rates[currencyCode(code)] = worth
	}
	if m.OncePer != "session" && slices.Contains(envelope, m.OncePer) {
		return nil, "once_per", fmt.Errorf("it cannot be an event's %s: name session, or a field of your own such as a receipt's id", m.OncePer)
	}
	if m.Where == "" {
		return source, "", nil
	}
	if source.where, err = condition.CompileFilter(m.Where); err != nil {
		return nil, "where", err
	}
	for _, field := range source.where.Fields {
		if slices.Contains(envelope, field) {
			return nil, "where", fmt.Errorf("it reads an event's own fields, and not its %s", strings.Join(envelope, ", "))
		}
	}
	return source, "", nil
}
