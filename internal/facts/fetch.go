package facts

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/questlog/questlog/pipeline/rows"
	"github.com/questlog/questlog/pipeline/warehouse"
)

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

// fetched is the rows of one query, in the order that they came. Each person's are linked, as to sort them by person would cost more.
type fetched struct {
	rows []storedWeek
	// last has the place of each person's last row, and previous that of the one before each row. Both add 1, and have 0 for none.
	last, previous []int32
	// records hold the rows' text.
	records []arrow.Record
}

// spare has the memory of those that are done with.
var spare = sync.Pool{New: func() any { return new(fetched) }}

func (f *fetched) add(n int, row storedWeek) {
	f.rows, f.previous = append(f.rows, row), append(f.previous, f.last[n])
	f.last[n] = int32(len(f.rows))
}

// appendOf appends the nth person's rows.
func (f *fetched) appendOf(rows []storedWeek, n int) []storedWeek {
	first := len(rows)
	for place := f.last[n]; place > 0; place = f.previous[place-1] {
		rows = append(rows, f.rows[place-1])
	}
	slices.Reverse(rows[first:])
	return rows
}

func (f *fetched) release() {
	for _, record := range f.records {
		record.Release()
	}
	f.rows, f.previous, f.records = f.rows[:0], f.previous[:0], nil
	spare.Put(f)
}

// fetch returns some people's rows, of any version, which last until the reading is released.
// It takes SQL for three columns, and for the rows.
func (r *reading) fetch(ctx context.Context, people []string, outline, body, details, where string, args ...any) (*fetched, error) {
	theirs, ids := r.Part(people).condition()
	places := make(map[string]int, len(people))
	for n, id := range people {
		places[id] = n
	}
	// A result that is sent whole cannot end in an error, so the client spares itself a copy and a search for one.
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"wait_end_of_query": 1, "buffer_size": 64 << 20}))
	f := spare.Get().(*fetched)
	f.last, r.fetches = append(f.last[:0], make([]int32, len(people))...), append(r.fetches, f)
	return f, r.store.QueryShards(ctx, rows.Reused, func(record arrow.Record) error {
		record.Retain()
		f.records = append(f.records, record)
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
			f.add(n, storedWeek{kind[i], day[i], int32(page[i]), version[i], first.Value(i), second.Value(i), third.Value(i), details != "''", false})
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
