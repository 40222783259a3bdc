package eventfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/jsonrecord"
	"github.com/questlog/questlog/internal/dataio/mapping"
	"github.com/questlog/questlog/internal/dataio/rawjson"
	"github.com/questlog/questlog/internal/dataio/table"
)

// records turns one file's JSON objects into events.
type records struct {
	*Reader
	out *numberer

	times table.Times
	// undated holds every record from the first on whose time only the rest of the file can settle, such as 01/02/2027.
	undated backlog
	// count is of all records, and elapsed of those whose time may count from the start of play.
	count, elapsed int
}

func (r *Reader) newRecords(out *numberer) *records {
	r.mapped = true
	return &records{Reader: r, out: out, times: table.Times{Style: r.opts.Dates, Zone: r.opts.Zone}}
}

// finish sends what was read before err, and returns the first error.
func (j *records) finish(err error) error {
	return cmp.Or(err, j.undated.drain(func(line int, text []byte) error { return j.convert(line, text, lastTry) }))
}

func (j *records) read(r jsonrecord.Record) error {
	if r.Fault != nil {
		return j.rejectBroken(r.Line, r.Text, r.Fault)
	}
	asItIs := !j.opts.Reshapes() && j.opts.Zone == nil && j.opts.Dates != table.Serial
	if asItIs && !j.undated.holding() && !j.out.held.holding() && j.looksPlain(r.Text) {
		if fault, err := j.out.Offer(r.Line, r.Text); fault == nil {
			j.count++
			return err
		}
	}
	if !utf8.Valid(r.Text) {
		return j.rejectBroken(r.Line, r.Text, table.ErrNotUTF8)
	}
	text, valid := r.Text, gjson.ValidBytes(r.Text)
	if !valid {
		text, _ = io.ReadAll(jsonrecord.Strict(bytes.NewReader(text))) // reading memory cannot fail
		valid = gjson.ValidBytes(text)
	}
	if !valid || text[0] != '{' {
		_, fault := events.Decode(r.Text, time.Time{})
		return j.rejectBroken(r.Line, r.Text, cmp.Or(fault, errors.New("the event is not valid JSON")))
	}
	return j.convert(r.Line, text, firstTry)
}

// looksPlain reports a record whose type and time need nothing done to them, if it is an event at all.
// Only the first record's time is checked for counting from the start of play. If that is a date, later small times are unset clocks.
func (j *records) looksPlain(text []byte) bool {
	kind := gjson.GetBytes(text, "type").Str
	return mapping.KnownType(kind) == kind && (j.count > 0 || !mayBeElapsed(gjson.GetBytes(text, "time")))
}

// mayBeElapsed reports a number that, as Unix seconds, is before 1973. A clock that was never set gives one, and so does a stopwatch.
func mayBeElapsed(at gjson.Result) bool {
	if at.Type == gjson.String && (len(at.Str) < 5 || at.Str[4] != '-') && mapping.IsPlainNumber(at.Str) {
		at = gjson.Parse(at.Str)
	}
	return at.Type == gjson.Number && at.Num < 1e8
}

func (j *records) rejectBroken(line int, text []byte, fault error) error {
	if j.mapping.LeavesOut() { // there is no telling where in a broken record its fields are
		text = []byte(unreadable(""))
	}
	return j.out.Reject(line, text, fault)
}

// try says whether a record may still wait for the rest of its file.
type try int

const (
	firstTry try = iota
	lastTry
)

// convert sends the event that a valid JSON object stands for.
func (j *records) convert(line int, text []byte, try try) error {
	r, fault := j.mapping.Parse(string(text))
	if fault != nil {
		return j.rejectBroken(line, text, fault)
	}
	if try == firstTry {
		if j.mapping.Skips(r) {
			return nil
		}
		j.count++
	}
	fields := j.mapping.Fields(r)
	respelled, fault := j.readTimes(fields, try)
	elapsed := !j.opts.anyTime && !fields.Has("sent_at") && mayBeElapsed(gjson.Parse(fields["time"]))
	if try == firstTry && (j.undated.holding() || elapsed || isAmbiguousDate(fault)) {
		if elapsed {
			j.elapsed++
		}
		return j.undated.add(line, text)
	}
	if elapsed && j.elapsed*2 > j.count {
		fault = fmt.Errorf(`"time" is %s, which like most in the file is too small for a Unix time: --map time to a field that has the date, or pass --dates serial if it counts a spreadsheet's days`, fields["time"])
		fields["time"], respelled = unreadable(fields.Text("time")), true
	}
	given := gjson.Parse(fields["type"]).Str
	if name := j.mapping.TypeName(given, fields.Has(events.ReceivedAtField)); name != given {
		fields["type"], respelled = rawjson.String(name), true
	}
	if !respelled && !j.opts.Reshapes() && hasID(fields) {
		return j.out.send(line, text)
	}
	of := identify(fields, func() rawjson.Object { return recordValues(fields) })
	j.mapping.Refine(r, fields)
	nestContext(fields)
	if fault = cmp.Or(fault, j.mapping.Lacks(fields), roundedPlayer(fields)); fault == nil {
		if err := j.added.fromRecord(j.mapping, r, fields); err != nil {
			return err
		}
	}
	return j.out.sendFields(line, fields, of, fault)
}

// roundedPlayer refuses an id such as 7.656119796028793e+16, which many players may share.
func roundedPlayer(fields rawjson.Object) error {
	if id := fields["player"]; id == "" || id[0] < '0' || id[0] > '9' || !strings.ContainsAny(id, "eE") {
		return nil
	}
	fault := &events.InvalidError{Field: "player", Cause: "is " + fields["player"] + ", a long id that was rounded: export it again as text"}
	fields["player"] = unreadable(fields["player"])
	return fault
}

// readTimes rewrites the times that an event could not hold as they are.
func (j *records) readTimes(fields rawjson.Object, try try) (respelled bool, fault error) {
	for _, field := range []string{"time", "sent_at", events.ReceivedAtField} {
		value := gjson.Parse(fields[field])
		if value.Type != gjson.String && value.Type != gjson.Number {
			continue
		}
		text := strings.TrimSpace(rawjson.Text(value))
		_, err := events.ParseTime(text)
		isCount := len(text) < len(time.DateOnly) || text[4] != '-'
		asItIs := (isCount && j.opts.Dates != table.Serial) || (!isCount && j.opts.Zone == nil)
		if err == nil && asItIs && (value.Type == gjson.Number || text == value.Str) {
			continue
		}
		j.times.Observe(text)
		times := j.times
		if try == firstTry && field == "time" { // later records may contradict the earlier ones
			times = table.Times{Style: times.Style, Zone: times.Zone}
		}
		at, err := times.Parse(text)
		switch {
		case err == nil:
			fields[field], respelled = rawjson.Time(at), true
		case field == "time":
			fields[field], respelled, fault = unreadable(text), true, fmt.Errorf(`"time": %w`, err)
		}
	}
	return respelled, fault
}
