package metric

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/questlog/questlog/condition"
)

// eventSource says which events a metric is made of, and what each is worth.
type eventSource struct {
	eventType string
	// name, unless empty, is the one that a metric event must have.
	name  string
	where *condition.Filter
	// These name fields, and may be empty.
	field, currency, oncePer string
	rates                    map[string]float64
}

func (s *eventSource) fields() []string {
	fields := []string{s.field, s.currency, s.oncePer}
	if s.name != "" {
		fields = append(fields, "name")
	}
	if s.where != nil {
		fields = append(fields, s.where.Fields...)
	}
	return slices.DeleteFunc(fields, func(name string) bool { return name == "" })
}

// A Flaw is something about an event that keeps it from counting as its sender may have meant.
type Flaw struct {
	Kind FlawKind
	Text string
}

// FlawKind says what is wrong, and what the Text of its Flaw is.
type FlawKind uint8

// The kinds of Flaw. Events with the first three would count if they could be read, and are left out.
const (
	NotANumber  FlawKind = iota + 1 // the value as it was sent
	NoRate                          // the currency
	Undecided                       // why `where` has no answer
	NoValue                         // the field, which the event lacks
	Unconverted                     // the currency, in which the event counts as it is because the config has no rates
)

// Unreadable reports whether the event's worth is unknown.
func (f Flaw) Unreadable() bool { return f.Kind >= NotANumber && f.Kind <= Undecided }

// An amount is an event that passes a metric's `where`.
type amount struct {
	time    int64
	session uint32
	// event is its place among the Events of its type.
	event int32
	// value is NaN if a flaw keeps it from counting.
	value   float64
	boolean bool
	// flaw is 0, or its place in the reader's flaws plus 1.
	flaw int32
}

// A reader turns each person's events into the amounts of one metric.
type reader struct {
	*eventSource
	amounts []amount
	flaws   []Flaw
	// read says that amounts is of the present person.
	read bool

	// decided remembers what `where` made of the values that it has met, as most events share theirs.
	decided map[string]decision
	key     []byte
	columns [][]Field
	seen    map[receipt]bool
}

type decision struct {
	matches bool
	failure string
}

// maxDecided bounds the memory of a `where` whose values are all different.
const maxDecided = 1 << 16

var noEvents Events

// turnTo returns a person's events of the type, and has decide take them.
func (r *reader) turnTo(h *History) *Events {
	events := cmp.Or(h.Events[r.eventType], &noEvents)
	if r.columns = r.columns[:0]; r.where != nil {
		for _, name := range r.where.Fields {
			r.columns = append(r.columns, events.Fields[name])
		}
	}
	return events
}

func (r *reader) amountsOf(h *History) []amount {
	if r.read {
		return r.amounts
	}
	r.read, r.amounts, r.flaws = true, r.amounts[:0], r.flaws[:0]
	events := r.turnTo(h)
	clear(r.seen)
	names, values, currencies, receipts := events.Fields["name"], events.Fields[r.field], events.Fields[r.currency], events.Fields[r.oncePer]
	for i, time := range events.Times {
		if r.name != "" && at(names, i).Text != r.name {
			continue
		}
		d := r.decide(i)
		if !d.matches && d.failure == "" {
			continue
		}
		a := amount{time: time, session: events.Sessions[i], event: int32(i), value: 1}
		var flaw Flaw
		if d.failure != "" {
			a.value, flaw = math.NaN(), Flaw{Undecided, d.failure}
		} else if r.field != "" {
			value := at(values, i)
			a.value, flaw = r.worth(value, at(currencies, i))
			a.boolean = value.Kind == Boolean && r.name != ""
		}
		if r.oncePer != "" && r.isRepeat(at(receipts, i), a) {
			continue
		}
		if flaw.Kind != 0 {
			if last := len(r.flaws) - 1; last < 0 || r.flaws[last] != flaw {
				r.flaws = append(r.flaws, flaw)
			}
			a.flaw = int32(len(r.flaws))
		}
		r.amounts = append(r.amounts, a)
	}
	return r.amounts
}

var absent Field

// at allows for a field that none of the events has.
func at(column []Field, i int) *Field {
	if i < len(column) {
		return &column[i]
	}
	return &absent
}

