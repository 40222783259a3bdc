package packed

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/wire"
)

// Events of one type are packed a field at a time, so that a reader passes over the fields that
// it does not need. Each value starts with a count whose low bits are one of these.
const (
	tagAbsent  = iota // the rest counts the events that lack the field
	tagNumber         // the number follows
	tagBoolean        // the rest is 0 or 1
	tagText           // the text follows
	tagList           // likewise, as JSON
	tagObject
	tagDigits // a number, and then its digits as text
	tagSame   // as the last value
	tags
)

type column struct {
	wire.Writer
	// filled counts the events that it has a value or an absence for.
	filled int
	// last is the bytes of its last value.
	last []byte
}

// An EventWriter packs some events of one type, which must be given in order of time.
type EventWriter struct {
	count    int
	last     int64
	times    wire.Writer
	sessions []sessionRun
	names    list[string]
	columns  []column
	out      wire.Writer
}

type sessionRun struct {
	session uint32
	events  int
}

// Reset starts again, with events from a day on.
func (w *EventWriter) Reset(day int64) {
	w.count, w.last, w.times.Data, w.sessions, w.columns = 0, day*metric.Day, w.times.Data[:0], w.sessions[:0], w.columns[:0]
	w.names.reset()
}

// Add starts an event.
func (w *EventWriter) Add(time int64, session uint32) {
	w.times.Count(int(time - w.last))
	w.count, w.last = w.count+1, time
	if n := len(w.sessions); n == 0 || w.sessions[n-1].session != session {
		w.sessions = append(w.sessions, sessionRun{session: session})
	}
	w.sessions[len(w.sessions)-1].events++
}

// Set gives the latest event a field, unless it has one of that name. The name must last until Reset.
func (w *EventWriter) Set(name string, f metric.Field) {
	if f.Kind == metric.Absent {
		return
	}
	place := w.names.place(name)
	if place == len(w.columns) {
		w.columns = slices.Grow(w.columns, 1)[:place+1]
		w.columns[place] = column{Writer: wire.Writer{Data: w.columns[place].Data[:0]}}
	}
	c := &w.columns[place]
	if c.filled == w.count {
		return
	}
	if lacking := w.count - 1 - c.filled; lacking > 0 {
		c.Count(lacking*tags + tagAbsent)
	}
	c.filled = w.count
	start := len(c.Data)
	switch {
	case f.Kind == metric.Numeric && f.Text == "":
		c.Count(tagNumber)
		c.Number(f.Number)
	case f.Kind == metric.Numeric:
		c.Count(tagDigits)
		c.Uint64(math.Float64bits(f.Number))
		c.Text(f.Text)
	case f.Kind == metric.Boolean:
		c.Count(int(f.Number)*tags + tagBoolean)
	case f.Kind == metric.Object:
		c.Count(tagObject)
	case f.Kind == metric.List:
		c.Count(tagList)
		c.Text(f.Text)
	default:
		c.Count(tagText)
		c.Text(f.Text)
	}
	if bytes.Equal(c.Data[start:], c.last) {
		c.Data = append(c.Data[:start], tagSame)
	} else {
		c.last = c.Data[start:]
	}
}

// Parts returns the events' times and sessions, and apart from those their fields. Both last until the writer is next used.
func (w *EventWriter) Parts() (outline, fields []byte) {
	w.out.Data = w.out.Data[:0]
	w.out.Count(w.count)
	w.out.Data = append(w.out.Data, w.times.Data...)
	for _, run := range w.sessions {
		w.out.Count(run.events - 1)
		w.out.Uint32(run.session)
	}
	end := len(w.out.Data)
	for i, name := range w.names.items {
		w.out.Text(name)
		w.out.Bytes(w.columns[i].Data)
	}
	return w.out.Data[:end], w.out.Data[end:]
}

