package pipeline

import (
	"context"
	"sync"
	"time"
)

// An acknowledgement gives the offsets of a write. So a reader in the writer's process that has come as far as the first
// of them knows the next records of the log without a fetch, and decides their conditions just as every other reader will.

const (
	// A process that has written the last soleWriterRun records of a partition is taken to be its only writer. Its reader then
	// sends no fetch for ownWait after each acknowledgement, which is the most that this delays another's record.
	soleWriterRun = 256
	ownWait       = 20 * time.Millisecond
	// ownBytes is how much is kept for a reader. One that is further behind fetches.
	ownBytes = 256 << 10
)

// ownWrites passes what Kafka has acknowledged of one partition from its producer to a reader.
type ownWrites struct {
	// added wakes the reader.
	added chan struct{}

	mu sync.Mutex
	// records have yet to be taken. They follow each other in the log, up to the offset next.
	records []Record
	size    int
	next    int64
	// run counts the records before next with no other writer's among them.
	run int
	// sent and acknowledged are when the last write was.
	sent, acknowledged time.Time
}

// add takes writes that were stamped with the time at which they were sent, and stored from an offset on.
func (o *ownWrites) add(writes []*write, first int64, sent time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if first != o.next {
		o.run = 0
		o.drop()
	}
	o.next, o.sent, o.acknowledged = first, sent, time.Now()
	stamp := believable(time.UnixMilli(sent.UnixMilli()))
	for _, w := range writes {
		for _, r := range w.records {
			o.records = append(o.records, Record{Key: r.Key, Value: r.Value, Headers: r.Headers, Offset: o.next, Time: stamp})
			o.next++
		}
		o.size, o.run = o.size+w.size, o.run+len(w.records)
	}
	if o.size > ownBytes {
		o.run = 0
		o.drop()
	}
	select {
	case o.added <- struct{}{}:
	default:
	}
}

func (o *ownWrites) drop() {
	clear(o.records)
	o.records, o.size = o.records[:0], 0
}

// fill replaces a batch with the one that follows it, and reports whether it could. It waits for a write only if one is likely to come.
func (o *ownWrites) fill(ctx context.Context, b *Batch) bool {
	for ctx.Err() == nil {
		filled, wait := o.take(b)
		if filled || wait <= 0 {
			return filled
		}
		select {
		case <-o.added:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return false
}

func (o *ownWrites) take(b *Batch) (filled bool, wait time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	first := o.next - int64(len(o.records))
	if b.Next < first {
		return false, 0
	}
	defer o.drop()
	if b.Next < o.next {
		b.Records = append(b.Records[:0], o.records[b.Next-first:]...)
		b.Next, b.End, b.Asked = o.next, max(o.next, b.End), o.sent
		return true, 0
	}
	if o.run < soleWriterRun || b.End > b.Next {
		return false, 0
	}
	return false, ownWait - time.Since(o.acknowledged)
}
