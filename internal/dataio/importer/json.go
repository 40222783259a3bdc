package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/jsonrecord"
	"github.com/questlog/questlog/internal/dataio/table"
)

// jsonEvents turns JSON records into events.
type jsonEvents struct {
	opts    Options
	mapping *mapping
	out     *numberer

	times table.Times
	// undated holds every record from the first date such as 01/02/2027 on, as a later one may settle it.
	undated backlog
	// joined has the guests and accounts that an alias has been sent for.
	joined map[digest]bool
}

func newJSONEvents(opts Options, out *numberer) *jsonEvents {
	return &jsonEvents{
		opts: opts, mapping: newMapping(opts), out: out,
		times: table.Times{Style: opts.Dates, Zone: opts.Zone}, joined: map[digest]bool{},
	}
}

func importJSON(in *input, opts Options, out *numberer) error {
	text, err := table.Text(in.pass(sending), opts.Encoding)
	if err != nil {
		return err
	}
	j := newJSONEvents(opts, out)
	return j.finish(jsonrecord.Each(text, j.read))
}

// finish sends what was read before err, and returns the first error.
func (j *jsonEvents) finish(err error) error {
	heldErr := j.undated.drain(func(line int, text []byte) error { return j.convert(line, text, false) })
	j.out.note(j.mapping.notes()...)
	return cmp.Or(err, heldErr)
}

func (j *jsonEvents) read(r jsonrecord.Record) error {
	if r.Fault != nil {
		return j.rejectBroken(r.Line, r.Text, r.Fault)
	}
	asItIs := !j.opts.reshapes() && j.opts.Zone == nil && j.opts.Dates != table.Serial
	if kind := gjson.GetBytes(r.Text, "type").Str; asItIs && knownType(kind) == kind && !j.undated.holding() && !j.out.holding() {
		if fault, err := j.out.offer(r.Line, r.Text); fault == nil {
			return err
		}
	}
	if !utf8.Valid(r.Text) {
		return j.rejectBroken(r.Line, r.Text, table.ErrNotUTF8)
	}
	if r.Text[0] != '{' || !json.Valid(r.Text) {
		_, fault := events.Decode(r.Text, time.Time{})
		if fault == nil {
			fault = errors.New("the event is not valid JSON")
		}
		return j.rejectBroken(r.Line, r.Text, fault)
	}
	return j.convert(r.Line, r.Text, true)
}

func (j *jsonEvents) rejectBroken(line int, text []byte, fault error) error {
	if len(j.opts.Ignore)+len(j.mapping.Ignore) > 0 { // there is no telling where in a broken record its fields are
		text = []byte(unreadable(""))
	}
	return j.out.reject(line, text, fault)
}

// convert sends the event that a valid JSON object stands for.
func (j *jsonEvents) convert(line int, text []byte, mayWait bool) error {
	r, fault := j.mapping.parse(string(text))
	if fault != nil {
		return j.rejectBroken(line, text, fault)
	}
	fields := j.mapping.apply(r)
	respelled, fault := j.readTimes(fields)
	if mayWait && (j.undated.holding() || isAmbiguousDate(fault)) {
		return j.undated.add(line, text)
	}
	if j.mapping.skips(r) {
		return nil
	}
	given := gjson.Parse(fields["type"]).Str
	if name := j.mapping.typeName(given, fields.has(events.ReceivedAtField)); name != given {
		fields["type"], respelled = jsonString(name), true
	}
	if !respelled && !j.opts.reshapes() && hasID(fields) {
		return j.out.send(line, text)
	}
	if fault == nil {
		if err := j.joinGuest(line, r, fields); err != nil {
			return err
		}
	}
	return j.out.sendFields(line, fields, fault, jsonContent)
}

