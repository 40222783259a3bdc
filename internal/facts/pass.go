package facts

import (
	"context"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/pipeline"
)

const (
	// A pass records its progress after each step, which takes at most this many players and events.
	stepPlayers = 50_000
	stepEvents  = 1_000_000
	// A batch is read and folded as one. It bounds the memory, unless one person has more events to fold.
	batchEvents = 125_000
	// The rows of at least writeEvents go in one insert, if there are that many. Small ones would cost more to merge than to make.
	writeEvents = 400_000
	// listBytes keeps a list of ids within ClickHouse's default limit of 128 KiB on a parameter.
	listBytes = 100_000
	// workers is how many batches are under way, so that one is folded while ClickHouse serves another.
	workers = 2
)

// pass takes some shards from the offsets Done to those of Target.
type pass struct {
	*Reducer
	progress
	all     *generation
	shards  []int
	notices *pipeline.Notices
	// backgroundFolder is nil if the pass may put nobody off.
	backgroundFolder *backgroundFolder
	// scanned is nil except in a rebuild.
	scanned Scanned
	// firstOfStep is the first player of the step that a generation's first pass is taking, and is otherwise empty.
	firstOfStep string
	// readOnly is set for one that writes nothing, and so may read events beyond any Target.
	readOnly bool
	// writers keep their memory from one step to the next.
	writers [workers]*writer
}

// run goes on with the pass that is under way, or else makes one up to some offsets.
func (p *pass) run(ctx context.Context, stored []int64) error {
	if p.After == 0 {
		p.Target = furthest(p.Done, stored)
	}
	p.Version = p.versionAt(p.Target)
	if err := p.readNotices(ctx); err != nil {
		return err
	}
	after, err := p.begin(ctx)
	if err != nil {
		return err
	}
	for steps := []step(nil); ; steps = steps[1:] {
		if len(steps) == 0 {
			if steps, err = p.stepsAfter(ctx, after); err != nil {
				return err
			}
		}
		if len(p.Done) == 0 && len(steps[0].changes) > 0 {
			p.firstOfStep = steps[0].changes[0].Player
		}
		last, err := steps[0].last, p.apply(ctx, steps[0].changes)
		p.firstOfStep = ""
		if err == nil && last == "" {
			err = p.foldDeferred(ctx)
		}
		if err != nil {
			return err
		}
		if last == "" {
			p.Done, p.After = p.Target, 0
			return p.all.record(ctx, p.store, p.shards, p.progress)
		}
		after = last
		p.After = xxhash.Sum64String(after)
		if err := p.all.record(ctx, p.store, p.shards, p.progress); err != nil {
			return err
		}
	}
}

func (p *pass) readNotices(ctx context.Context) error {
	if p.notices = new(pipeline.Notices); p.log == nil {
		return nil
	}
	err := p.log.ReadNotices(ctx)
	p.notices = p.log.Notices()
	return err
}

// erasedAt returns the last erasure of any of some ids, in Unix milliseconds, or 0.
func (p *pass) erasedAt(ids ...string) (at int64) {
	for _, id := range ids {
		if erasure, ok := p.notices.Erasure(id); ok {
			at = max(at, erasure.At.UnixMilli())
		}
	}
	return at
}

// begin returns the player after whom the pass goes on. Progress names them by a hash, as erasure does not reach it.
func (p *pass) begin(ctx context.Context) (after string, err error) {
	if p.After == 0 {
		return "", p.takeAliases(ctx)
	}
	const find = "SELECT any(player) FROM (SELECT player FROM event_log WHERE xxHash64(player) = {hash:UInt64} LIMIT 1)"
	err = p.store.QueryRow(ctx, find, clickhouse.Named("hash", p.After)).Scan(&after)
	return after, err
}

func (p *pass) owns(player string) bool {
	return slices.Contains(p.shards, int(xxhash.Sum64String(player)%uint64(p.all.start.Shards)))
}

// apply brings the facts of some players up to date, as far as they are in this pass's shards.
func (p *pass) apply(ctx context.Context, changes []change) error {
	planned, err := p.plan(ctx, changes)
	if err != nil {
		return err
	}

	// Those who start at a checkpoint are read apart from the rest, whose events have no bound in time.
	var whole, resumed []*job
	for _, j := range slices.DeleteFunc(planned, p.putOff) {
		if j.start.Number == 0 {
			whole = append(whole, j)
		} else {
			resumed = append(resumed, j)
		}
	}
	return p.reduce(ctx, slices.Concat(batches(whole), batches(resumed))...)
}

func batches(jobs []*job) [][]*job {
	return split(jobs, func(j *job) float64 { return max(float64(j.events)/batchEvents, shareOfList(j.ids...)) })
}

// shareOfList returns how much of a parameter some ids take up, once they are quoted.
func shareOfList(ids ...string) float64 {
	size := 0
	for _, id := range ids {
		size += max(len(id)+strings.Count(id, `\`)+strings.Count(id, `'`)+4, 20) // or a time for each
	}
	return float64(size) / listBytes
}

// splitIDs cuts ids into lists that each fit in a parameter.
func splitIDs(ids []string) [][]string {
	return split(ids, func(id string) float64 { return shareOfList(id) })
}

// split cuts items into runs whose shares add up to at most 1, or that have one item.
func split[T any](items []T, share func(T) float64) (runs [][]T) {
	start, total := 0, 0.0
	for i, item := range items {
		if total += share(item); total > 1 && i > start {
			runs, start, total = append(runs, items[start:i]), i, share(item)
		}
	}
	if start < len(items) {
		runs = append(runs, items[start:])
	}
	return runs
}
