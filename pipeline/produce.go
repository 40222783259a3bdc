package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/segmentio/kafka-go"
	"go.uber.org/zap"
)

const (
	// MaxRecordSize is the most that one record may hold. With its framing it
	// stays under Kafka's default limit of 1 MiB on a batch.
	MaxRecordSize = 900 << 10
	// produceTimeout is how long a write is retried before the caller hears that it failed.
	produceTimeout = 5 * time.Second
	// produceQueue is how many writes may wait for one partition.
	produceQueue = 1024
	// compressFrom is the size at which a batch is worth compressing.
	compressFrom = 4 << 10
)

// ErrUnavailable means that Kafka did not acknowledge a write. The records may
// or may not be in the log; sending them again is safe.
var ErrUnavailable = errors.New("no acknowledgement from Kafka")

// producer writes to one partition with one request in flight. Whatever queues
// up meanwhile goes out together in the next, so an idle partition adds no delay
// and a busy one batches, with no timer to tune.
type producer struct {
	topic     *Topic
	partition int
	queue     chan *write
	// reader, unless nil, is given what is acknowledged.
	reader atomic.Pointer[ownWrites]
}

// write is records that go out in one request, and what came of it.
type write struct {
	records  []Record
	size     int
	deadline time.Time

	done chan struct{}
	next int64 // the offset after the last record
	err  error
}

// Produce appends records to a partition, in order, and returns the offset that
// follows them once every in-sync replica has them. A retry may write them twice.
func (t *Topic) Produce(ctx context.Context, partition int, records ...Record) (int64, error) {
	writes, err := t.enqueue(ctx, partition, records)
	if err != nil {
		return 0, err
	}
	return t.await(ctx, writes)
}

func (r *Record) size() int {
	size := len(r.Key) + len(r.Value) + 32
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value) + 8
	}
	return size
}

func (t *Topic) enqueue(ctx context.Context, partition int, records []Record) ([]*write, error) {
	p := t.producer(partition)
	var writes []*write
	for limit := int(t.batchSize.Load()); len(records) > 0; {
		w := &write{deadline: time.Now().Add(produceTimeout), done: make(chan struct{})}
		if records[0].size() > MaxRecordSize {
			return nil, fmt.Errorf("a record of %d bytes is too large for %s", records[0].size(), t.Name)
		}
		n := 0
		for ; n == 0 || n < len(records) && w.size+records[n].size() <= limit; n++ {
			w.size += records[n].size()
		}
		w.records, records = records[:n], records[n:]
		select {
		case p.queue <- w:
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", ErrUnavailable, ctx.Err())
		case <-t.log.closing.Done():
			return nil, fmt.Errorf("%w: the log is closed", ErrUnavailable)
		}
		writes = append(writes, w)
	}
	return writes, nil
}

func (t *Topic) await(ctx context.Context, writes []*write) (next int64, err error) {
	for _, w := range writes {
		select {
		case <-w.done:
		case <-ctx.Done():
			return 0, fmt.Errorf("%w: %w", ErrUnavailable, ctx.Err())
		case <-t.log.closing.Done():
			return 0, fmt.Errorf("%w: the log is closed", ErrUnavailable)
		}
		if w.err != nil {
			return 0, fmt.Errorf("%w: %w", ErrUnavailable, w.err)
		}
		next = w.next
	}
	return next, nil
}

func (t *Topic) producer(partition int) *producer {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.producers[partition]
	if p == nil {
		p = &producer{topic: t, partition: partition, queue: make(chan *write, produceQueue)}
		t.producers[partition] = p
		t.log.background.Go(func() { p.run(t.log.closing) })
	}
	return p
}

func (p *producer) run(ctx context.Context) {
	var waiting *write
	for {
		if waiting == nil {
			select {
			case waiting = <-p.queue:
			case <-ctx.Done():
				return
			}
		}
		var writes []*write
		for size, limit := 0, int(p.topic.batchSize.Load()); size == 0 || waiting != nil && size+waiting.size <= limit; {
			writes, size = append(writes, waiting), size+waiting.size
			select {
			case waiting = <-p.queue:
			default:
				waiting = nil
			}
		}
		next, err := p.send(ctx, writes)
		if err != nil && ctx.Err() == nil {
			p.failed(writes, err)
		}
		p.topic.note(writing, err)
		for _, w := range writes {
			next += int64(len(w.records))
			w.next, w.err = next, err
			close(w.done)
		}
	}
}

// failed logs the cause, which callers do not pass on to games, and learns what it can from a refusal.
func (p *producer) failed(writes []*write, err error) {
	t := p.topic
	t.failures.Do(func() {
		t.log.logger.Warn("Kafka did not take a write", zap.String("topic", t.Name), zap.Int("partition", p.partition), zap.Error(err))
	})
	size, largest := 0, 0
	for _, w := range writes {
		size += w.size
		for i := range w.records {
			largest = max(largest, w.records[i].size())
		}
	}
	if t == t.log.Events && refusedByKafka(err) {
		t.log.refusals.probeSize.Store(int64(largest))
	}
	if tooLarge(err) && size > largest {
		t.batchSize.Store(min(t.batchSize.Load(), int64(size/2)))
	}
}

// send returns the offset of the first record.
func (p *producer) send(ctx context.Context, writes []*write) (int64, error) {
	ctx, cancel := context.WithDeadline(ctx, writes[len(writes)-1].deadline)
	defer cancel()
	request := kafka.ProduceRequest{Topic: p.topic.Name, Partition: p.partition, RequiredAcks: kafka.RequireAll}
	if len(writes) > 16 || writes[0].size >= compressFrom {
		request.Compression = kafka.Snappy
	}
	var cause error
	base, err := backoff.Retry(ctx, func() (int64, error) {
		sent := time.Now()
		request.Records = &recordReader{writes: writes, time: sent}
		answer, err := p.topic.log.client.Produce(ctx, &request)
		if err == nil {
			if err = answer.Error; err == nil {
				// A broker that stamps records itself may store them otherwise than they were sent.
				if reader := p.reader.Load(); reader != nil && answer.LogAppendTime.IsZero() {
					reader.add(writes, answer.BaseOffset, sent)
				}
				return answer.BaseOffset, nil
			}
		}
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		if refusedByKafka(err) {
			return 0, Permanent(err)
		}
		return 0, err
	}, backoff.WithBackOff(newBackOff()))
	if err != nil {
		return 0, cause
	}
	return base, nil
}

// recordReader presents queued writes to kafka-go without allocating for each record.
type recordReader struct {
	writes     []*write
	time       time.Time
	index      int
	key, value recordBytes
	record     kafka.Record
}

func (r *recordReader) ReadRecord() (*kafka.Record, error) {
	if len(r.writes) > 0 && r.index == len(r.writes[0].records) {
		r.writes, r.index = r.writes[1:], 0
	}
	if len(r.writes) == 0 {
		return nil, io.EOF
	}
	from := &r.writes[0].records[r.index]
	r.index++
	// Retention reads the time, so it must never be an event's.
	r.record = kafka.Record{Time: r.time, Key: r.key.of(from.Key), Value: r.value.of(from.Value), Headers: from.Headers}
	return &r.record, nil
}

type recordBytes struct{ bytes.Reader }

func (b *recordBytes) of(data []byte) kafka.Bytes {
	if data == nil {
		return nil
	}
	b.Reset(data)
	return b
}

func (*recordBytes) Close() error { return nil }
