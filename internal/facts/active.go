package facts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/questlog/questlog/internal/facts/packed"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// A Visitor is someone who has had events.
type Visitor struct {
	// IDs has the account's first.
	IDs []string
	packed.Played
	// Began is the start of the day of their first event.
	Began int64

	// version and row are those of their packed.Person.
	version uint64
	row     string
}

// AccountsOf returns the first id of each.
func AccountsOf(people []Visitor) []string {
	ids := make([]string, len(people))
	for i := range people {
		ids[i] = people[i].IDs[0]
	}
	return ids
}

// Visitors returns, in order of id, everyone with an event in the weeks that a span touches. It may give a few who have none there.
func (s *State) Visitors(ctx context.Context, span metric.Span) (people []Visitor, err error) {
	var stored packed.Person
	err = s.store.QueryShards(ctx, memory.DefaultAllocator, func(record arrow.Record) error {
		player, data := warehouse.Column[*array.String](record, "player"), warehouse.Column[*array.String](record, "outline")
		for i, version := range warehouse.Column[*array.Uint64](record, "version").Uint64Values() {
			id, row := strings.Clone(player.Value(i)), strings.Clone(data.Value(i))
			if err := stored.Read(id, version, row); err != nil {
				return err
			}
			v := Visitor{IDs: append([]string{id}, stored.IDs[min(1, len(stored.IDs)):]...), version: version, row: row}
			if len(stored.IDs) == 0 || len(stored.Pages) == 0 { // a guest who has joined an account
				v.Last = -1
			} else {
				v.Played, v.Began = stored.Played, stored.Pages[0].Day*metric.Day
			}
			people = append(people, v)
		}
		return nil
	}, `SELECT player, version, outline FROM `+weekTable+`
		WHERE type = '' AND day = `+fmt.Sprint(personDay)+` AND player IN (
			SELECT player FROM `+weekTable+` WHERE type = '' AND day >= {first:Int64} AND day <= {last:Int64} AND day != `+fmt.Sprint(personDay)+`)`+plainArrow+inSmallBlocks+", use_index_for_in_with_subqueries = 0",
		clickhouse.Named("first", packed.WeekOf(span.From)), clickhouse.Named("last", packed.DayOf(span.Until-1)))
	if err != nil {
		return nil, fmt.Errorf("find who played: %w", err)
	}
	slices.SortFunc(people, func(a, b Visitor) int {
		return cmp.Or(strings.Compare(a.IDs[0], b.IDs[0]), cmp.Compare(b.version, a.version))
	})
	people = slices.CompactFunc(people, func(a, b Visitor) bool { return a.IDs[0] == b.IDs[0] })
	return slices.DeleteFunc(people, func(v Visitor) bool { return v.Last < 0 }), nil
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

// A Week is one that has events.
type Week struct {
	Start int64 `ch:"start"`
	// Rows is about the number of people who have them.
	Rows uint64 `ch:"rows"`
}

// Weeks lists them, the latest first. It reads only the table's key.
func (s *State) Weeks(ctx context.Context) (weeks []Week, err error) {
	query := fmt.Sprintf("SELECT toInt64(day) * %d AS start, count() AS rows FROM %s WHERE type = '' AND day > %d GROUP BY day ORDER BY day DESC", metric.Day, weekTable, personDay)
	if err := s.store.Select(ctx, &weeks, query); err != nil {
		return nil, fmt.Errorf("find the weeks that have events: %w", err)
	}
	return weeks, nil
}

// CountPeople returns about how many there have ever been.
func (s *State) CountPeople(ctx context.Context) (int, error) {
	var n int64
	joinedGuest := len(new(packed.Person).Bytes(0)) // whose row is the shortest
	query := fmt.Sprintf("SELECT uniq(player) - uniqIf(player, length(outline) = %d) FROM %s WHERE type = '' AND day = %d", joinedGuest, weekTable, personDay)
	if err := s.store.QueryRow(ctx, query).Scan(&n); err != nil {
		return 0, fmt.Errorf("count the players: %w", err)
	}
	return int(n), nil
}

// EventTypes lists the types of event that there have ever been, the commonest first, up to some number.
func (s *State) EventTypes(ctx context.Context, most int) (types []string, err error) {
	query := fmt.Sprintf(`SELECT groupArray(name) FROM (
		SELECT name FROM (
			SELECT type::String AS name, count() AS n FROM %s WHERE type != '' GROUP BY type
			UNION ALL SELECT arrayJoin(types)::String AS name, count() AS n FROM %s GROUP BY name)
		WHERE NOT startsWith(name, 'questlog.') GROUP BY name ORDER BY sum(n) DESC, name LIMIT %d)`, weekTable, SealedTable, most)
	if err := s.store.QueryRow(ctx, query).Scan(&types); err != nil {
		return nil, fmt.Errorf("list the types of event: %w", err)
	}
	return types, nil
}