// readTimes rewrites the times that an event could not hold as they are.
func (j *jsonEvents) readTimes(fields object) (respelled bool, fault error) {
	for _, field := range []string{"time", "sent_at", events.ReceivedAtField} {
		value := gjson.Parse(fields[field])
		if value.Type != gjson.String && value.Type != gjson.Number {
			continue
		}
		text := strings.TrimSpace(value.Str)
		if value.Type == gjson.Number {
			text = value.Raw
		}
		_, err := events.ParseTime(text)
		isCount := len(text) < len(time.DateOnly) || text[4] != '-'
		asItIs := (isCount && j.opts.Dates != table.Serial) || (!isCount && j.opts.Zone == nil)
		if err == nil && asItIs && (value.Type == gjson.Number || text == value.Str) {
			continue
		}
		j.times.Observe(text)
		at, err := j.times.Parse(text)
		switch {
		case err == nil:
			fields[field], respelled = jsonTime(at), true
		case field == "time":
			fields[field], respelled, fault = unreadable(text), true, fmt.Errorf(`"time": %w`, err)
		}
	}
	return respelled, fault
}

// joinGuest sends an alias the first time that an account is seen with a guest's id.
func (j *jsonEvents) joinGuest(line int, r *record, fields object) error {
	if j.mapping.Guest == "" {
		return nil
	}
	guest, _ := r.find(j.mapping.Guest)
	player := gjson.Parse(fields["player"]).String()
	pair := digestOf([]byte(guest.String() + "\x00" + player))
	if isEmpty(guest) || guest.String() == player || j.joined[pair] {
		return nil
	}
	alias := object{
		"id": jsonString(fmt.Sprintf("alias-%x", pair[:10])), "type": `"alias"`,
		"time": fields["time"], "player": fields["player"], "previous": jsonString(guest.String()),
	}.encode()
	if _, fault := events.Decode(alias, time.Time{}); fault != nil {
		return nil //nolint:nilerr // the event's own faults are reported, and a placeholder joins nobody
	}
	j.joined[pair] = true
	return j.out.send(line, alias)
}

// jsonContent is what [eventTable.content] is for a row, and must never change either.
func jsonContent(fields object) digest {
	values := make(object, len(fields))
	for field, raw := range fields {
		value := gjson.Parse(raw)
		kind := fieldKinds[field]
		switch {
		case isEmpty(value):
		case kind == eventType:
			values[field] = strings.ToLower(jsonString(value.String()))
		case (kind == floatProne || kind == identifier) && value.Type == gjson.Number:
			values[field] = jsonString(value.Raw)
		default:
			values[field] = canonicalJSON(value, events.MaxDepth)
		}
		if kind == instant {
			if at, err := events.ParseTime(value.String()); err == nil {
				values[field] = jsonTime(at)
			}
		}
	}
	return contentDigest(values)
}

var plainNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)

// importFormatTable reads a tool's export that was saved as a table: each row is a record.
func importFormatTable(in *input, opts Options, out *numberer) error {
	if len(opts.Format.Columns) == 0 {
		return errors.New("an export of this format is JSON, and this file is not")
	}
	find := table.Options{Columns: opts.Format.Columns, Sheet: opts.Sheet, Encoding: opts.Encoding}
	var header *table.Reader
	begin := func(r *table.Reader) error { header = r; return nil }
	j := newJSONEvents(opts, out)
	notes, err := in.eachRow(sending, find, begin, func(row table.Row, fault error) error {
		if fault == nil && row.Short {
			fault = header.CellError(row, -1, table.ErrShortRow)
		}
		cells := object{}
		for i := 0; fault == nil && i < len(header.Columns); i++ {
			value, err := exportedCell(header.Columns[i], row.Cells[i])
			if err != nil {
				fault = header.CellError(row, i, err)
			}
			if value != "" {
				cells[header.Headings[i]] = value
			}
		}
		if fault != nil {
			return j.rejectBroken(row.Number, brokenRow(header, row, -1, nil), fault)
		}
		return j.read(jsonrecord.Record{Line: row.Number, Text: cells.encode()})
	})
	out.note(notes...)
	return j.finish(err)
}

// exportedCell returns as JSON a cell that a program wrote, or "" if it holds no value.
func exportedCell(column, cell string) (string, error) {
	if cell == "" || strings.EqualFold(cell, "null") || cell == `\N` {
		return "", nil
	}
	if inner, ok := readJSON(cell); ok {
		return inner, nil
	}
	switch {
	case strings.HasSuffix(column, "_id") || column == "userid":
		return quoted(readKey(cell))
	case plainNumber.MatchString(cell) && !isLabel(column):
		return cell, nil
	}
	return jsonString(cell), nil
}
