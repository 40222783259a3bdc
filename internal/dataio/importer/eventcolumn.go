package importer

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/table"
)

// kind says how a column's cells are read.
type kind int

const (
	anyText    kind = iota // text, or JSON if it is a list or an object
	identifier             // a name that people chose
	label                  // a name, kept as written
	eventType
	floatProne // an id that tools take for a number
	freeText
	instant
	number
	boolean
	measure // a number or a boolean; text is left for validation to judge
	list
)

// fieldKinds has the fields of the event contract. Other columns get their kind from their cells.
var fieldKinds = map[string]kind{
	"id": floatProne, "player": floatProne, "session": floatProne, "proposal": floatProne, "trace": floatProne,
	"type": eventType, "experiment": identifier, "variant": identifier, "director": identifier, "quest": identifier,
	"story": identifier, "version": label, "verb": identifier, "at": identifier, "question": identifier, "name": identifier,
	"text": freeText, "time": instant, "sent_at": instant, events.ReceivedAtField: instant,
	"step": number, "propensity": number, "value": measure,
	"quests": list, "args": list, "active": list,
}

// eventColumn is one column of a table of events.
type eventColumn struct {
	index        int
	group, field string
	kind         kind
	inferred     bool

	tally
	names names
	times table.Times
	// Dates that were ambiguous when they were met, and the first of them.
	doubts     int
	firstDoubt table.Row
}

func newEventColumn(field string, index int, opts Options) *eventColumn {
	c := &eventColumn{index: index, field: field, times: table.Times{Style: opts.Dates, Zone: opts.Zone}}
	kind, known := fieldKinds[field]
	if m := groupedField.FindStringSubmatch(field); m != nil {
		c.group, c.field, kind, known = m[1], m[2], measure, true
	}
	c.kind, c.inferred = kind, !known
	return c
}

func (c *eventColumn) observe(t *eventTable, row table.Row) {
	switch cell := row.Cells[c.index]; {
	case cell == "":
	case c.kind == identifier:
		c.names.observe(cell)
	case c.kind == list && c.field == "quests":
		t.dottedQuests = t.dottedQuests || (strings.Contains(cell, ".") && dottedOffer.MatchString(cell))
	case c.kind == list:
		c.names.observe(cell)
	case c.kind == instant:
		c.times.Observe(cell)
		if _, err := c.times.Parse(cell); isAmbiguousDate(err) {
			if c.doubts++; c.doubts == 1 {
				c.firstDoubt = row
			}
		}
	case c.inferred:
		c.count(row, cell)
		c.times.Observe(cell)
		t.numbers.Observe(c.index, cell)
	case c.kind == number, c.kind == measure:
		t.numbers.Observe(c.index, cell)
	}
}

func isAmbiguousDate(err error) bool {
	_, ok := errors.AsType[*table.AmbiguousDateError](err)
	return ok
}

// settle fixes the column's kind once every cell has been observed. It refuses
// a file whose dates are mostly ambiguous, as one flag mends them all.
func (c *eventColumn) settle(t *eventTable) error {
	if c.doubts*2 > t.rows {
		if _, err := c.times.Parse(c.firstDoubt.Cells[c.index]); err != nil {
			return t.header.CellError(c.firstDoubt, c.index, err)
		}
	}
	if t.dottedQuests && (c.field == "quest" || c.field == "active") {
		c.names.dotted = true
	}
	if !c.inferred {
		return nil
	}
	switch {
	case c.texts+c.booleans+c.codes == 0 && !isLabel(c.field):
		c.kind = number
	case c.texts+c.numbers+c.doubtful == 0:
		c.kind = boolean
	default:
		t.numbers.Ignore(c.index)
	}
	return nil
}

// read returns a cell as JSON, or "" if it holds no value.
func (c *eventColumn) read(t *eventTable, cell string) (string, error) {
	if cell == "" {
		return "", nil
	}
	switch c.kind {
	case anyText, freeText:
		if strings.EqualFold(cell, "null") || cell == `\N` {
			return "", nil
		}
		if nested, ok := readJSON(cell); ok && c.kind == anyText {
			return nested, nil
		}
		return jsonString(cell), nil
	case identifier:
		return quoted(c.names.read(strings.ReplaceAll(cell, "\u00a0", " ")))
	case label:
		return quoted(table.ID(strings.ReplaceAll(cell, "\u00a0", " ")))
	case eventType:
		return quoted(table.ID(knownType(cell)))
	case floatProne:
		return quoted(readKey(cell))
	}
	if table.IsNull(cell) {
		return "", nil
	}
	switch c.kind {
	case instant:
		at, err := c.times.Parse(cell)
		return jsonTime(at), err
	case list:
		if !c.names.dotted { // a list of one number is a number to pandas
			cell = withoutZeroFraction(cell)
		}
		return readList(c.field, cell)
	case boolean, measure:
		if value, ok := table.Bool(cell); ok {
			return strconv.FormatBool(value), nil
		}
		if !table.IsNumber(cell) {
			return jsonString(cell), nil
		}
	}
	x, err := t.numbers.Parse(c.index, cell)
	return jsonNumber(x), err
}

// canonical returns the JSON that a text cell would have been in a column of its own kind.
func (c *eventColumn) canonical(t *eventTable, cell string) string {
	if value, ok := table.PlainBool(cell); ok {
		return strconv.FormatBool(value)
	}
	if !table.IsNumber(cell) {
		if cell == "" || cell[0] < '0' || cell[0] > '9' {
			return jsonString(cell)
		}
		if at, err := c.times.Parse(cell); err == nil {
			return jsonTime(at)
		}
	} else if x, err := t.numbers.Parse(c.index, cell); err == nil && !isCode(cell) {
		return jsonNumber(x)
	}
	return jsonString(cell)
}

func quoted(text string, err error) (string, error) {
	if text == "" {
		return "", err
	}
	return jsonString(text), err
}

func jsonTime(t time.Time) string {
	var buffer [40]byte
	return string(append(t.UTC().Truncate(time.Millisecond).AppendFormat(append(buffer[:0], '"'), time.RFC3339Nano), '"'))
}
