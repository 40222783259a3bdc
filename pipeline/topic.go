package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
)

// Topic is one of the Log's Kafka topics.
type Topic struct {
	Name string

	log       *Log
	mu        sync.Mutex
	producers map[int]*producer
}

// Record is one Kafka record. Offset and Time are set when it is read, but Time
// stays zero if the producer's timestamp cannot be right.
type Record struct {
	Key, Value []byte
	Headers    []kafka.Header
	Offset     int64
	Time       time.Time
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
	// Asked is when the fetch was sent. End is no older than that.
	Asked time.Time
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
	f := fetcher{topic: t, batch: Batch{Partition: partition, Next: offset}}
	for wait := time.Millisecond; ; wait = fetchWait {
		before := f.batch.Next
		if err := Retry(ctx, t.log.logger, "Kafka", func() error { return f.fetch(ctx, wait) }); err != nil {
			return err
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
	for {
		var bounds Bounds
		err := Retry(ctx, t.log.logger, "Kafka", func() (err error) {
			bounds, err = t.PartitionBounds(ctx, partition)
			return err
		})
		if err != nil || bounds.Start == bounds.End {
			return err
		}
		err = t.Follow(ctx, partition, bounds.Start, func(b *Batch) error {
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

const (
	fetchWait  = 2 * time.Second
	fetchBytes = 512 << 10
)

// fetcher reads one partition, reusing its memory from batch to batch.
type fetcher struct {
	topic *Topic
	batch Batch
	arena []byte
}

func (f *fetcher) fetch(ctx context.Context, wait time.Duration) error {
	b, t := &f.batch, f.topic
	b.Asked = time.Now()
	answer, err := t.log.client.Fetch(ctx, &kafka.FetchRequest{
		Topic: t.Name, Partition: b.Partition, Offset: b.Next, MinBytes: 1, MaxBytes: fetchBytes, MaxWait: wait,
	})
	if err != nil {
		return err
	}
	if errors.Is(answer.Error, kafka.OffsetOutOfRange) {
		bounds, err := t.PartitionBounds(ctx, b.Partition)
		if err != nil {
			return err
		}
		if b.Next < bounds.Start || b.Next > bounds.End {
			return Permanent(&GapError{Topic: t.Name, Partition: b.Partition, Offset: b.Next, Bounds: bounds})
		}
	}
	if answer.Error != nil {
		return answer.Error
	}

	b.Records, b.End, f.arena = b.Records[:0], answer.HighWatermark, f.arena[:0]
	next := b.Next
	if stream, ok := answer.Records.(*protocol.RecordStream); ok {
		for _, records := range stream.Records {
			if next, err = f.copy(records, next); err != nil {
				return err
			}
		}
		if len(stream.Records) > 0 && next == b.Next && next < b.End {
			next++ // compaction has emptied the stored batch, and kafka-go does not say where that ends
		}
	}
	b.Next = next
	return nil
}

// copy appends the records at or after next, and returns the offset that follows
// them. It steps over the markers that transactional producers leave.
func (f *fetcher) copy(records kafka.RecordReader, next int64) (int64, error) {
	_, marker := records.(*protocol.ControlBatch)
	for {
		r, err := records.ReadRecord()
		if errors.Is(err, io.EOF) {
			return next, nil
		}
		if err != nil {
			return next, err
		}
		key, keyErr := f.take(r.Key)
		value, valueErr := f.take(r.Value)
		if err := errors.Join(keyErr, valueErr); err != nil {
			return next, err
		}
		if r.Offset < next {
			continue // a fetch starts at the head of a stored batch
		}
		if next = r.Offset + 1; !marker {
			f.batch.Records = append(f.batch.Records, Record{Key: key, Value: value, Headers: r.Headers, Offset: r.Offset, Time: believable(r.Time)})
		}
	}
}

// believable drops a timestamp that was left out, or given in another unit than milliseconds.
func believable(t time.Time) time.Time {
	const year2001, year2096 = 1e9, 4e9
	if seconds := t.Unix(); seconds < year2001 || seconds > year2096 {
		return time.Time{}
	}
	return t
}

func (f *fetcher) take(from kafka.Bytes) ([]byte, error) {
	if from == nil {
		return nil, nil
	}
	defer from.Close()
	n := from.Len()
	if f.arena == nil || len(f.arena)+n > cap(f.arena) {
		// Earlier records keep the old arena alive, so it need not be copied.
		f.arena = make([]byte, 0, max(2*cap(f.arena), n, 4<<10))
	}
	start := len(f.arena)
	f.arena = f.arena[:start+n]
	_, err := io.ReadFull(from, f.arena[start:])
	return f.arena[start : start+n : start+n], err
}
