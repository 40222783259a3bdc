package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go"
	"golang.org/x/time/rate"
)

// Topic is one of the Log's Kafka topics.
type Topic struct {
	Name string

	log       *Log
	mu        sync.Mutex
	producers map[int]*producer
	// batchSize is the most bytes that go in one write. It falls if the broker takes less.
	batchSize atomic.Int64
	// failures spaces out the log's lines about failed writes.
	failures rate.Sometimes
}

// Record is one Kafka record. Offset, Time and Condition are set when it is read, but Time
// stays zero if the producer's timestamp cannot be right.
type Record struct {
	Key, Value []byte
	Headers    []kafka.Header
	Offset     int64
	Time       time.Time
	Condition  Condition
}

// Header returns the value of a header, or nil.
func (r *Record) Header(key string) []byte {
	for _, h := range r.Headers {
		if h.Key == key {
			return h.Value
		}
	}
	return nil
}

// Batch is consecutive records of one partition. Its memory is reused once the
// function that was given it returns.
type Batch struct {
	Partition int
	Records   []Record
	// Next is the offset to read or commit after the batch, and End is where the
	// partition ended when the batch was fetched.
	Next, End int64
	// Asked is when the fetch, or the write, was sent. End is no older than that.
	Asked time.Time
}

// All yields the records in order.
func (b *Batch) All() iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		for i := 0; i < len(b.Records) && yield(&b.Records[i]); i++ {
		}
	}
}

// Bounds are the offsets that a partition holds: from Start up to, not including, End.
type Bounds struct{ Start, End int64 }

// GapError says that an offset to be read is not in the log. Either retention
// took it before it was read, or the topic was made again.
type GapError struct {
	Topic     string
	Partition int
	Offset    int64
	Bounds    Bounds
}

func (e *GapError) Error() string {
	if e.Offset > e.Bounds.End {
		return fmt.Sprintf("partition %d of %s ends at offset %d but had been read up to %d: the log was truncated or replaced",
			e.Partition, e.Topic, e.Bounds.End, e.Offset)
	}
	return fmt.Sprintf("offsets %d to %d of partition %d of %s left the log before they were read",
		e.Offset, e.Bounds.Start-1, e.Partition, e.Topic)
}

// Bounds returns the offsets that each partition holds.
func (t *Topic) Bounds(ctx context.Context) ([]Bounds, error) {
	partitions, err := t.Partitions(ctx)
	if err != nil {
		return nil, err
	}
	asked := make([]int, partitions)
	for p := range asked {
		asked[p] = p
	}
	return t.bounds(ctx, asked...)
}

// awaitBounds is Bounds, waiting out a broker's absence.
func (t *Topic) awaitBounds(ctx context.Context) (bounds []Bounds, err error) {
	err = Retry(ctx, t.log.logger, "Kafka", func() (err error) {
		bounds, err = t.Bounds(ctx)
		return err
	})
	return bounds, err
}

// PartitionBounds returns the offsets that one partition holds.
func (t *Topic) PartitionBounds(ctx context.Context, partition int) (Bounds, error) {
	bounds, err := t.bounds(ctx, partition)
	if err != nil {
		return Bounds{}, err
	}
	return bounds[0], nil
}

func (t *Topic) bounds(ctx context.Context, partitions ...int) ([]Bounds, error) {
	var asked []kafka.OffsetRequest
	for _, p := range partitions {
		asked = append(asked, kafka.FirstOffsetOf(p), kafka.LastOffsetOf(p))
	}
	answer, err := t.log.client.ListOffsets(ctx, &kafka.ListOffsetsRequest{Topics: map[string][]kafka.OffsetRequest{t.Name: asked}})
	if err != nil {
		return nil, fmt.Errorf("list the offsets of %s: %w", t.Name, err)
	}
	found := map[int]kafka.PartitionOffsets{}
	for _, p := range answer.Topics[t.Name] {
		found[p.Partition] = p
	}
	bounds := make([]Bounds, len(partitions))
	for i, p := range partitions {
		offsets, ok := found[p]
		if !ok || offsets.Error != nil || offsets.FirstOffset < 0 || offsets.LastOffset < 0 {
			return nil, errors.Join(fmt.Errorf("partition %d of %s did not give its offsets", p, t.Name), offsets.Error)
		}
		bounds[i] = Bounds{Start: offsets.FirstOffset, End: offsets.LastOffset}
	}
	return bounds, nil
}

// Follow passes a partition's records to handle, from offset on, until ctx ends,
// handle fails or there is a *GapError. It waits out a broker's absence. The
// first batch comes without delay, even if it is empty.
func (t *Topic) Follow(ctx context.Context, partition int, offset int64, handle func(*Batch) error) error {
	return t.follow(ctx, partition, offset, nil, handle)
}

// FollowAsWriter is Follow for one reader in a process that also writes to the partition. It is given the
// same records, but fetches none of the process's own that directly follow what it has read.
func (t *Topic) FollowAsWriter(ctx context.Context, partition int, offset int64, handle func(*Batch) error) error {
	p, own := t.producer(partition), &ownWrites{added: make(chan struct{}, 1)}
	p.reader.Store(own)
	defer p.reader.CompareAndSwap(own, nil)
	return t.follow(ctx, partition, offset, own, handle)
}

func (t *Topic) follow(ctx context.Context, partition int, offset int64, own *ownWrites, handle func(*Batch) error) error {
	f := fetcher{topic: t, batch: Batch{Partition: partition, Next: offset}}
	conditions := conditionChecker{topic: t, partition: partition, from: offset}
	for wait := time.Millisecond; ; wait = fetchWait {
		before := f.batch.Next
		if own == nil || !own.fill(ctx, &f.batch) {
			if err := f.next(ctx, wait); err != nil {
				return err
			}
		}
		// Only the events topic has conditions and markers.
		if t == t.log.Events {
			if err := cmp.Or(conditions.check(ctx, &f.batch), t.log.heedMarkers(ctx, &f.batch)); err != nil {
				return err
			}
		}
		if f.batch.Next > before || wait != fetchWait {
			if err := handle(&f.batch); err != nil {
				return err
			}
		}
	}
}

// Scan passes handle the records that a partition holds now, and stops at its end.
func (t *Topic) Scan(ctx context.Context, partition int, handle func(*Batch) error) error {
	return t.ScanFrom(ctx, partition, 0, handle)
}

// ScanFrom is Scan for the records from an offset on.
func (t *Topic) ScanFrom(ctx context.Context, partition int, offset int64, handle func(*Batch) error) error {
	for {
		var bounds Bounds
		err := Retry(ctx, t.log.logger, "Kafka", func() (err error) {
			bounds, err = t.PartitionBounds(ctx, partition)
			return err
		})
		from := max(offset, bounds.Start)
		if err != nil || from >= bounds.End {
			return err
		}
		err = t.Follow(ctx, partition, from, func(b *Batch) error {
			if err := handle(b); err != nil || b.Next < min(bounds.End, b.End) {
				return err
			}
			return io.EOF
		})
		var gap *GapError
		if errors.Is(err, io.EOF) {
			return nil
		} else if !errors.As(err, &gap) {
			return err
		}
		// The start moved on while we read: carry on from the new one.
	}
}
