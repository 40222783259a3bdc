package pipeline

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/fetch"
)

const (
	fetchWait  = 2 * time.Second
	fetchBytes = 512 << 10
	// staleLeaderFor is how long a broker that was paused and replaced may go on answering as the leader, with its shorter log.
	staleLeaderFor = 5 * time.Second
)

// fetcher reads one partition, reusing its memory from batch to batch.
type fetcher struct {
	topic *Topic
	batch Batch
	arena []byte
	// pastEndSince is when the partition was first said to end before batch.Next, or zero if it has been read since.
	pastEndSince time.Time
}

// next fetches the batch that follows, waiting out a broker's absence.
func (f *fetcher) next(ctx context.Context, wait time.Duration) error {
	return Retry(ctx, f.topic.log.logger, "Kafka", func() error {
		err := f.fetch(ctx, wait)
		f.topic.note("reading", err)
		return err
	})
}

func (f *fetcher) fetch(ctx context.Context, wait time.Duration) error {
	b, t := &f.batch, f.topic
	b.Asked = time.Now()
	answer, err := f.ask(ctx, wait)
	if errors.Is(err, kafka.OffsetOutOfRange) {
		bounds, err := t.PartitionBounds(ctx, b.Partition)
		if err != nil {
			return err
		}
		if b.Next > bounds.End && f.pastEndSince.IsZero() {
			f.pastEndSince = time.Now()
		}
		if b.Next < bounds.Start || b.Next > bounds.End && time.Since(f.pastEndSince) > staleLeaderFor {
			return Permanent(&GapError{Topic: t.Name, Partition: b.Partition, Offset: b.Next, Bounds: bounds})
		}
	}
	if err != nil {
		return err
	}

	f.pastEndSince = time.Time{}
	b.Records, b.End, f.arena = b.Records[:0], answer.HighWatermark, f.arena[:0]
	next := b.Next
	if stream, ok := answer.RecordSet.Records.(*protocol.RecordStream); ok {
		aborted := abortedTransactions(answer.AbortedTransactions)
		for _, records := range stream.Records {
			if next, err = f.copy(records, next, aborted.counts(records)); err != nil {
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

// ask fetches what is committed. The client's own Fetch does not say which transactions were aborted.
func (f *fetcher) ask(ctx context.Context, wait time.Duration) (*fetch.ResponsePartition, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client := f.topic.log.client
	message, err := client.Transport.RoundTrip(ctx, client.Addr, &fetch.Request{
		ReplicaID: -1, SessionID: -1, SessionEpoch: -1, IsolationLevel: int8(kafka.ReadCommitted),
		MaxWaitTime: int32(wait.Milliseconds()), MinBytes: 1, MaxBytes: fetchBytes,
		Topics: []fetch.RequestTopic{{Topic: f.topic.Name, Partitions: []fetch.RequestPartition{{
			Partition: int32(f.batch.Partition), FetchOffset: f.batch.Next, PartitionMaxBytes: fetchBytes, CurrentLeaderEpoch: -1, LogStartOffset: -1,
		}}}},
	})
	if err != nil {
		return nil, err
	}
	response := message.(*fetch.Response)
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return nil, protocol.ErrNoPartition
	}
	answer := &response.Topics[0].Partitions[0]
	if code := cmp.Or(answer.ErrorCode, response.ErrorCode); code != 0 {
		return nil, kafka.Error(code)
	}
	return answer, nil
}

// abortedTransactions are those of one fetch whose end has not been read yet.
type abortedTransactions []fetch.ResponseTransaction

// counts reports whether a stored batch is to be read. It must be given each in order.
func (a *abortedTransactions) counts(records kafka.RecordReader) bool {
	within := func(producer, offset int64) func(fetch.ResponseTransaction) bool {
		return func(t fetch.ResponseTransaction) bool { return t.ProducerID == producer && t.FirstOffset <= offset }
	}
	switch batch := records.(type) {
	case *protocol.ControlBatch:
		*a = slices.DeleteFunc(*a, within(batch.ProducerID, batch.BaseOffset))
		return false
	case *protocol.RecordBatch:
		return !slices.ContainsFunc(*a, within(batch.ProducerID, batch.BaseOffset))
	}
	return true
}

// copy steps over the records at or after next, appends them if they count, and returns the offset that follows them.
func (f *fetcher) copy(records kafka.RecordReader, next int64, counts bool) (int64, error) {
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
		if next = r.Offset + 1; counts {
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
