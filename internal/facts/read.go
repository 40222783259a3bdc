package facts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/internal/facts/packed"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/pipeline/rows"
	"github.com/questlog/questlog/pipeline/warehouse"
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
	r.room = rooms.Get().(*[]storedWeek)
	defer r.release()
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
	// rows has each person's, and sealed those of their sealed events.
	rows    [][]storedWeek
	sealed  [][]history.SealedRow
	records []arrow.Record
	room    *[]storedWeek
	// cutWeeks are those whose details are needed.
	cutWeeks map[int64]bool
	// changed has those whose rows were replaced between two queries, who are read afresh.
	changed []int

	person   packed.Person
	unpacker packed.Reader
}

// storedWeek is a row of week_facts.
type storedWeek struct {
	// kind is the place of its type.
	kind, day, page int32
	version         uint64
	// body is its totals or its fields.
	outline, body, details string
	// detailed is set if the details of tallies have been read, and cut if they are needed.
	detailed, cut bool
}

// rooms has memory for the rows of a reading.
var rooms = sync.Pool{New: func() any { return new([]storedWeek) }}

func (r *reading) release() {
	rooms.Put(r.room)
	for _, record := range r.records {
		record.Release()
	}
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

	r.rows, r.cutWeeks = make([][]storedWeek, len(r.People)), map[int64]bool{}
	usual := 5 + 3*len(r.Needs)
	*r.room = slices.Grow((*r.room)[:0], usual*len(r.People))
	for n := range r.rows {
		r.rows[n] = (*r.room)[usual*n : usual*n : usual*(n+1)]
		if r.visitors != nil {
			r.rows[n] = append(r.rows[n], storedWeek{day: personDay, version: r.visitors[n].version, outline: r.visitors[n].row})
		}
	}
	err = r.fetch(ctx, r.People, r.rows, "outline", body, details, where, clickhouse.Named("from_first", fromFirst), clickhouse.Named("with_fields", withFields),
		clickhouse.Named("began", packed.WeekOf(cmp.Or(r.Began, metric.Beginning))),
		clickhouse.Named("first", packed.WeekOf(r.From)), clickhouse.Named("last", packed.DayOf(r.Until-1)))
	if err != nil {
		return nil, err
	}
	for n := range r.rows {
		if r.visitors != nil && slices.ContainsFunc(r.rows[n], func(row storedWeek) bool { return row.version > r.visitors[n].version }) {
			r.rows[n], r.changed = nil, append(r.changed, n)
		} else if r.rows[n], err = r.inUse(n); err != nil {
			return nil, err
		}
	}
	if err := r.fetchSealed(ctx, fromFirst); err != nil {
		return nil, err
	}
	for n := range r.People {
		if _, changed := slices.BinarySearch(r.changed, n); changed {
			continue
		}
		whole, err := r.unpack(n)
		if err != nil {
			return nil, err
		}
		if whole {
			visit(n, &r.unpacker.History)
		} else {
			waiting = append(waiting, n)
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
	found := make([][]storedWeek, len(people))
	if err := r.fetch(ctx, people, found, "''", "''", "details", "type = '' AND day IN {days:Array(Int64)}", clickhouse.Named("days", slices.Sorted(maps.Keys(r.cutWeeks)))); err != nil {
		return err
	}
	for i, n := range waiting {
		for _, row := range found[i] {
			if at, known := slices.BinarySearchFunc(r.rows[n], row, compareWeeks); known {
				r.rows[n][at].details, r.rows[n][at].detailed = row.details, true
			}
		}
	}
	if err := r.foldDetails(ctx, waiting); err != nil {
		return err
	}
	for _, n := range waiting {
		switch whole, err := r.unpack(n); {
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

// fetch appends to each person's rows, of any version. It takes SQL for three columns, and for the rows.
func (r *reading) fetch(ctx context.Context, people []string, into [][]storedWeek, outline, body, details, where string, args ...any) error {
	theirs, ids := r.Part(people).condition()
	places := make(map[string]int, len(people))
	for n, id := range people {
		places[id] = n
	}
	// A result that is sent whole cannot end in an error, so the client spares itself a copy and a search for one.
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"wait_end_of_query": 1, "buffer_size": 64 << 20}))
	return r.store.QueryShards(ctx, rows.Reused, func(record arrow.Record) error {
		record.Retain()
		r.records = append(r.records, record)
		var (
			player, version = warehouse.Column[*array.String](record, "player"), warehouse.Column[*array.Uint64](record, "version").Uint64Values()
			kind, day       = warehouse.Column[*array.Int32](record, "kind").Int32Values(), warehouse.Column[*array.Int32](record, "day").Int32Values()
			page            = warehouse.Column[*array.Uint32](record, "page").Uint32Values()
			first, second   = warehouse.Column[*array.String](record, "its_outline"), warehouse.Column[*array.String](record, "body")
			third           = warehouse.Column[*array.String](record, "its_details")
		)
		n := 0
		for i := range day {
			switch id := player.Value(i); { // both are mostly in order
			case n+1 < len(people) && id == people[n+1]:
				n++
			case id != people[n]:
				place, wanted := places[id]
				if !wanted {
					continue
				}
				n = place
			}
			into[n] = append(into[n], storedWeek{kind[i], day[i], int32(page[i]), version[i], first.Value(i), second.Value(i), third.Value(i), details != "''", false})
		}
		return nil
	}, `SELECT player, toInt32(indexOf({types:Array(String)}, type) - 1) AS kind, day, page, version, `+outline+` AS its_outline, `+body+` AS body, `+details+` AS its_details
		FROM `+weekTable+` WHERE `+theirs+` AND `+where+plainArrow+inSmallBlocks, append(args, ids, clickhouse.Named("types", r.types))...)
}

// compareWeeks puts the latest version of a row first.
func compareWeeks(a, b storedWeek) int {
	if a.kind != b.kind || a.day != b.day {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.day, b.day))
	}
	return cmp.Or(cmp.Compare(a.page, b.page), cmp.Compare(b.version, a.version))
}

