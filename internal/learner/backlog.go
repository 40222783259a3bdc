package learner

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/segmentio/kafka-go"

	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/wire"
)

// Reading a long-standing player from disk costs a hundred times what folding an event does. So where players
// do not all fit in memory, a backlog is gathered and then folded player by player, each in the order of the log.

const (
	// backlogBytes is how much a learner gathers, over all its partitions.
	backlogBytes = 96 << 20
	// A backlog is kept in 2^pileBits piles, compressed in blocks of blockSize, and unpacked a pile at a time.
	pileBits  = 6
	blockSize = 32 << 10
)

// backlog is records that are part of a player's state, and have yet to be folded. The zero value is empty.
type backlog struct {
	piles [1 << pileBits]pile
	// packed is the size of all the piles, and largest that of the largest once it is unpacked.
	packed, largest int
}

// pile has the records of a range of players' keys, so that the store is read and written in order.
type pile struct {
	blocks [][]byte
	open   wire.Writer
	size   int
}

// size is about the memory that it takes to hold and drain the backlog.
func (b *backlog) size() int { return b.packed + 3*b.largest }

// add copies in a record that belongs to the state of an id.
func (b *backlog) add(id string, r *pipeline.Record) {
	player := binary.BigEndian.Uint64(playerKey(id))
	p := &b.piles[player>>(64-pileBits)]
	w, before := &p.open, len(p.open.Data)
	w.Uint64(player)
	w.Int(r.Offset)
	w.Int(r.Time.UnixMilli())
	w.Bytes(r.Value)
	w.Count(len(r.Headers))
	for _, h := range r.Headers {
		w.Text(h.Key)
		w.Bytes(h.Value)
	}
	p.size += len(w.Data) - before
	b.packed, b.largest = b.packed+len(w.Data)-before, max(b.largest, p.size)
	if len(w.Data) >= blockSize {
		block := bytes.Clone(s2.Encode(nil, w.Data)) // without the room that it did not need
		b.packed += len(block) - len(w.Data)
		p.blocks, w.Data = append(p.blocks, block), w.Data[:0]
	}
}

// drain empties the backlog, and yields its records in the order to fold them.
func (b *backlog) drain() iter.Seq[*pipeline.Record] {
	piles := b.piles
	*b = backlog{}
	return func(yield func(*pipeline.Record) bool) {
		for i := range piles {
			records := piles[i].unpack()
			piles[i] = pile{}
			slices.SortFunc(records, func(a, b *playerRecord) int {
				return cmp.Or(cmp.Compare(a.player, b.player), cmp.Compare(a.Offset, b.Offset))
			})
			for _, r := range records {
				if !yield(&r.Record) {
					return
				}
			}
		}
	}
}

type playerRecord struct {
	player uint64
	pipeline.Record
}

func (p *pile) unpack() (records []*playerRecord) {
	read := func(block []byte) {
		for r := wire.NewReader(string(block)); r.Rest() != ""; {
			record := &playerRecord{r.Uint64(), pipeline.Record{Offset: r.Int(), Time: time.UnixMilli(r.Int()).UTC(), Value: []byte(r.Text())}}
			for range r.Len() {
				record.Headers = append(record.Headers, kafka.Header{Key: r.Text(), Value: []byte(r.Text())})
			}
			records = append(records, record)
		}
	}
	var block []byte
	for _, packed := range p.blocks {
		block, _ = s2.Decode(block, packed) // add wrote it
		read(block)
	}
	read(p.open.Data)
	return records
}