// ReadEvents appends what an EventWriter packed from a day on to the history's events of a type, with some fields or, for nil, with all.
// The packed fields may be left empty.
func (u *Reader) ReadEvents(eventType string, day int64, outline, packedFields string, fields []string) error {
	events := u.EventsOf(eventType)
	r, first := wire.NewReader(outline), len(events.Times)
	end := first + r.Len()
	events.Times, events.Sessions = slices.Grow(events.Times, end-first)[:end], slices.Grow(events.Sessions, end-first)[:end]
	r.RunningSums(events.Times[first:], day*metric.Day)
	for left := events.Sessions[first:]; len(left) > 0; {
		n, session := r.Count(len(left)-1)+1, r.Uint32()
		for i := range left[:n] {
			left[i] = session
		}
		left = left[n:]
	}
	if err := r.Close(); err != nil {
		return err
	}
	r = wire.NewReader(packedFields)
	for missing := len(fields); r.Rest() != ""; {
		if missing == 0 && fields != nil && !u.ListsUnread {
			return nil
		}
		name, values := r.Text(), r.Text()
		if at := slices.Index(fields, name); at >= 0 {
			name = fields[at] // which outlasts the data
			missing--
		} else if fields != nil {
			if u.ListsUnread {
				events.NoteUnread(name)
			}
			continue
		} else {
			name = strings.Clone(name)
		}
		column, err := readColumn(events.Fields[name], first, end, values)
		if err != nil {
			return err
		}
		events.Fields[name] = column
	}
	return r.Close()
}

// readColumn appends the values of the events from first to before end. Those after its last value are left off.
func readColumn(column []metric.Field, first, end int, values string) ([]metric.Field, error) {
	for len(column) < first {
		column = append(column, metric.Field{})
	}
	r := wire.NewReader(values)
	for f := (metric.Field{}); r.Rest() != "" && len(column) < end; {
		switch tag := uint(r.Count((end - len(column) + 1) * tags)); tag % tags {
		case tagSame:
		case tagAbsent:
			column = append(column, make([]metric.Field, tag/tags)...)
			continue
		case tagNumber:
			f = metric.Field{Kind: metric.Numeric, Number: r.Number()}
		case tagDigits:
			f = metric.Field{Kind: metric.Numeric, Number: math.Float64frombits(r.Uint64()), Text: r.Text()}
		case tagBoolean:
			f = metric.Field{Kind: metric.Boolean, Number: float64(tag / tags)}
		case tagObject:
			f = metric.Field{Kind: metric.Object}
		case tagList:
			f = metric.Field{Kind: metric.List, Text: r.Text()}
		default:
			f = metric.Field{Kind: metric.Text, Text: r.Text()}
		}
		column = append(column, f)
	}
	return column, r.Close()
}

// AddSealed calls read, which appends sealed events in any order, and then puts them among the others. It leaves out those from
// some time on, and those of an instant that the others have. One that names no session is put in the stretch around it.
func (u *Reader) AddSealed(before int64, read func() error) error {
	others := map[string]int{}
	for name, events := range u.Events {
		others[name] = len(events.Times)
	}
	if err := read(); err != nil {
		return err
	}
	for name, events := range u.Events {
		var order []int
		for i, time := range events.Times {
			if _, had := slices.BinarySearch(events.Times[:others[name]], time); i < others[name] || time < before && !had {
				order = append(order, i)
			}
			around := func(s metric.Stretch) bool { return s.Session != 0 && s.Since <= time && time <= s.Time }
			if i >= others[name] && events.Sessions[i] == 0 {
				if at := slices.IndexFunc(u.Stretches, around); at >= 0 {
					events.Sessions[i] = u.Stretches[at].Session
				}
			}
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(events.Times[a], events.Times[b]) })
		events.Times, events.Sessions = inOrder(events.Times, order), inOrder(events.Sessions, order)
		for name, column := range events.Fields {
			events.Fields[name] = inOrder(column, order)
		}
	}
	return nil
}

func inOrder[T any](items []T, order []int) []T {
	arranged := make([]T, len(order))
	for i, from := range order {
		if from < len(items) {
			arranged[i] = items[from]
		}
	}
	return arranged
}
