package state

import (
	"encoding/binary"
	"math"
	"sync"

	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/quest"
	"github.com/questlog/questlog/wire"
)

// Quests is the directors' part of a state: a list of records, of which the first may be a checkpoint and the rest are events.
// Two lists joined are a list, so an event is stored without reading what came before it.
//
// A record is its length in four bytes, its kind, one more than its offset in the log, and its body. A checkpoint has the offset of its last event.
type Quests string

// NoOffset is that of an event which was not read from the log in use.
const NoOffset = -1

const checkpointKind, eventKind = 0, 1

// AppendEvent appends the record of an event that is later in the log than those before it.
func AppendEvent(data []byte, e *player.Event, offset int64) []byte {
	w := wire.Writer{Data: openRecord(data, eventKind, offset), Plain: true}
	e.Write(&w)
	return closeRecord(w.Data, len(data))
}

func openRecord(data []byte, kind byte, offset int64) []byte {
	return binary.AppendUvarint(append(data, 0, 0, 0, 0, kind), uint64(offset+1))
}

func closeRecord(data []byte, start int) []byte {
	binary.LittleEndian.PutUint32(data[start:], uint32(len(data)-start-4))
	return data
}

type record struct {
	checkpoint bool
	offset     int64
	body       string
}

// next cuts off the first record. It fails if there is none.
func (q Quests) next() (record, Quests, error) {
	r := wire.NewReader(string(q))
	size := int(r.Uint32())
	if size > len(r.Rest()) {
		return record{}, "", wire.ErrDamaged
	}
	rest := Quests(r.Rest()[size:])
	r = wire.NewReader(r.Rest()[:size])
	first := record{r.Count(eventKind) == checkpointKind, int64(r.Count(math.MaxInt)) - 1, r.Rest()}
	if r.Failed() {
		return record{}, "", wire.ErrDamaged
	}
	return first, rest, nil
}

// Cut parts the records before an offset from the rest. If a checkpoint reaches that far, it is among the first, and exact is false.
// Damage is left for whoever reads them.
func (q Quests) Cut(offset int64) (before, from Quests, exact bool) {
	exact = true
	for from = q; from != ""; {
		first, rest, err := from.next()
		if err != nil || first.offset >= offset && !first.checkpoint {
			break
		}
		from, exact = rest, first.offset < offset && exact
	}
	return q[:len(q)-len(from)], from, exact
}

// Outline is what can be told of Quests without folding them.
type Outline struct {
	// Next is the offset after that of the last record, and Events how many follow the checkpoint.
	Next   int64
	Events int
	last   record
}

// Outline reads the records' headers.
func (q Quests) Outline() (o Outline) {
	for q != "" {
		first, rest, err := q.next()
		if err != nil {
			break
		}
		if q, o.last, o.Next = rest, first, max(o.Next, first.offset+1); !first.checkpoint {
			o.Events++
		}
	}
	return o
}

// Time returns that of the last event, in Unix milliseconds.
func (o Outline) Time() int64 {
	r := wire.NewReader(o.last.body)
	if o.last.checkpoint {
		return r.Int()
	}
	var e player.Event
	r.Plain = true
	e.Read(r, nil)
	return quest.Dated(e.Time, e.Received)
}

// Events returns those of a list that has no checkpoint.
func (q Quests) Events() ([]player.Event, error) {
	_, events, err := q.read(nil, nil)
	return events, err
}

// read returns the checkpoint, which may be empty, and appends the events after it to tail.
func (q Quests) read(tail []player.Event, arena *quest.Arena) (checkpoint string, _ []player.Event, err error) {
	for whole := q; q != ""; {
		first, rest, err := q.next()
		if err != nil || first.checkpoint && len(q) != len(whole) {
			return "", nil, wire.ErrDamaged
		}
		r := wire.NewReader(first.body)
		if q = rest; first.checkpoint {
			r.Int()
			checkpoint = r.Rest()
			continue
		}
		r.Plain, tail = true, append(tail, player.Event{})
		tail[len(tail)-1].Read(r, arena)
		if err := r.Close(); err != nil {
			return "", nil, err
		}
	}
	return checkpoint, tail, nil
}

// Restored is the fold of some Quests, in memory that is used again once it is released.
type Restored struct {
	Player player.Player
	arena  quest.Arena
	tail   []player.Event
}

var spareRestored = sync.Pool{New: func() any { return new(Restored) }}

// Release ends the use of the Player and its boards. Their text stays valid.
func (r *Restored) Release() {
	r.arena.Reset()
	spareRestored.Put(r)
}

// Restore folds the records.
func (q Quests) Restore() (*Restored, error) {
	r := spareRestored.Get().(*Restored)
	checkpoint, tail, err := q.read(r.tail[:0], &r.arena)
	if err != nil {
		return nil, err
	}
	r.tail = tail
	if err := r.Player.Restore(&r.arena, checkpoint, tail...); err != nil {
		return nil, err
	}
	return r, nil
}

// AppendCheckpoint appends one record that stands for all of q.
func (q Quests) AppendCheckpoint(data []byte) ([]byte, error) {
	r := spareRestored.Get().(*Restored)
	defer r.Release()
	checkpoint, tail, err := q.read(r.tail[:0], &r.arena)
	if err != nil || len(tail) == 0 {
		return append(data, q...), err
	}
	r.tail = tail
	outline := q.Outline()
	header := binary.AppendVarint(openRecord(data, checkpointKind, outline.Next-1), outline.Time())
	next, err := player.Advance(header, &r.arena, checkpoint, tail...)
	return closeRecord(next, len(data)), err
}