func (r *reader) decide(event int) decision {
	if r.where == nil {
		return decision{matches: true}
	}
	r.key = r.key[:0]
	for _, column := range r.columns {
		f := at(column, event)
		r.key = append(binary.AppendUvarint(r.key, uint64(len(f.Text))<<3|uint64(f.Kind)), f.Text...)
		if f.Kind != Text {
			r.key = binary.LittleEndian.AppendUint64(r.key, math.Float64bits(f.Number))
		}
	}
	d, known := r.decided[string(r.key)]
	if known {
		return d
	}
	values := make([]any, len(r.columns))
	for i, column := range r.columns {
		values[i] = at(column, event).native()
	}
	var err error
	if d.matches, err = r.where.Matches(values); err != nil {
		d.failure = err.Error()
	}
	if r.decided == nil || len(r.decided) == maxDecided {
		r.decided = map[string]decision{}
	}
	r.decided[string(r.key)] = d
	return d
}

// native returns the field as CEL takes it.
func (f *Field) native() (value any) {
	switch f.Kind {
	case Numeric:
		if whole, err := strconv.ParseInt(f.Text, 10, 64); err == nil {
			return whole
		}
		return f.Number
	case Boolean:
		return f.Number != 0
	case Text:
		return f.Text
	case List:
		_ = json.Unmarshal([]byte(f.Text), &value) // it came from a valid event
	case Object:
		return map[string]any{}
	}
	return value
}

// String returns the field as a person would write it, and nothing for one that is absent.
func (f *Field) String() string {
	switch {
	case f.Text != "":
		return f.Text
	case f.Kind == Numeric:
		return strconv.FormatFloat(f.Number, 'f', -1, 64)
	case f.Kind == Boolean:
		return strconv.FormatBool(f.Number != 0)
	case f.Kind == Object:
		return "{…}"
	}
	return ""
}

// A receipt is what the copies of one event share. A sale's refund has the sale's id, and is no copy of it. Nor is the
// sale a copy of a notice that came before it with no price.
type receipt struct {
	id string
	// kind is 1 for a sale, its amount for a refund, and 0 for any other.
	kind float64
}

// isRepeat reports whether an earlier event had the same value of oncePer. One that has none is no repeat.
func (r *reader) isRepeat(id *Field, a amount) bool {
	key := receipt{id: id.String()}
	switch {
	case r.oncePer == "session" && a.session != 0:
		key.id = strconv.Itoa(int(a.session))
	case r.oncePer == "session":
	case a.value > 0:
		key.kind = 1
	case a.value < 0:
		key.kind = a.value
	}
	if r.seen == nil {
		r.seen = map[receipt]bool{}
	}
	if key.id == "" {
		return false
	}
	before := len(r.seen)
	r.seen[key] = true
	return len(r.seen) == before
}

// worth returns an amount in the unit that is reported, or NaN. One that names no currency is in that unit already.
func (s *eventSource) worth(field, currency *Field) (float64, Flaw) {
	value := field.Number
	switch text := strings.TrimSpace(field.Text); {
	case field.Kind == Numeric || field.Kind == Boolean:
	case field.Kind == Absent || field.Kind == Text && text == "":
		return math.NaN(), Flaw{NoValue, s.field}
	default:
		var err error
		if value, err = strconv.ParseFloat(text, 64); err != nil {
			value = math.NaN()
		}
	}
	if !(math.Abs(value) <= MaxValue) {
		return math.NaN(), Flaw{NotANumber, excerpt(field.String())}
	}
	if currency.Kind == Absent {
		return value, Flaw{}
	}
	code := currencyCode(currency.String())
	rate, known := s.rates[code]
	switch {
	case known:
		return value * rate, Flaw{}
	case code == "" || value == 0:
		return value, Flaw{}
	case len(s.rates) == 0:
		return value, Flaw{Unconverted, code}
	}
	return math.NaN(), Flaw{NoRate, code}
}

func currencyCode(text string) string { return excerpt(strings.ToUpper(strings.TrimSpace(text))) }

// excerpt keeps enough of a value to recognise it by.
func excerpt(text string) string {
	const most = 24
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return text
}
