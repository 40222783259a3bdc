package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/internal/dataio/table"
)

// eventTable turns the rows of a table into events.
type eventTable struct {
	opts    Options
	header  *table.Reader
	columns []*eventColumn
	ignored map[int]bool
	numbers *table.Numbers

	player   int // its column, or -1
	rows     int
	rounding rounding

	short, firstShort int  // how many rows lack their last cells, and the first of them
	dottedQuests      bool // a board has a quest such as 1.0
}

// importEventTable passes over the file to learn how it writes numbers and
// dates, and again to send.
func importEventTable(in *input, opts Options, out *numberer) error {
	t := &eventTable{opts: opts, player: -1}
	find := table.Options{Columns: opts.eventColumns(), Sheet: opts.Sheet, Encoding: opts.Encoding, Unused: opts.Ignore}
	if len(find.Columns) == 0 {
		return errors.New("one of type, time and player must come from a column, not from --set")
	}
	notes, err := in.eachRow(checking, find, t.begin, t.survey)
	if err != nil {
		return err
	}
	out.note(notes...)
	if err := t.rounding.err(t.header, t.player); err != nil {
		return err
	}
	for _, c := range t.columns {
		if err := c.settle(t); err != nil {
			return err
		}
		out.note(c.names.notes(t.header.Columns[c.index])...)
	}
	if t.short > 1 {
		out.note(fmt.Sprintf("%d rows have fewer cells than the header, first row %d: their last cells are taken to be empty", t.short, t.firstShort))
	}
	_, err = in.eachRow(sending, find, nil, func(row table.Row, fault error) error {
		if fault = t.check(row, fault); fault != nil {
			return out.reject(row.Number, brokenRow(t.header, row, t.player, t.ignored), fault)
		}
		fields, fault := t.event(row)
		return out.sendFields(row.Number, fields, fault, t.content)
	})
	return err
}

// eventColumns are the headings that a table of events must have.
func (o Options) eventColumns() []string {
	var headings []string
	for _, field := range []string{"type", "time", "player"} {
		if o.Map[field] == "" && o.Set[field] == "" {
			headings = append(headings, field)
		}
	}
	return append(headings, slices.Sorted(maps.Values(o.Map))...)
}

// begin decides which field each column fills.
func (t *eventTable) begin(r *table.Reader) error {
	t.header, t.numbers = r, r.Numbers(t.opts.Decimal)
	var err error
	if t.ignored, err = ignoredColumns(r, t.opts.Ignore); err != nil {
		return err
	}
	taken := maps.Clone(t.ignored)
	add := func(field string, i int) {
		t.columns, taken[i] = append(t.columns, newEventColumn(field, i, t.opts)), true
		if field == "player" {
			t.player = i
		}
	}
	for _, field := range slices.Sorted(maps.Keys(t.opts.Map)) {
		add(field, r.Index(t.opts.Map[field]))
	}
	for _, field := range slices.Sorted(maps.Keys(fieldKinds)) {
		if i := r.Index(field); i >= 0 && !taken[i] && t.opts.Map[field] == "" && (field[0] != '_' || r.Columns[i] == field) {
			add(field, i)
		}
	}
	for i, name := range r.Columns {
		if name == "" || taken[i] {
			continue
		}
		name = FieldName(r.Headings[i])
		if t.opts.Map[name] != "" { // another column has taken its name
			name = "original_" + name
		}
		add(name, i)
	}
	return nil
}

func (t *eventTable) survey(row table.Row, fault error) error {
	if fault == nil {
		t.rows++
		if row.Short && !row.Unended {
			t.short, t.firstShort = t.short+1, cmp.Or(t.firstShort, row.Number)
		}
		if t.player >= 0 {
			t.rounding.observe(row, t.player)
		}
		for _, c := range t.columns {
			c.observe(t, row)
		}
	}
	return nil
}

// check returns a row's fault. Some writers leave off the empty cells at the end
// of every row, but a lone short row, or one with no line end, is more likely damaged.
func (t *eventTable) check(row table.Row, fault error) error {
	if fault == nil && row.Short && (row.Unended || t.short == 1) {
		return t.header.CellError(row, -1, table.ErrShortRow)
	}
	return fault
}

// event returns a row's fields, and the fault of the first cell that cannot be read.
func (t *eventTable) event(row table.Row) (fields object, fault error) {
	fields = make(object, len(t.columns))
	var groups map[string]object
	for _, c := range t.columns {
		value, err := c.read(t, row.Cells[c.index])
		if err != nil {
			if value = unreadable(row.Cells[c.index]); fault == nil {
				fault = t.header.CellError(row, c.index, err)
			}
		}
		switch {
		case value == "":
		case c.group != "":
			if groups == nil {
				groups = make(map[string]object)
			}
			if groups[c.group] == nil {
				groups[c.group] = object{}
			}
			groups[c.group][c.field] = value
		default:
			fields[c.field] = value
		}
	}
	for group, members := range groups {
		fields.setDefault(group, string(members.encode()))
	}
	if extra := gjson.Parse(fields["extra"]); extra.IsObject() && fault == nil {
		delete(fields, "extra")
		extra.ForEach(func(key, value gjson.Result) bool {
			fields.setDefault(key.Str, value.Raw)
			return true
		})
	}
	for field, value := range t.opts.Set {
		fields.setDefault(field, constant(field, value))
	}
	return fields, fault
}

// content identifies an event by its values, however the file spells them and
// whatever the other rows hold. Ids are made from it, so it must never change:
// an old file would then be counted twice.
func (t *eventTable) content(fields object) digest {
	values := maps.Clone(fields)
	values["type"] = strings.ToLower(values["type"])
	for _, c := range t.columns {
		switch value := values[c.field]; {
		case c.group != "" || !strings.HasPrefix(value, `"`):
		case c.inferred:
			values[c.field] = c.canonical(t, gjson.Parse(value).Str)
		case c.kind == identifier && c.names.dotted:
			values[c.field] = jsonString(withoutZeroFraction(gjson.Parse(value).Str))
		}
	}
	return contentDigest(values)
}
