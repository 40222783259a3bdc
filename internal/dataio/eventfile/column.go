package eventfile

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/internal/dataio/mapping"
	"github.com/questlog/questlog/internal/dataio/rawjson"
	"github.com/questlog/questlog/internal/dataio/table"
)

// column fills one field of a table's events.
type column struct {
	index int
	// path, if set, leads into the JSON in each cell.
	path  string
	found bool
	// pruned is set if something is to be left out of the JSON in each cell.
	pruned bool

	group, field string
	kind         mapping.Kind
	// inferred is set for a field outside the event contract, which gets its kind from its cells.
	inferred bool

	table.Tally
	mixed
	names table.Names
	times table.Times
	// Dates that were ambiguous when they were met, and the first of them.
	doubts     int
	firstDoubt table.Row
}

func newColumn(field string, index int, opts Options) *column {
	c := &column{index: index, field: field, times: table.Times{Style: opts.Dates, Zone: opts.Zone}}
	kind, known := mapping.KindOf(field)
	if group, member, ok := mapping.Group(field); ok {
		c.group, c.field, kind, known = group, member, mapping.Measure, true
	}
	c.kind, c.inferred = kind, !known
	return c
}

// inner returns what lies at the column's path in a row.
func (c *column) inner(row table.Row) gjson.Result {
	object, ok := rawjson.InPythonText(row.Cells[c.index])
	if !ok {
		return gjson.Result{}
	}
	return mapping.Find(gjson.Parse(object), c.path)
}

// cell returns the column's text in a row.
func (c *column) cell(row table.Row) string {
	if c.path == "" {
		return row.Cells[c.index]
	}
	value := c.inner(row)
	if c.found = c.found || value.Exists(); value.Type == gjson.String || value.Type == gjson.Null {
		return value.Str
	}
	return value.Raw
}

// keepsJSON reports a column whose values come from JSON, which has types of its own.
func (c *column) keepsJSON() bool {
	return c.path != "" && (c.inferred || c.kind == mapping.Number || c.kind == mapping.Measure)
}

// dottedOffer finds an id such as 1.0 in a board, however the board is written.
var dottedOffer = regexp.MustCompile(`(^|\|) *\d+\.\d+:|["']id["']: *["']?\d+\.\d`)

func (c *column) observe(t *eventTable, row table.Row, kind int) {
	switch cell := c.cell(row); {
	case cell == "" || c.keepsJSON():
	case c.pruned && !t.allMatched():
		_, _ = c.read(t, row) // to learn which paths match; a fault is met again
		c.Texts++
	case c.kind == mapping.List && c.field == "quests":
		t.dottedQuests = t.dottedQuests || (strings.Contains(cell, ".") && dottedOffer.MatchString(cell))
	case c.kind == mapping.Identifier, c.kind == mapping.List:
		c.names.Observe(cell)
	case c.kind == mapping.Instant:
		c.times.Observe(cell)
		if _, err := c.times.Parse(cell); isAmbiguousDate(err) {
			if c.doubts++; c.doubts == 1 {
				c.firstDoubt = row
			}
		}
	case c.inferred && rawjson.Opens(cell):
		c.Texts++
		c.weigh(kind, table.Words, cell)
	case c.inferred:
		c.weigh(kind, c.Count(row, cell), cell)
		c.times.Observe(cell)
		t.numbers.Observe(c.index, cell)
	case c.kind == mapping.Number, c.kind == mapping.Measure:
		t.numbers.Observe(c.index, cell)
	}
}

func isAmbiguousDate(err error) bool {
	_, ok := errors.AsType[*table.AmbiguousDateError](err)
	return ok
}

// settle fixes the column's kind once every cell has been observed. It refuses
// a file whose dates are mostly ambiguous, as one flag mends them all.
func (c *column) settle(t *eventTable) error {
	if c.doubts*2 > t.rows {
		if _, err := c.times.Parse(c.cell(c.firstDoubt)); err != nil {
			return t.header.CellError(c.firstDoubt, c.index, err)
		}
	}
	if t.dottedQuests && (c.field == "quest" || c.field == "active") {
		c.names.Dotted = true
	}
	switch {
	case !c.inferred || c.path != "":
	case c.Texts+c.Booleans+c.Codes == 0 && !table.IsLabelColumn(c.field):
		c.kind = mapping.Number
	case c.Texts+c.Numbers+c.Doubtful == 0:
		c.kind = mapping.Boolean
	case !c.settleMixed():
		t.numbers.Ignore(c.index)
	}
	return nil
}

// read returns the column's value in a row as JSON, or "" if it has none.
func (c *column) read(t *eventTable, row table.Row) (string, error) {
	if c.keepsJSON() {
		value := c.inner(row)
		if rawjson.IsEmpty(value) {
			return "", nil
		}
		return t.pruner.Prune(t.header.Columns[c.index]+"."+c.path, value), nil
	}
	cell := c.cell(row)
	if c.pruned && rawjson.Opens(cell) {
		whole, ok := rawjson.InPythonText(cell)
		if !ok {
			return "", errors.New("the cell is not valid JSON, so what --ignore names cannot be left out of it")
		}
		return t.pruner.Prune(t.header.Columns[c.index], gjson.Parse(whole)), nil
	}
	if cell == "" {
		return "", nil
	}
	return c.readCell(t, cell)
}

func (c *column) readCell(t *eventTable, cell string) (string, error) {
	switch c.kind {
	case mapping.AnyText, mapping.FreeText:
		if isSQLNull(cell) {
			return "", nil
		}
		if nested, ok := rawjson.InText(cell); ok && c.kind == mapping.AnyText {
			return nested, nil
		}
		return rawjson.String(cell), nil
	case mapping.Identifier:
		return quoted(c.names.Read(strings.ReplaceAll(cell, "\u00a0", " ")))
	case mapping.Label:
		return quoted(table.ID(strings.ReplaceAll(cell, "\u00a0", " ")))
	case mapping.EventType:
		return quoted(table.ID(mapping.KnownType(cell)))
	case mapping.NumericID:
		return quoted(table.NumericID(cell))
	}
	if table.IsNull(cell) {
		return "", nil
	}
	switch c.kind {
	case mapping.Instant:
		at, err := c.times.Parse(cell)
		return rawjson.Time(at), err
	case mapping.List:
		if !c.names.Dotted { // a list of one number is a number to pandas
			cell = table.WithoutZeroFraction(cell)
		}
		return readList(c.field, cell)
	case mapping.Boolean, mapping.Measure:
		if value, ok := table.Bool(cell); ok {
			return strconv.FormatBool(value), nil
		}
		if !table.IsNumber(cell) {
			return rawjson.String(cell), nil
		}
	}
	x, err := t.numbers.Parse(c.index, cell)
	return rawjson.Number(x), err
}

// canonical returns the JSON that a text cell would have been in a column of its own kind.
func (c *column) canonical(t *eventTable, cell string) string {
	if value, ok := table.PlainBool(cell); ok {
		return strconv.FormatBool(value)
	}
	if !table.IsNumber(cell) {
		if cell == "" || cell[0] < '0' || cell[0] > '9' {
			return rawjson.String(cell)
		}
		if at, err := c.times.Parse(cell); err == nil {
			return rawjson.Time(at)
		}
	} else if x, err := t.numbers.Parse(c.index, cell); err == nil && !table.IsCode(cell) {
		return rawjson.Number(x)
	}
	return rawjson.String(cell)
}
