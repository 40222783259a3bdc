package facts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/internal/facts/packed"
	"github.com/questlog/questlog/metric"
)

// plainArrow ends a query whose result is large, and not worth compressing on its way.
const plainArrow = " SETTINGS output_format_arrow_compression_method = 'none'"

// inSmallBlocks follows plainArrow in a query that runs beside others. It keeps the rows in the processor's cache on their way.
const inSmallBlocks = ", max_threads = 1, max_block_size = 4096, optimize_move_to_prewhere = 0, compile_expressions = 0, short_circuit_function_evaluation = 'disable'"

// A Selection is the part of some people's histories that is to be read.
type Selection struct {
	// Span must hold every window that will be measured. Whole weeks are read.
	metric.Span
	Needs metric.Needs
	// Windows returns those of the nth person. The blocks that they cut are read with their Details, and if it is nil all are.
	Windows func(n int) []metric.Window
	Depth   Depth
	// Began, unless 0, is a time before which none of the people has an event. It spares a search for what is needed FromFirst.
	Began int64
}

// Depth says how much of each history is read. Most of a reading's cost is in the bytes that it fetches.
type Depth uint8

// Each Depth leaves out what those before it do.
const (
	Everything Depth = iota
	// NamedFields leaves the Unread of Events empty.
	NamedFields
	// NoTallies leaves the Blocks empty, but for their times and sessions, and in no set order.
	NoTallies
	// NoPlay may leave out the Blocks and the Stretches.
	NoPlay
)

// ReadHistories passes visit the history of each of one run of people, in no set order.
// A history and its text are valid only during the call.
func (s *State) ReadHistories(ctx context.Context, run Run, selection Selection, visit func(n int, h *metric.History)) error {
	r := &reading{State: s, Selection: selection, Run: run, types: append([]string{""}, slices.Sorted(maps.Keys(selection.Needs))...)}
	defer func() {
		for _, f := range r.fetches {
			f.release()
		}
	}()
	r.unpacker.ListsUnread = selection.Depth == Everything
	if selection.From >= selection.Until {
		for n := range run.People {
			visit(n, new(metric.History))
		}
		return nil
	}
	waiting, err := r.readTotals(ctx, visit)
	if err == nil && len(waiting) > 0 {
		err = r.readDetails(ctx, waiting, visit)
	}
	if err != nil {
		return fmt.Errorf("read players' facts: %w", err)
	}
	if r.changed == nil {
		return nil
	}
	people := make([]string, len(r.changed))
	for i, n := range r.changed {
		people[i] = run.People[n]
	}
	return s.ReadHistories(ctx, run.Part(people), Selection{Span: r.Span, Needs: r.Needs, Depth: r.Depth}, func(i int, h *metric.History) { visit(r.changed[i], h) })
}

// reading is one call of ReadHistories.
type reading struct {
	*State
	Selection
	Run
	// types starts with the empty one, for tallies.
	types []string
	// fetches starts with that of everyone's totals.
	fetches []*fetched
	// room has the rows of the latest person, waiting those of each who is waiting for details, and sealed each person's sealed events.
	room    []storedWeek
	waiting map[int][]storedWeek
	sealed  [][]history.SealedRow
	// cutWeeks are those whose details are needed.
	cutWeeks map[int64]bool
	// changed has those whose rows were replaced between two queries, who are read afresh.
	changed []int

	person   packed.Person
	unpacker packed.Reader
}

// readTotals visits those whose windows cut no block, and returns the rest.
func (r *reading) readTotals(ctx context.Context, visit func(int, *metric.History)) (waiting []int, err error) {
	var fromFirst, withFields []string
	for name, need := range r.Needs {
		if need.FromFirst {
			fromFirst = append(fromFirst, name)
		}
		if need.Fields == nil || len(need.Fields) > 0 || r.Depth == Everything {
			withFields = append(withFields, name)
		}
	}
	var bodies []string
	details := "''"
	if r.Depth < NoTallies {
		if bodies = append(bodies, "totals"); r.Windows == nil {
			details = "details"
		}
	}
	if len(withFields) == len(r.Needs) && withFields != nil {
		bodies = append(bodies, "fields")
	} else if withFields != nil {
		bodies = append(bodies, "if(type IN {with_fields:Array(String)}, fields, '')")
	}
	body := cmp.Or(strings.Join(bodies, " || "), "''")
	where := `type IN {types:Array(String)} AND day <= {last:Int64} AND (day >= {first:Int64} OR type IN {from_first:Array(String)} AND day >= {began:Int64})`
	if r.Depth == NoPlay && r.SealedBefore == 0 { // a sealed event may take its session from a stretch
		where += " AND type != ''"
	}
	if r.visitors == nil {
		where = fmt.Sprintf("(%s OR type = '' AND day = %d)", where, personDay)
	}

	r.waiting, r.cutWeeks = map[int][]storedWeek{}, map[int64]bool{}
	_, err = r.fetch(ctx, r.People, "outline", body, details, where, clickhouse.Named("from_first", fromFirst), clickhouse.Named("with_fields", withFields),
		clickhouse.Named("began", packed.WeekOf(cmp.Or(r.Began, metric.Beginning))),
		clickhouse.Named("first", packed.WeekOf(r.From)), clickhouse.Named("last", packed.DayOf(r.Until-1)))
	if err != nil {
		return nil, err
	}
	if err := r.fetchSealed(ctx, fromFirst); err != nil {
		return nil, err
	}
	for n := range r.People {
		rows, current, err := r.rowsOf(n)
		if err != nil {
			return nil, err
		}
		if !current {
			r.changed = append(r.changed, n)
			continue
		}
		switch whole, err := r.unpack(n, rows); {
		case err != nil:
			return nil, err
		case whole:
			visit(n, &r.unpacker.History)
		default:
			waiting, r.waiting[n] = append(waiting, n), slices.Clone(rows)
		}
	}
	return waiting, nil
}

