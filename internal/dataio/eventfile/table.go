package eventfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/internal/dataio/mapping"
	"github.com/questlog/questlog/internal/dataio/rawjson"
	"github.com/questlog/questlog/internal/dataio/source"
	"github.com/questlog/questlog/internal/dataio/table"
)

// eventTable turns the rows of a table into events.
type eventTable struct {
	*Reader
	header  *table.Reader
	columns []*column
	numbers *table.Numbers
	// player and kind fill those fields. They are nil for one that is set by an option.
	player, kind *column
	types        eventTypes

	// withheld are the columns that are ignored, whole or in part, and paths are those parts.
	withheld map[int]bool
	paths    []string
	pruner   *mapping.Pruner

	rows     int
	rounding table.Rounding

	short, firstShort int  // how many rows lack their last cells, and the first of them
	dottedQuests      bool // a board has a quest such as 1.0
}

// readTable passes over the file to learn how it writes numbers and dates, and again to send.
func (r *Reader) readTable(file *source.File, out *numberer) error {
	t := &eventTable{Reader: r}
	find := table.Options{Columns: r.opts.headings(), Paths: true, Sheet: r.opts.Sheet, Encoding: r.opts.Encoding, Unused: r.opts.Ignore}
	if len(find.Columns) == 0 {
		return errors.New("one of type, time and player must come from a column, not from --set")
	}
	notes, err := file.EachRow(source.Checking, find, t.begin, t.survey)
	if err != nil {
		return err
	}
	out.Note(notes...)
	if err := t.settle(out); err != nil {
		return err
	}
	_, err = file.EachRow(source.Sending, find, nil, func(row table.Row, fault error) error { return t.send(out, row, fault) })
	for _, c := range t.columns {
		out.Note(c.mixedNotes(t.header.Columns[c.index])...)
	}
	return err
}

// headings are those that a table of events must have.
func (o Options) headings() []string {
	var headings []string
	for _, field := range mapping.Required {
		if o.Map[field] == "" && o.Set[field] == "" {
			headings = append(headings, field)
		}
	}
	return append(headings, slices.Sorted(maps.Values(o.Map))...)
}

// begin decides which field each column fills.
func (t *eventTable) begin(r *table.Reader) error {
	t.header, t.numbers = r, r.Numbers(t.opts.Decimal)
	taken, paths := r.Named(t.opts.Ignore)
	if err := t.withhold(taken, paths); err != nil {
		return err
	}
	add := func(field string, i int, path string) {
		c := newColumn(field, i, t.opts)
		c.path, c.pruned = path, path == "" && t.pruner.LeadsInto(r.Columns[i])
		t.columns, taken[i] = append(t.columns, c), taken[i] || path == ""
		switch field {
		case "player":
			t.player = c
		case "type":
			t.kind = c
		}
	}
	for _, field := range slices.Sorted(maps.Keys(t.opts.Map)) {
		i, path := r.Locate(t.opts.Map[field])
		add(field, i, path)
	}
	for _, field := range mapping.KnownFields() {
		if i := r.Index(field); i >= 0 && !taken[i] && t.opts.Map[field] == "" && (field[0] != '_' || r.Columns[i] == field) {
			add(field, i, "")
		}
	}
	for i, name := range r.Columns {
		if name == "" || taken[i] {
			continue
		}
		name = mapping.FieldName(r.Headings[i])
		if t.opts.Map[name] != "" { // another column has taken its name
			name = "original_" + name
		}
		add(name, i, "")
	}
	return nil
}

// withhold notes the columns to leave out, and the paths to leave out of others.
func (t *eventTable) withhold(columns map[int]bool, paths []string) error {
	t.withheld = maps.Clone(columns)
	for _, heading := range paths {
		i, path := t.header.Locate(heading)
		if i < 0 {
			return fmt.Errorf("--ignore names %q, and the columns are %s", heading, table.List(t.header.Columns, ", "))
		}
		if t.withheld[i] = true; !columns[i] {
			t.paths = append(t.paths, t.header.Columns[i]+"."+path)
		}
	}
	t.pruner = mapping.NewPruner(t.paths)
	return nil
}

func (t *eventTable) allMatched() bool {
	return !slices.ContainsFunc(t.paths, func(path string) bool { return !t.pruner.Matched(path) })
}

func (t *eventTable) survey(row table.Row, fault error) error {
	if fault != nil {
		return nil //nolint:nilerr // send reports it
	}
	t.rows++
	if row.Short && !row.Unended {
		t.short, t.firstShort = t.short+1, cmp.Or(t.firstShort, row.Number)
	}
	if t.player != nil && t.player.path == "" {
		t.rounding.Observe(row, t.player.index)
	}
	var kind int
	if t.kind != nil {
		kind = t.types.count(t.kind.cell(row))
	}
	for _, c := range t.columns {
		c.observe(t, row, kind)
	}
	return nil
}

