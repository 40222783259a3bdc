package facts

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline"
)

const (
	// A pass records its progress after each step, which takes at most this many players and events.
	stepPlayers = 50_000
	stepEvents  = 1_000_000
	// A batch is read, folded and written as one. It bounds the memory, unless one person has more events to fold.
	batchEvents = 50_000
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
}

// change sums up a player's new events.
type change struct {
	Player string `ch:"player"`
	// Events counts a large one as several.
	Events uint64 `ch:"events"`
	// Time and Sent are the earliest of their times, as corrected and as sent.
	Time int64 `ch:"earliest"`
	Sent int64 `ch:"earliest_sent"`
}

// run goes on with the pass that is under way, or else makes one up to some offsets.
func (p *pass) run(ctx context.Context, stored []int64) error {
	if p.After == 0 {
		p.Target = furthest(p.Done, stored)
	}
	p.setVersion()
	p.notices = new(pipeline.Notices)
	if p.log != nil {
		if err := p.log.ReadNotices(ctx); err != nil {
			return err
		}
		p.notices = p.log.Notices()
	}
	after, err := p.begin(ctx)
	if err != nil {
		return err
	}
	for {
		changes, more, err := p.changesAfter(ctx, after)
		if err == nil {
			err = p.apply(ctx, changes)
		}
		if err != nil {
			return err
		}
		if !more {
			p.Done, p.After = p.Target, 0
			return p.all.record(ctx, p.store, p.shards, p.progress)
		}
		after = changes[len(changes)-1].Player
		p.After = xxhash.Sum64String(after)
		if err := p.all.record(ctx, p.store, p.shards, p.progress); err != nil {
			return err
		}
	}
}

func (p *pass) setVersion() {
	p.Version = p.Generation
	for _, offset := range p.Target {
		p.Version += uint64(offset)
	}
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

// isNew is SQL for the events of the pass. A generation's first takes all, even those of a topic that has been replaced.
func (p *pass) isNew() string {
	if len(p.Done) == 0 {
		return "true"
	}
	ranges := []string{"false"}
	for partition, target := range p.Target {
		if done := offsetOf(p.Done, partition); done < target {
			ranges = append(ranges, fmt.Sprintf("partition = %d AND offset >= %d AND offset < %d", partition, done, target))
		}
	}
	return "(" + strings.Join(ranges, " OR ") + ")"
}

// changesAfter returns those of the next step, in order of player, and whether there may be more.
func (p *pass) changesAfter(ctx context.Context, after string) (changes []change, more bool, err error) {
	err = p.store.Select(ctx, &changes, `
		SELECT player, count() + intDiv(sum(length(extra)), 500) AS events,
			toUnixTimestamp64Milli(min(if(time > received_at + INTERVAL 360 DAY, received_at, time))) AS earliest, -- as quest.Dated
			 toUnixTimestamp64Milli(min(sent_time)) AS earliest_sent
		FROM event_log
		WHERE player > {after:String} AND `+p.isNew()+`
		GROUP BY player
		ORDER BY player
		LIMIT `+fmt.Sprint(stepPlayers)+`
		SETTINGS optimize_aggregation_in_order = 1`, clickhouse.Named("after", after))
	if err != nil {
		return nil, false, fmt.Errorf("find the new events: %w", err)
	}
	var total uint64
	for i, c := range changes {
		if total >= stepEvents {
			return changes[:i], true, nil
		}
		total += c.Events
	}
	return changes, len(changes) == stepPlayers, nil
}

func (p *pass) owns(player string) bool {
	return slices.Contains(p.shards, int(xxhash.Sum64String(player)%uint64(p.all.start.Shards)))
}

// apply brings the facts of some players up to date, as far as they are in this pass's shards.
func (p *pass) apply(ctx context.Context, changes []change) error {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return c.Player == events.SystemPlayer || person.Placeholder(c.Player) })
	var ids []string
	for _, c := range changes {
		ids = append(ids, c.Player)
	}
	people, err := resolve(ctx, p.store, ids, p.Version, p.notices)
	if err != nil {
		return err
	}
	jobs := map[string]*job{}
	for _, c := range changes {
		account := people[c.Player][0]
		if account != c.Player && p.owns(c.Player) {
			jobs[c.Player] = &job{player: c.Player}
		}
		if !p.owns(account) {
			continue
		}
		j := jobs[account]
		if j == nil {
			j = &job{player: account, ids: people[c.Player], time: math.MaxInt64, sent: math.MaxInt64}
			jobs[account] = j
		}
		j.events, j.time, j.sent = j.events+int(c.Events), min(j.time, c.Time), min(j.sent, c.Sent)
	}
	planned, err := p.plan(ctx, slices.SortedFunc(maps.Values(jobs), func(a, b *job) int { return strings.Compare(a.player, b.player) }))
	if err != nil {
		return err
	}

	// Those who start at a checkpoint are read apart from the rest, whose events have no bound in time.
	var whole, resumed []*job
	for _, j := range planned {
		if j.start.Number == 0 {
			whole = append(whole, j)
		} else {
			resumed = append(resumed, j)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for _, batch := range slices.Concat(batches(whole), batches(resumed)) {
		group.Go(func() error { return p.reduce(ctx, batch) })
	}
	return group.Wait()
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