// readDetails visits those who were waiting for them.
func (r *reading) readDetails(ctx context.Context, waiting []int, visit func(int, *metric.History)) error {
	people := make([]string, len(waiting))
	for i, n := range waiting {
		people[i] = r.People[n]
	}
	found, err := r.fetch(ctx, people, "''", "''", "details", "type = '' AND day IN {days:Array(Int64)}", clickhouse.Named("days", slices.Sorted(maps.Keys(r.cutWeeks))))
	if err != nil {
		return err
	}
	for i, n := range waiting {
		for _, row := range found.appendOf(r.room[:0], i) {
			if at, known := slices.BinarySearchFunc(r.waiting[n], row, compareWeeks); known {
				r.waiting[n][at].details, r.waiting[n][at].detailed = row.details, true
			}
		}
	}
	if err := r.foldDetails(ctx, waiting); err != nil {
		return err
	}
	for _, n := range waiting {
		switch whole, err := r.unpack(n, r.waiting[n]); {
		case err != nil:
			return err
		case whole:
			visit(n, &r.unpacker.History)
		default:
			r.changed = append(r.changed, n)
		}
	}
	return nil
}

// rowsOf returns a person's rows in order, without the old ones, until it is next called. The first is their packed.Person, which
// it reads into r.person. They are not current if the person has changed since they were found to be a Visitor.
func (r *reading) rowsOf(n int) (rows []storedWeek, current bool, err error) {
	if rows = r.room[:0]; r.visitors != nil {
		rows = append(rows, storedWeek{day: personDay, version: r.visitors[n].version, outline: r.visitors[n].row})
	}
	rows = r.fetches[0].appendOf(rows, n)
	r.room = rows
	if r.visitors != nil && slices.ContainsFunc(rows, func(row storedWeek) bool { return row.version > r.visitors[n].version }) {
		return nil, false, nil
	}
	slices.SortFunc(rows, compareWeeks)
	if len(rows) == 0 || rows[0].day != personDay {
		return nil, true, nil
	}
	if err := r.person.Read(r.People[n], rows[0].version, rows[0].outline); err != nil {
		return nil, false, err
	}
	rows = slices.CompactFunc(rows, func(a, b storedWeek) bool { return a.kind == b.kind && a.day == b.day && a.page == b.page })
	return slices.DeleteFunc(rows, func(row storedWeek) bool { return row.day != personDay && !r.person.InUse(int(row.page), row.version) }), true, nil
}

// unpack makes a person's history from their rows, and reports whether it has all the details that their windows need.
func (r *reading) unpack(n int, rows []storedWeek) (whole bool, err error) {
	u, whole := &r.unpacker, true
	u.Reset()
	var windows []metric.Window
	if r.Windows != nil {
		windows = r.Windows(n)
	}
	wanted := func(b *metric.Block) bool {
		for i := range windows {
			if windows[i].Cuts(b) {
				return true
			}
		}
		return r.Windows == nil
	}
	rows = rows[min(1, len(rows)):]
	for ; len(rows) > 0 && rows[0].kind == 0 && err == nil; rows = rows[1:] {
		first, day := len(u.Blocks), int64(rows[0].day)
		if err = u.ReadTotals(day, rows[0].outline, rows[0].body); rows[0].details != "" {
			err = errors.Join(err, u.ReadDetails(u.Blocks[first:], rows[0].details, wanted))
			continue
		}
		for i := first; i < len(u.Blocks) && r.Depth < NoTallies; i++ {
			if b := &u.Blocks[i]; !b.Single && b.Since < b.Time && wanted(b) {
				whole, r.cutWeeks[day], rows[0].cut = false, true, true
			}
		}
	}
	if !whole || err != nil {
		return false, err
	}
	if r.Depth < NoTallies {
		u.SortBlocks()
	}
	for ; len(rows) > 0 && err == nil; rows = rows[1:] {
		name := r.types[rows[0].kind]
		err = u.ReadEvents(name, int64(rows[0].day), rows[0].outline, rows[0].body, r.Needs[name].Fields)
	}
	if err == nil {
		err = r.unpackSealed(n)
	}
	return true, err
}
