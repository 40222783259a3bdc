package facts

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// progress is a row of fact_progress.
type progress struct {
	Shard         int32    `ch:"shard"`
	Version       uint64   `ch:"version"`
	Generation    uint64   `ch:"generation"`
	Format        uint32   `ch:"format"`
	Shards        uint32   `ch:"shards"`
	Passive       []string `ch:"passive"`
	Done          []int64  `ch:"done"`
	Target        []int64  `ch:"target"`
	After         uint64   `ch:"after"`
	Built         bool     `ch:"built"`
	Deferred      []uint64 `ch:"owed"`
	DeferredSince uint64   `ch:"owed_since"`
}

// versionAt returns that of the rows that hold the events before some offsets.
func (p progress) versionAt(offsets []int64) uint64 {
	version := p.Generation
	for _, offset := range offsets {
		version += uint64(offset)
	}
	return version
}

// samePass reports whether two shards have the same work before them.
func (p progress) samePass(other progress) bool {
	return p.After == other.After && slices.Equal(p.Done, other.Done) && slices.Equal(p.Target, other.Target) && slices.Equal(p.Deferred, other.Deferred)
}

// settings are what the facts depend on besides the events. When they change, a new generation starts.
type settings struct {
	format, shards uint32
	passive        []string
}

// generation is all of fact_progress.
type generation struct {
	start  progress
	shards map[int]progress
	// sealedBefore is the time before which events are sealed, or 0.
	sealedBefore int64
	kept         keptFields
}

// Two rows are of no shard. One starts a generation: its Target has offsets that stored events reach beyond ingest's, as those of a topic which has been replaced do.
// The other's version changes when facts have been deleted.
const (
	startShard    = -1
	removalsShard = -2
)

func readProgress(ctx context.Context, store *warehouse.Store) (*generation, error) {
	rows, err := warehouse.SelectShards[progress](ctx, store, "SELECT * FROM fact_progress FINAL")
	if err != nil {
		return nil, fmt.Errorf("read the reducer's progress: %w", err)
	}
	g := &generation{shards: map[int]progress{}}
	for _, row := range slices.Concat(rows...) {
		if row.Shard == startShard {
			g.start = row
		} else {
			g.shards[int(row.Shard)] = row
		}
	}
	// A seal changes the progress last, so whoever sees that change sees its bound.
	if g.sealedBefore, g.kept, err = readSealedBound(ctx, store); err != nil {
		return nil, fmt.Errorf("read how far events are sealed: %w", err)
	}
	return g, nil
}

func (g *generation) isFor(s settings) bool {
	return g.start.Format == s.format && g.start.Shards == s.shards && slices.Equal(g.start.Passive, s.passive)
}

// restart begins a new generation, whose versions are above all before it: there are more nanoseconds than events.
func (g *generation) restart(ctx context.Context, store *warehouse.Store, s settings, inherited []int64) error {
	begins := max(uint64(time.Now().UnixNano()), g.start.Version+uint64(time.Second))
	for _, p := range g.shards {
		begins = max(begins, p.Version+uint64(time.Second))
	}
	g.start = progress{Shard: startShard, Version: begins, Generation: begins, Format: s.format, Shards: s.shards, Passive: s.passive, Target: inherited}
	if err := warehouse.Insert(ctx, store, "fact_progress", []*progress{&g.start}); err != nil {
		return fmt.Errorf("start the facts afresh: %w", err)
	}
	return nil
}

// of returns a shard's progress in this generation.
func (g *generation) of(shard int) progress {
	p := g.shards[shard]
	if p.Generation != g.start.Generation {
		p = progress{Generation: g.start.Generation}
	}
	return p
}

// record stores the same progress for some shards.
func (g *generation) record(ctx context.Context, store *warehouse.Store, shards []int, p progress) error {
	var rows []*progress
	for _, shard := range shards {
		row := p
		row.Shard, row.Format, row.Built = int32(shard), g.start.Format, g.shards[shard].readable() || len(p.Done) > 0
		rows, g.shards[shard] = append(rows, &row), row
	}
	if err := warehouse.Insert(ctx, store, "fact_progress", rows); err != nil {
		return fmt.Errorf("record the reducer's progress: %w", err)
	}
	return nil
}

// readable reports whether a shard has ever finished a pass whose rows this release can read.
func (p progress) readable() bool { return p.Built && p.Format/100 == history.Version/100 }

func (g *generation) built() bool {
	for shard := range int(g.start.Shards) {
		if !g.shards[shard].readable() {
			return false
		}
	}
	return g.start.Shards > 0
}

// finished reports whether every shard has had its first pass of this generation.
func (g *generation) finished() bool {
	for shard := range int(g.start.Shards) {
		if len(g.of(shard).Done) == 0 {
			return false
		}
	}
	return g.start.Shards > 0
}

// reduced returns the offset before which a partition's events are in the facts of every shard.
func (g *generation) reduced(partition int) int64 {
	var offsets []int64
	for shard := range max(int(g.start.Shards), 1) {
		offsets = append(offsets, offsetOf(g.of(shard).Done, partition))
	}
	return slices.Min(offsets)
}

func offsetOf(offsets []int64, partition int) int64 {
	if partition >= len(offsets) {
		return 0
	}
	return offsets[partition]
}

// furthest returns the higher of two offsets for each partition.
func furthest(a, b []int64) []int64 {
	both := make([]int64, max(len(a), len(b)))
	for partition := range both {
		both[partition] = max(offsetOf(a, partition), offsetOf(b, partition))
	}
	return both
}
