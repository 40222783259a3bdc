package facts

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/pipeline/rows"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// reduce does some batches of jobs. Those of one all start at a checkpoint, or all at the beginning.
func (p *pass) reduce(ctx context.Context, batches ...[]*job) error {
	var taken atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for worker := range min(workers, len(batches)) {
		if p.writers[worker] == nil {
			p.writers[worker] = newWriter(p.Version, p.all)
		}
		group.Go(func() error {
			out, unwritten := p.writers[worker], 0
			for n := taken.Add(1); n <= int64(len(batches)); n = taken.Add(1) {
				if err := p.fold(ctx, out, batches[n-1]); err != nil {
					return err
				}
				for _, j := range batches[n-1] {
					unwritten += j.events
				}
				if unwritten >= writeEvents {
					if err := out.store(ctx, p.store); err != nil {
						return err
					}
					unwritten = 0
				}
			}
			return out.store(ctx, p.store)
		})
	}
	return group.Wait()
}

// fold gives a writer the rows of one batch.
func (p *pass) fold(ctx context.Context, out *writer, jobs []*job) error {
	if jobs[0].start.Number > 0 {
		if err := p.readCheckpoints(ctx, jobs); err != nil {
			return fmt.Errorf("read the checkpoints: %w", err)
		}
	}
	read, release, err := p.readEvents(ctx, jobs)
	defer release()
	if err != nil {
		return fmt.Errorf("read stored events: %w", err)
	}

	var again []*job
	for i, j := range jobs {
		if err := out.fold(j, read[i]); err != nil {
			p.logger.Debug("a history is folded from its start", zap.Error(err))
			j.restart()
			again = append(again, j)
		}
	}
	// Their whole histories may be long.
	for listed := range slices.Chunk(again, 16) {
		if err := p.fold(ctx, out, listed); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) readCheckpoints(ctx context.Context, jobs []*job) error {
	var (
		players  []string
		pages    []int
		byPlayer = map[string]*job{}
	)
	for _, j := range jobs {
		players, pages, byPlayer[j.player] = append(players, j.player), append(pages, j.start.Number), j
	}
	return p.store.QueryShards(ctx, memory.DefaultAllocator, func(r arrow.Record) error {
		player, checkpoint := warehouse.Column[*array.String](r, "player"), warehouse.Column[*array.String](r, "checkpoint")
		for i := range int(r.NumRows()) {
			byPlayer[player.Value(i)].start.Checkpoint = []byte(checkpoint.Value(i))
		}
		return nil
	}, `
		SELECT player, checkpoint
		FROM `+pageTable+` FINAL
		WHERE (player, page) IN (SELECT arrayJoin(arrayZip({players:Array(String)}, {pages:Array(UInt32)})))`,
		clickhouse.Named("players", players), clickhouse.Named("pages", pages))
}

// readEvents returns the events of each job, with any copies. Their text is valid until release is called.
func (p *pass) readEvents(ctx context.Context, jobs []*job) (read [][]history.Event, release func(), err error) {
	var (
		ids   []string
		since []int64
		first = int64(metric.Forever)
	)
	for _, j := range jobs {
		ids, since, first = append(ids, j.ids...), append(since, slices.Repeat([]int64{j.sent}, len(j.ids))...), min(first, j.start.First)
	}
	if jobs[0].start.Number == 0 {
		first = metric.Beginning
		if read, release, err = p.readStored(ctx, jobs, ""); err == nil && p.scanned != nil {
			err = p.scanned(ctx, ids, read)
		}
	} else {
		// The indexes can use the first bound, and the second is each player's own.
		read, release, err = p.readStored(ctx, jobs, ` AND sent_time >= fromUnixTimestamp64Milli({earliest:Int64})
			AND toUnixTimestamp64Milli(sent_time) >= transform(player, {ids:Array(String)}, {since:Array(Int64)}, toInt64(0))`,
			clickhouse.Named("earliest", slices.Min(since)), clickhouse.Named("since", since))
	}
	// An event is deleted only once it is sealed, so reading in this order misses none. A Seal may have ended since the pass began.
	if err == nil && (first < p.all.sealedBefore || first < time.Now().UnixMilli()-metric.Day) {
		err = p.readSealed(ctx, jobs, first, read, nil)
	}
	return read, release, err
}

// readStored is readEvents for those in event_log that meet a condition, which may use the parameter ids.
func (p *pass) readStored(ctx context.Context, jobs []*job, condition string, args ...any) (read [][]history.Event, release func(), err error) {
	var (
		ids     []string
		jobOf   = map[string]int{}
		records []arrow.Record
	)
	read = make([][]history.Event, len(jobs))
	release = func() {
		for _, r := range records {
			r.Release()
		}
	}
	for i, j := range jobs {
		for _, id := range j.ids {
			ids, jobOf[id] = append(ids, id), i
		}
	}
	if len(ids) == 0 {
		return read, release, nil
	}
	query := `
		SELECT player, id, toString(type) AS kind, session, extra, sent_time, time, received_at, offset
		FROM event_log
		WHERE player IN {ids:Array(String)} AND ` + p.isBeforeTarget() + condition + plainArrow + inSmallBlocks
	err = p.store.QueryShards(ctx, rows.Reused, func(r arrow.Record) error {
		r.Retain()
		records = append(records, r)
		text := func(name string) *array.String { return warehouse.Column[*array.String](r, name) }
		var (
			player, id, kind, session, extra = text("player"), text("id"), text("kind"), text("session"), text("extra")
			sent, at, received               = times(r, "sent_time"), times(r, "time"), times(r, "received_at")
			offset                           = warehouse.Column[*array.Int64](r, "offset")
		)
		for i := range int(r.NumRows()) {
			e := history.Event{
				Player: player.Value(i), ID: id.Value(i), Type: events.Type(kind.Value(i)), Session: session.Value(i), Extra: extra.Value(i),
				Sent: int64(sent[i]), Time: int64(at[i]), Received: int64(received[i]), Offset: offset.Value(i),
			}
			n := jobOf[e.Player]
			if read[n] == nil {
				read[n] = make([]history.Event, 0, jobs[n].events)
			}
			if jobs[n].erasedAt == 0 || !p.erased(&e) {
				read[n] = append(read[n], e)
			}
		}
		return nil
	}, query, append(args, clickhouse.Named("ids", ids))...)
	return read, release, err
}

// erased reports whether a Forget that is under way will delete an event.
func (p *pass) erased(e *history.Event) bool {
	return p.notices.Erased(&events.Event{
		Player: e.Player, ID: e.ID, SentTime: time.UnixMilli(e.Sent), Time: time.UnixMilli(e.Time), ReceivedAt: time.UnixMilli(e.Received),
	}, e.Offset)
}
