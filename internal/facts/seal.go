package facts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/internal/facts/packed"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/rows"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// sealedRow is a row of sealed_facts. Those with no player say, by their day, that all before it was sealed, and have the keptFields as JSON.
type sealedRow struct {
	history.SealedRow
	version  uint64
	erasedAt int64
}

var sealedColumns = []rows.Column[sealedRow]{
	rows.Text("player", func(r *sealedRow) string { return r.Player }),
	rows.Integer("day", func(r *sealedRow) int64 { return r.Day }),
	rows.Texts("types", func(r *sealedRow) []string { return r.Types }),
	rows.Unsigned("version", func(r *sealedRow) uint64 { return r.version }),
	rows.Moment("erased_at", func(r *sealedRow) int64 { return r.erasedAt }),
	rows.Text("events", func(r *sealedRow) string { return r.Events }),
}

// SealedBound returns the time before which Seal, given some time, seals events: the start of its packed.Week.
func SealedBound(before time.Time) time.Time {
	return time.UnixMilli(packed.WeekOf(before.UnixMilli()) * metric.Day).UTC()
}

// isSealed reports whether a day is before a bound, which is 0 for none.
func isSealed(day, bound int64) bool { return bound != 0 && day < packed.DayOf(bound) }

// Seal makes sure that the facts never again need the stored events from before a SealedBound. It returns a condition in SQL on
// event_log for the events that may then be deleted. Aliases and Questlog's own events are never among them. Besides the fields
// that Questlog gives a meaning to, events keep only those that some metrics need.
//
// A bound never moves back. An older event that is stored later counts as usual, and is sealed by the next call. Only one may run at a time.
func (r *Reducer) Seal(ctx context.Context, before time.Time, keep metric.Needs) (sealed string, err error) {
	ctx = r.store.Consistent(ctx)
	all, err := readProgress(ctx, r.store)
	if err != nil {
		return "", err
	}
	bound := max(SealedBound(before).UnixMilli(), all.sealedBefore)
	// Only what the facts have is sealed, so that nothing goes that a pass has yet to see.
	p := &pass{Reducer: r, all: all, progress: progress{Version: uint64(time.Now().UnixNano())}}
	for partition := range all.of(0).Done {
		p.Target = append(p.Target, all.reduced(partition))
	}
	sealed = OlderSQL(time.UnixMilli(bound)) + " AND " + p.isBeforeTarget()
	changed := bound > all.sealedBefore
	for after, more := "", true; more; {
		var changes []change
		if changes, more, err = p.changesAfter(ctx, after, changesSQL(sealed)); err != nil {
			return "", err
		}
		var jobs []*job
		for _, c := range changes {
			jobs, after = append(jobs, &job{player: c.Player, ids: []string{c.Player}, events: int(c.Events), time: c.Time}), c.Player
		}
		for _, batch := range batches(jobs) {
			changed = true
			if err := p.seal(ctx, batch, bound, keep); err != nil {
				return "", fmt.Errorf("seal old events: %w", err)
			}
		}
	}
	if !changed {
		return sealed, r.dropUnsealed(ctx, bound, all.mark().Version)
	}
	mark := rows.NewBatch(SealedTable, sealedColumns)
	kept, _ := json.Marshal(all.kept.after(all.sealedBefore, keep)) // it has only text and numbers
	mark.Add(sealedRow{SealedRow: history.SealedRow{Day: packed.DayOf(bound), Events: string(kept)}, version: p.Version})
	if err := mark.Store(ctx, r.store); err != nil {
		return "", fmt.Errorf("record how far events are sealed: %w", err)
	}
	return sealed, errors.Join(r.dropUnsealed(ctx, bound, all.mark().Version), noteRemovals(ctx, r.store))
}

// readSealedBound returns what the last Seal recorded, or zeros.
func readSealedBound(ctx context.Context, store *warehouse.Store) (bound int64, kept keptFields, err error) {
	type mark struct {
		Day  int32  `ch:"day"`
		Kept string `ch:"events"`
	}
	found, err := warehouse.SelectShards[mark](ctx, store, "SELECT day, events FROM "+SealedTable+" WHERE player IN {nobody:Array(String)} ORDER BY day DESC, version DESC LIMIT 1",
		warehouse.Players{Name: "nobody", IDs: []string{""}})
	if err != nil || len(found[0]) == 0 {
		return 0, nil, err
	}
	err = json.Unmarshal([]byte(found[0][0].Kept), &kept)
	return int64(found[0][0].Day) * metric.Day, kept, err
}

// dropUnsealed deletes the facts that sealed events take the place of, up to the version that had those events.
// A fold that finds no checkpoint starts from the first event, and so does a reader that needs the details of an old week.
func (r *Reducer) dropUnsealed(ctx context.Context, bound int64, version uint64) error {
	for _, statement := range []string{
		fmt.Sprintf("ALTER TABLE %s DELETE WHERE type != '' AND day < %d AND version <= %d", weekTable, packed.DayOf(bound), version),
		fmt.Sprintf("ALTER TABLE %s UPDATE details = '' WHERE type = '' AND day < %d AND details != ''", weekTable, packed.DayOf(bound)),
		fmt.Sprintf("ALTER TABLE %s UPDATE checkpoint = '' WHERE toUnixTimestamp64Milli(last_at) < %d AND checkpoint != ''", pageTable, bound),
	} {
		if err := r.store.Exec(ctx, statement+" SETTINGS mutations_sync = 2"); err != nil {
			return fmt.Errorf("delete what sealed events replace: %w", err)
		}
	}
	return nil
}

