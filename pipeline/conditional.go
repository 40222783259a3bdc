package pipeline

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"github.com/segmentio/kafka-go"
)

// Kafka takes a write whenever it arrives, even from a learner that was replaced
// long ago. So a write that must not be made twice carries its own condition,
// and the readers decide it. They need only the log for that, and so all agree.

// conditionHeader is "OFFSET TOKEN": the writer had read the partition up to
// OFFSET, and the records of one write share a TOKEN.
const conditionHeader = "questlog-unless-since"

// Reach is how far, in records, a conditional write may land past what its writer
// had read. A later one is void, which bounds what a reader has to look back over.
const Reach = 50_000

// Condition is what came of a record's condition.
type Condition uint8

const (
	// Unconditional is a record that has none.
	Unconditional Condition = iota
	// Held means that the record counts.
	Held
	// Failed means that it is void.
	Failed
)

// AppendUnlessOvertaken appends one player's entries, whose writer knows of all that
// player's conditional writes below the offset since. If another of those lands between
// there and these, every reader finds them Overtaken.
// It returns the offset of the last entry. Whoever reads that record learns the outcome.
func (l *Log) AppendUnlessOvertaken(ctx context.Context, since int64, entries ...Entry) (int64, error) {
	value := strconv.AppendUint(append(strconv.AppendInt(nil, since, 10), ' '), rand.Uint64(), 16)
	headers := []kafka.Header{{Key: conditionHeader, Value: value}}
	records := make([]Record, len(entries))
	for i, e := range entries {
		records[i] = Record{Key: e.record.Key, Value: e.record.Value, Headers: headers}
	}
	home := l.homeOf(records[0].Key)
	next, err := l.Events.Produce(ctx, home, records...)
	l.acked[home].raise(records[0].Key, next)
	return next - 1, err
}

// WasOvertaken reads the outcome of a conditional write from the log.
func (l *Log) WasOvertaken(ctx context.Context, partition int, offset int64) (overtaken bool, err error) {
	err = l.Events.Follow(ctx, partition, offset, func(batch *Batch) error {
		if len(batch.Records) == 0 {
			return nil
		}
		overtaken = batch.Records[0].Condition == Failed
		return io.EOF
	})
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return overtaken, err
}

// conditional is a record that has a condition.
type conditional struct {
	offset        int64
	player, token uint64
}

func conditionOf(r *Record) (c conditional, since int64, ok bool) {
	offset, token, ok := bytes.Cut(r.Header(conditionHeader), []byte(" "))
	if !ok {
		return c, 0, false
	}
	since, err := strconv.ParseInt(string(offset), 10, 64)
	return conditional{offset: r.Offset, player: xxhash.Sum64(r.Key), token: xxhash.Sum64(token)}, since, err == nil && since >= 0
}

// conditionChecker decides the conditions of one partition as it is read.
type conditionChecker struct {
	topic     *Topic
	partition int
	// recent has every conditional record, void or not, from the offset from up to where reading has come.
	// Counting void ones too means that no outcome depends on another.
	recent []conditional
	from   int64
}

// check sets the Condition of the next batch's records.
func (r *conditionChecker) check(ctx context.Context, batch *Batch) error {
	for i := range batch.Records {
		record := &batch.Records[i]
		c, since, ok := conditionOf(record)
		if !ok {
			continue
		}
		if record.Condition = Failed; c.offset-since <= Reach {
			if err := r.lookBack(ctx, since); err != nil {
				return err
			}
			if !r.hasRival(c, since) {
				record.Condition = Held
			}
		}
		r.recent = append(r.recent, c)
	}
	r.from = max(r.from, batch.Next-Reach)
	for len(r.recent) > 0 && r.recent[0].offset < r.from {
		r.recent = r.recent[1:]
	}
	return nil
}

func (r *conditionChecker) hasRival(c conditional, since int64) bool {
	for _, earlier := range slices.Backward(r.recent) {
		if earlier.offset < since {
			break
		}
		if earlier.player == c.player && earlier.token != c.token {
			return true
		}
	}
	return false
}

// lookBack extends recent down to an offset, which only a reader that has just started needs to do.
func (r *conditionChecker) lookBack(ctx context.Context, to int64) error {
	if to >= r.from {
		return nil
	}
	var older []conditional
	f := fetcher{topic: r.topic, batch: Batch{Partition: r.partition, Next: to}}
	for f.batch.Next < r.from {
		var gap *GapError
		switch err := f.next(ctx, fetchWait); {
		case errors.As(err, &gap) && gap.Offset < gap.Bounds.Start:
			// Retention took any rival. Nearly all writes have none, and voiding them would lose boards that games were given.
			f.batch.Next = gap.Bounds.Start
			continue
		case err != nil:
			return err
		}
		for i := range f.batch.Records {
			if c, _, ok := conditionOf(&f.batch.Records[i]); ok && c.offset < r.from {
				older = append(older, c)
			}
		}
	}
	r.recent, r.from = append(older, r.recent...), to
	return nil
}