// inUse returns a person's rows in order, without the old ones. The first is their packed.Person.
func (r *reading) inUse(n int) ([]storedWeek, error) {
	rows := r.rows[n]
	slices.SortFunc(rows, compareWeeks)
	if len(rows) == 0 || rows[0].day != personDay {
		return nil, nil
	}
	if err := r.person.Read(r.People[n], rows[0].version, rows[0].outline); err != nil {
		return nil, err
	}
	rows = slices.CompactFunc(rows, func(a, b storedWeek) bool { return a.kind == b.kind && a.day == b.day && a.page == b.page })
	return slices.DeleteFunc(rows, func(row storedWeek) bool { return row.day != personDay && !r.person.InUse(int(row.page), row.version) }), nil
}

// unpack makes a person's history, and reports whether it has all the details that their windows need.
func (r *reading) unpack(n int) (whole bool, err error) {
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
	rows := r.rows[n][min(1, len(r.rows[n])):]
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

// A Person is someone who has facts, or the id of a guest who has joined an account.
type Person struct {
	ID string
	// IDs has ID first, and is empty for such a guest.
	IDs []string
	// Since is, from ChangedSince, a time before which none of their new events is.
	Since int64
}

// ChangedSince returns, in order, the people whose facts may have changed since an earlier State had some Version. For 0 it returns everyone.
func (s *State) ChangedSince(ctx context.Context, version uint64) (people []Person, err error) {
	var stored packed.Person
	err = s.store.QueryArrow(ctx, func(record arrow.Record) error {
		player, data := warehouse.Column[*array.String](record, "player"), warehouse.Column[*array.String](record, "outline")
		for i := range player.Len() {
			if err := stored.Read(player.Value(i), warehouse.Column[*array.Uint64](record, "version").Value(i), data.Value(i)); err != nil {
				return err
			}
			p := Person{ID: strings.Clone(player.Value(i)), Since: metric.Beginning}
			if first := slices.IndexFunc(stored.Pages, func(p packed.Page) bool { return p.Version > version }); first >= 0 {
				p.Since = stored.Pages[first].Day * metric.Day
			}
			for _, id := range stored.IDs {
				p.IDs = append(p.IDs, strings.Clone(id))
			}
			people = append(people, p)
		}
		return nil
	}, `SELECT player, version, outline FROM `+weekTable+`
		WHERE type = '' AND day = `+fmt.Sprint(personDay)+` AND version > {version:UInt64}
		ORDER BY player, version DESC`+plainArrow, clickhouse.Named("version", version))
	if err != nil {
		return nil, fmt.Errorf("find whose facts have changed: %w", err)
	}
	return slices.CompactFunc(people, func(a, b Person) bool { return a.ID == b.ID }), nil
}
