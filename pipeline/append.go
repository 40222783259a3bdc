package pipeline

import (
	"context"
	"errors"
	"hash/maphash"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/segmentio/kafka-go"

	"github.com/questlog/questlog/events"
)

// Entry is something to append to the events topic.
type Entry struct {
	// record is keyed by player.
	record Record
}

// Valid is the entry for an event of a player that events.Decode accepts.
func Valid(player string, data []byte) Entry {
	return Entry{record: Record{Key: []byte(player), Value: data}}
}

// spareEvents are for checking drafts. A new one takes several times the memory of the draft's JSON.
var spareEvents = sync.Pool{New: func() any { return new(events.Event) }}

// Drafted is the entry for an event that Questlog itself writes.
func Drafted(d events.Draft) (Entry, error) {
	data, err := d.JSON()
	if err != nil {
		return Entry{}, err
	}
	e := spareEvents.Get().(*events.Event)
	defer spareEvents.Put(e)
	if err := e.Decode(data, d.Time); err != nil {
		return Entry{}, err
	}
	return Valid(d.Player, data), nil
}

// The headers of a record that is on its way to rejects.
const (
	reasonHeader = "questlog-rejected"
	sourceHeader = "questlog-source"
	sizeHeader   = "questlog-size"
)

// Refused is the entry for bytes that are not an event. They travel through the
// log like any event, so they reach rejects even if ClickHouse is down. Source
// says where they came from, such as a file and line.
func Refused(data []byte, source, reason string) Entry {
	return Entry{record: Record{Key: []byte(playerIn(data)), Value: prefix(data), Headers: []kafka.Header{
		{Key: reasonHeader, Value: []byte(reason)},
		{Key: sourceHeader, Value: []byte(source)},
		{Key: sizeHeader, Value: strconv.AppendInt(nil, int64(len(data)), 10)},
	}}}
}

// Append writes entries to their players' partitions, keeping each player's in
// order, and returns once Kafka has acknowledged them all. After an error some
// may be in the log; appending them again is safe, as readers collapse copies.
// The entries' bytes must not change afterwards. A reject that was erased is left out.
func (l *Log) Append(ctx context.Context, entries ...Entry) error {
	byHome := make([][]Record, l.Homes())
	notices := l.Notices()
	for _, e := range entries {
		if e.record.Header(reasonHeader) != nil && notices.erasedReject(string(e.record.Key), e.record.Value) {
			continue
		}
		home := l.homeOf(e.record.Key)
		if byHome[home] == nil {
			share := len(entries) / len(byHome)
			byHome[home] = make([]Record, 0, share+share/2+1)
		}
		byHome[home] = append(byHome[home], e.record)
	}
	writes := make([][]*write, len(byHome))
	var failure error
	for home, records := range byHome {
		if len(records) > 0 && failure == nil {
			writes[home], failure = l.Events.enqueue(ctx, home, records)
		}
	}
	for home, records := range byHome {
		if len(records) == 0 {
			continue
		}
		next, err := l.Events.await(ctx, writes[home])
		if failure == nil {
			failure = err
		}
		for _, r := range records {
			l.acked[home].raise(r.Key, next)
		}
	}
	return failure
}

// Deliver is Append for a caller who has no one to answer: it waits for as long as Kafka is away, and says so.
func (l *Log) Deliver(ctx context.Context, entries ...Entry) error {
	return l.retryWrite(ctx, func() error { return l.Append(ctx, entries...) })
}

// retryWrite repeats a write until Kafka acknowledges it.
func (l *Log) retryWrite(ctx context.Context, write func() error) error {
	return Retry(ctx, l.logger, "Kafka to acknowledge", func() error {
		err := write()
		if err != nil && !errors.Is(err, ErrUnavailable) {
			return Permanent(err)
		}
		return err
	})
}

// acknowledged remembers, for each partition, how far this process has written
// for each player. Players share slots, which only makes a reader wait a little longer.
type acknowledged []partitionAcks

type partitionAcks [4096]atomic.Int64

var slotSeed = maphash.MakeSeed()

func (a *partitionAcks) slot(player []byte) *atomic.Int64 {
	return &a[maphash.Bytes(slotSeed, player)%uint64(len(a))]
}

func (a *partitionAcks) raise(player []byte, to int64) {
	slot := a.slot(player)
	for old := slot.Load(); old < to && !slot.CompareAndSwap(old, to); {
		old = slot.Load()
	}
}

// Written returns an offset of the player's home that lies past all that Kafka has
// acknowledged to this process for them. A reader that has reached it has seen those writes.
func (l *Log) Written(player string) int64 {
	return l.acked[l.Home(player)].slot([]byte(player)).Load()
}
