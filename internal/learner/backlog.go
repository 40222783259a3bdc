package learner

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline"
)

// Reading a long-standing player from disk costs a hundred times what folding an event does. So where players
// do not all fit in memory, a backlog is gathered and then folded player by player, each in the order of the log.

const (
	// backlogBytes is how much a learner gathers, over all its partitions.
	backlogBytes = 96 << 20
	// The census learns from all of a partition's first taughtInFull records, and then from backlogLessons of each gathering.
	taughtInFull   = 200_000
	backlogLessons = 10_000
)

// backlog is the records of some batches that are part of a player's state, and have yet to be folded.
type backlog struct {
	records []playerRecord
	bytes   int
	batches int
}

type playerRecord struct {
	// player is a hash of the id whose state the record belongs to.
	player uint64
	pipeline.Record
}

// foldedInto decodes a record of a partition into e, and returns the id whose state it is part of, or "".
func foldedInto(log *pipeline.Log, e *events.Event, partition int, r *pipeline.Record) string {
	switch verdict, _ := log.Classify(e, partition, r); {
	case verdict == pipeline.Placed && folds(e.Type):
		return e.Player
	case verdict == pipeline.Copied:
		return e.Previous
	}
	return ""
}

func (b *backlog) add(log *pipeline.Log, e *events.Event, batch *pipeline.Batch) {
	const overhead = 128 // a playerRecord
	for i := range batch.Records {
		if id := foldedInto(log, e, batch.Partition, &batch.Records[i]); id != "" {
			r := playerRecord{xxhash.Sum64String(id), batch.Records[i]}
			r.Key, r.Value = nil, bytes.Clone(r.Value)
			b.records, b.bytes = append(b.records, r), b.bytes+len(r.Value)+overhead
		}
	}
	b.batches++
}

// take empties the backlog. It returns the records in the order to fold them, and how many of the first are to teach
// the census. In a large backlog those are a fixed sample of the players, which is enough until the next refit.
func (b *backlog) take() (records []playerRecord, lessons int) {
	records, lessons = b.records, len(b.records)
	if b.batches > 1 {
		slices.SortFunc(records, func(a, b playerRecord) int {
			return cmp.Or(cmp.Compare(a.player, b.player), cmp.Compare(a.Offset, b.Offset))
		})
		lessons = backlogLessons
	}
	*b = backlog{}
	return records, lessons
}
