package state

import (
	"encoding/binary"
	"math"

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
	e.Read(r)
	return quest.Dated(e.Time, e.Received)
}

// Read returns the checkpoint, which may be empty, and the events after it.
func (q Quests) Read() (checkpoint string, tail []player.Event, err error) {
	tail = make([]player.Event, 0, q.Outline().Events)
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
		tail[len(tail)-1].Read(r)
		if err := r.Close(); err != nil {
			return "", nil, err
		}
	}
	return checkpoint, tail, nil
}

// Restore replaces p with the fold of the records.
func (q Quests) Restore(p *player.Player) error {
	checkpoint, tail, err := q.Read()
	if err != nil {
		return err
	}
	return p.Restore(checkpoint, tail...)
}

// AppendCheckpoint appends one record that stands for all of q.
func (q Quests) AppendCheckpoint(data []byte) ([]byte, error) {
	checkpoint, tail, err := q.Read()
	if err != nil || len(tail) == 0 {
		return append(data, q...), err
	}
	outline := q.Outline()
	next, err := player.Advance(binary.AppendVarint(openRecord(data, checkpointKind, outline.Next-1), outline.Time()), checkpoint, tail...)
	return closeRecord(next, len(data)), err
}