// seal adds the stored events of some ids to their sealed ones.
func (p *pass) seal(ctx context.Context, jobs []*job, bound int64, keep metric.Needs) error {
	if err := p.readNotices(ctx); err != nil {
		return err
	}
	since := int64(math.MaxInt64)
	for _, j := range jobs {
		j.erasedAt, since = p.erasedAt(j.ids...), min(since, j.time-metric.Day)
	}
	read, release, err := p.readStored(ctx, jobs, fmt.Sprintf(" AND toUnixTimestamp64Milli(%s) < %d", datedSQL, bound+metric.Day))
	defer release()
	if err != nil {
		return err
	}
	// A row is emptied if its events have all moved to another, as putting a clock right can make them.
	type key struct {
		player string
		day    int64
	}
	out, old := rows.NewBatch(SealedTable, sealedColumns), map[key]bool{}
	if err := p.readSealed(ctx, jobs, since, read, func(row history.SealedRow) { old[key{row.Player, row.Day}] = true }); err != nil {
		return err
	}
	for i, j := range jobs {
		for _, row := range history.Seal(read[i], bound, keep) {
			out.Add(sealedRow{row, p.Version, j.erasedAt})
			delete(old, key{row.Player, row.Day})
		}
	}
	for row := range old {
		out.Add(sealedRow{history.SealedRow{Player: row.player, Day: row.day}, p.Version, p.erasedAt(row.player)})
	}
	if err := out.Store(ctx, p.store); err != nil {
		return err
	}

	// An erasure that came meanwhile may have looked for these rows too soon.
	err = p.readNotices(ctx)
	for _, j := range jobs {
		if at := p.erasedAt(j.player); err == nil && at != j.erasedAt {
			err = p.store.Erase(ctx, SealedTable, warehouse.IsListed("player")+erasedBefore, pipeline.Fingerprints(j.ids), clickhouse.Named("at", at))
		}
	}
	return err
}

// readSealed appends to each job's events the sealed ones from about some time on. It also passes each row to seen, unless that is nil.
func (p *pass) readSealed(ctx context.Context, jobs []*job, since int64, read [][]history.Event, seen func(history.SealedRow)) error {
	var ids []string
	jobOf := map[string]int{}
	for i, j := range jobs {
		for _, id := range j.ids {
			ids, jobOf[id] = append(ids, id), i
		}
	}
	return querySealed(ctx, p.store, ids, "day >= {since:Int64}", func(row sealedRow) (err error) {
		if row.erasedAt < p.erasedAt(row.Player) { // a Forget that is under way will delete it
			return nil
		}
		if seen != nil {
			seen(row.SealedRow)
		}
		read[jobOf[row.Player]], err = row.Unseal(read[jobOf[row.Player]])
		return err
	}, clickhouse.Named("since", history.FirstSealedDay(since)))
}

// querySealed passes visit the rows of some ids that meet a condition, and that have events.
func querySealed(ctx context.Context, store *warehouse.Store, ids []string, where string, visit func(sealedRow) error, args ...any) error {
	for _, listed := range splitIDs(ids) {
		err := store.QueryShards(ctx, memory.DefaultAllocator, func(record arrow.Record) error {
			text := func(name string, i int) string {
				return strings.Clone(warehouse.Column[*array.String](record, name).Value(i))
			}
			for i, day := range warehouse.Column[*array.Int32](record, "day").Int32Values() {
				row := history.SealedRow{Player: text("player", i), Day: int64(day), Events: text("events", i)}
				if err := visit(sealedRow{SealedRow: row, erasedAt: int64(times(record, "erased_at")[i])}); err != nil {
					return err
				}
			}
			return nil
		}, `SELECT player, day, erased_at, events FROM `+SealedTable+` FINAL
			WHERE player IN {ids:Array(String)} AND events != '' AND `+where+plainArrow, append(slices.Clip(args), warehouse.Players{Name: "ids", IDs: listed})...)
		if err != nil {
			return err
		}
	}
	return nil
}

// fetchSealed reads the sealed events that a selection needs, given the types that it needs from the first.
func (r *reading) fetchSealed(ctx context.Context, fromFirst []string) error {
	if r.SealedBefore == 0 || len(r.Needs) == 0 || r.From >= r.SealedBefore && fromFirst == nil {
		return nil
	}
	var ids []string
	places := map[string]int{}
	for n := range r.People {
		rows, _, err := r.rowsOf(n)
		if err != nil {
			return err
		}
		if len(rows) > 0 {
			for _, id := range r.person.IDs {
				ids, places[id] = append(ids, id), n
			}
		}
	}
	r.sealed = make([][]history.SealedRow, len(r.People))
	return querySealed(ctx, r.store, ids, "day <= {last:Int64} AND hasAny(types, if(day >= {first:Int64}, {needed:Array(String)}, {from_first:Array(String)}))", func(row sealedRow) error {
		r.sealed[places[row.Player]] = append(r.sealed[places[row.Player]], row.SealedRow)
		return nil
	}, clickhouse.Named("needed", r.types), clickhouse.Named("from_first", fromFirst), clickhouse.Named("first", history.FirstSealedDay(r.From)), clickhouse.Named("last", packed.DayOf(r.Until)))
}

// unpackSealed gives a person's history their sealed events, once it has all else.
func (r *reading) unpackSealed(n int) error {
	if r.sealed == nil || r.sealed[n] == nil {
		return nil
	}
	return r.unpacker.AddSealed(r.SealedBefore, func() error {
		for _, row := range r.sealed[n] {
			if err := row.Read(&r.unpacker.History, r.Needs); err != nil {
				return err
			}
		}
		return nil
	})
}