// settle draws the conclusions of the survey, and refuses a file that cannot be read as the options say.
func (t *eventTable) settle(out Sink) error {
	if t.player != nil {
		if err := t.rounding.Err(t.header, t.player.index); err != nil {
			return err
		}
	}
	for _, path := range t.paths {
		if !t.pruner.Matched(path) && t.rows > 0 {
			return fmt.Errorf("--ignore names %q, and no cell holds that", path)
		}
	}
	for _, c := range t.columns {
		if c.path != "" && !c.found && t.rows > 0 {
			return fmt.Errorf("--map names %q, and no cell holds that", t.header.Columns[c.index]+"."+c.path)
		}
		if err := c.settle(t); err != nil {
			return err
		}
		out.Note(c.names.Notes(t.header.Columns[c.index])...)
	}
	out.Note(t.types.settle()...)
	if t.short > 1 {
		out.Note(fmt.Sprintf("%d rows have fewer cells than the header, first row %d: their last cells are taken to be empty", t.short, t.firstShort))
	}
	return nil
}

func (t *eventTable) send(out *numberer, row table.Row, fault error) error {
	// Some writers leave off the empty cells at the end of every row, but a lone short row, or one with no line end, is more likely damaged.
	if fault == nil && row.Short && (row.Unended || t.short == 1) {
		fault = t.header.CellError(row, -1, table.ErrShortRow)
	}
	if fault != nil {
		var player string
		if t.player != nil && t.player.index < len(row.Cells) && len(row.Cells) > 1 {
			player = t.player.cell(row)
		}
		return out.Reject(row.Number, brokenRow(t.header, row, player, t.withheld), fault)
	}
	fields, fault := t.fields(row)
	of := identify(fields, func() rawjson.Object { return t.values(fields) })
	fault = cmp.Or(fault, t.refine(row, fields))
	if nestContext(fields); fault == nil {
		if err := t.added.fromRow(fields); err != nil {
			return err
		}
	}
	return out.sendFields(row.Number, fields, of, fault)
}

// fields returns a row's fields, and the fault of the first cell that cannot be read.
// Ids are made from them, so any new reading of a cell belongs in refine.
func (t *eventTable) fields(row table.Row) (fields rawjson.Object, fault error) {
	fields = make(rawjson.Object, len(t.columns))
	var groups map[string]rawjson.Object
	for _, c := range t.columns {
		value, err := c.read(t, row)
		if err != nil {
			if value = unreadable(c.cell(row)); c.pruned {
				value = unreadable("")
			}
			fault = cmp.Or(fault, t.header.CellError(row, c.index, err))
		}
		switch {
		case value == "":
		case c.group != "":
			if groups == nil {
				groups = make(map[string]rawjson.Object)
			}
			if groups[c.group] == nil {
				groups[c.group] = rawjson.Object{}
			}
			groups[c.group][c.field] = value
		default:
			fields[c.field] = value
		}
	}
	for group, members := range groups {
		fields.SetDefault(group, string(members.Encode()))
	}
	if fault == nil {
		t.liftExtra(fields)
	}
	t.mapping.SetDefaults(fields)
	return fields, fault
}

// liftExtra makes fields of the members of the object in the column extra.
func (t *eventTable) liftExtra(fields rawjson.Object) {
	extra := gjson.Parse(fields["extra"])
	if !extra.IsObject() {
		return
	}
	delete(fields, "extra")
	for key, value := range extra.ForEach {
		name := key.Str
		if mapped := strings.ToLower(name); t.opts.Map[mapped] != "" && !fields.Has(mapped) {
			name = "original_" + name
		}
		fields.SetDefault(name, value.Raw)
	}
}

// refine reads again the cells that were taken for text, and returns the fault of the first that cannot be read.
func (t *eventTable) refine(row table.Row, fields rawjson.Object) (fault error) {
	var kind int
	if t.kind != nil {
		kind = t.types.respell(t.kind.cell(row), fields)
	}
	for _, c := range t.columns {
		cell := row.Cells[c.index]
		mayChange := c.typed || c.kind == mapping.Measure || (c.inferred && rawjson.Opens(cell))
		if !mayChange || cell == "" || c.path != "" || c.group != "" {
			continue
		}
		asText := fields[c.field]
		if !strings.HasPrefix(asText, `"`) {
			continue
		}
		value, err := c.refine(t, row, kind, asText)
		if err != nil {
			value, fault = unreadable(cell), cmp.Or(fault, t.header.CellError(row, c.index, err))
		}
		if fields[c.field] = value; value == "" {
			delete(fields, c.field)
		}
	}
	if fault == nil {
		t.liftExtra(fields)
	}
	return fault
}

// values spells a row's fields in one way, however the file does and whatever the other rows hold.
func (t *eventTable) values(fields rawjson.Object) rawjson.Object {
	values := maps.Clone(fields)
	values["type"] = strings.ToLower(values["type"])
	for _, c := range t.columns {
		switch value := values[c.field]; {
		case c.group != "" || !strings.HasPrefix(value, `"`):
		case c.inferred && c.path == "":
			values[c.field] = c.canonical(t, gjson.Parse(value).Str)
		case c.kind == mapping.Identifier && c.names.Dotted:
			values[c.field] = rawjson.String(table.WithoutZeroFraction(gjson.Parse(value).Str))
		}
	}
	return values
}
