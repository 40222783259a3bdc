package ingest

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/events/columnar"
	"github.com/questlog/questlog/pipeline"
)

const (
	// insertBytes of JSON make an insert due at once. At most one insert is in
	// flight while the next gathers, which bounds the memory that ingest holds.
	insertBytes = 40 << 20
	// insertEvery spaces out smaller inserts. Each makes a part, and ClickHouse
	// stalls if parts come faster than it can merge them.
	insertEvery = 250 * time.Millisecond
	// catchUpWait is how long an insert waits to fill up while the log has more to read.
	catchUpWait = 2 * time.Second
	// One that has busyBytes waits as long, unless nothing comes for insertEvery. Larger parts are merged fewer times.
	busyBytes = 2 << 20
	// drainTimeout is how long an insert in flight may take once the claim has ended.
	drainTimeout = 5 * time.Second
)

// chunk is one fetched batch, decoded.
type chunk struct {
	events    columnar.Batch
	rejects   []*pipeline.Reject
	bytes     int
	partition int
	next      int64
	// behind is true if the partition had more to read.
	behind bool
}

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// load stores the claimed partitions: each is decoded in its own goroutine,
// their chunks are gathered into one insert, and offsets are committed after it.
// A crash in between stores events again, and readers collapse the copies.
func (s *Service) load(ctx context.Context, claim *pipeline.Claim) error {
	if err := s.log.ReadNotices(ctx); err != nil {
		return err
	}
	decoded, gathered := make(chan *chunk), make(chan []*chunk)
	stages, ctx := errgroup.WithContext(ctx)
	for partition, offset := range claim.Offsets {
		stages.Go(func() error { return s.follow(ctx, partition, offset, decoded) })
	}
	stages.Go(func() error {
		defer close(gathered)
		gather(ctx, decoded, gathered)
		return nil
	})
	stages.Go(func() error {
		// Only this stage waits for ClickHouse, so the others route events meanwhile.
		if err := s.store.Migrate(ctx); err != nil {
			return err
		}
		if err := s.reportGapsBefore(ctx, claim); err != nil {
			return err
		}
		for batch := range gathered {
			if err := s.insert(ctx, batch); err != nil {
				return err
			}
			for _, c := range batch {
				claim.Commit(c.partition, c.next)
				chunks.Put(c)
			}
		}
		return nil
	})
	return stages.Wait()
}

// gather groups chunks into inserts until ctx ends.
func gather(ctx context.Context, in <-chan *chunk, out chan<- []*chunk) {
	var (
		batch              []*chunk
		size               int
		behind             = map[int]bool{}
		last, open, latest time.Time
	)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		// The few milliseconds let the other partitions of one request join the same insert.
		due := later(last.Add(insertEvery), open.Add(5*time.Millisecond))
		if len(behind) > 0 {
			due = open.Add(catchUpWait)
		} else if size >= busyBytes {
			due = open.Add(min(latest.Sub(open)+insertEvery, catchUpWait))
		}
		receive, send, wake := in, out, timer.C
		switch wait := time.Until(due); {
		case size >= insertBytes:
			receive, wake = nil, nil
		case len(batch) == 0:
			send, wake = nil, nil
		case wait > 0:
			send = nil
			timer.Reset(wait)
		}
		select {
		case c := <-receive:
			if len(batch) == 0 {
				open = time.Now()
			}
			batch, size, latest = append(batch, c), size+c.bytes, time.Now()
			if behind[c.partition] = true; !c.behind {
				delete(behind, c.partition)
			}
		case send <- batch:
			if size > 0 {
				last = time.Now()
			}
			batch, size = nil, 0
		case <-wake:
		case <-ctx.Done():
			return
		}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// insert stores chunks, waiting for as long as ClickHouse is away.
func (s *Service) insert(ctx context.Context, batch []*chunk) error {
	var (
		valid   []*columnar.Batch
		count   int
		rejects []*pipeline.Reject
	)
	for _, c := range batch {
		valid, count, rejects = append(valid, &c.events), count+c.events.Len(), append(rejects, c.rejects...)
	}
	// An attempt in flight may finish after ctx ends, so that a clean stop does not repeat it.
	attempt, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(drainTimeout, cancel) })()
	if count > 0 {
		if err := pipeline.Retry(ctx, s.logger, "ClickHouse", func() error { return s.store.InsertEvents(attempt, valid...) }); err != nil {
			return err
		}
		s.stored.Add(float64(count))
	}
	if len(rejects) > 0 {
		if err := pipeline.Retry(ctx, s.logger, "ClickHouse", func() error { return s.store.InsertRejects(attempt, rejects) }); err != nil {
			return err
		}
		s.rejected.Add(float64(len(rejects)))
	}
	return nil
}
