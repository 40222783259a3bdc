// Package intern numbers states and other values, with little work for the garbage collector.
package intern

import (
	"math/bits"
	"slices"

	"github.com/questlog/questlog/irl/story"
)

// Index numbers values that its user stores. It holds no pointers and no
// keys, which makes millions of states cheap for the garbage collector.
type Index struct {
	slots []slot // open addressing; the length is a power of two
	count int32
}

type slot struct {
	hash uint32
	id   int32 // plus one; zero is an empty slot
}

// Mix adds a word to a hash.
func Mix(hash, word uint64) uint64 {
	hi, lo := bits.Mul64(hash^word^0xa0761d6478bd642f, 0x9e3779b97f4a7c15)
	return hi ^ lo
}

// Reset forgets every value, and keeps the memory.
func (x *Index) Reset() {
	clear(x.slots)
	x.count = 0
}

// Intern returns the id for which same is true, or else the next free id.
func (x *Index) Intern(hash uint64, same func(id int32) bool) (id int32, added bool) {
	if 2*int(x.count) >= len(x.slots) {
		x.grow()
	}
	s := x.slotOf(hash, same)
	if added = s.id == 0; added {
		x.count++
		*s = slot{shorten(hash), x.count}
	}
	return s.id - 1, added
}

func shorten(hash uint64) uint32 { return uint32(hash>>32 ^ hash) }

// slotOf returns the slot of the id for which same is true, or else the empty one where that belongs.
func (x *Index) slotOf(hash uint64, same func(id int32) bool) *slot {
	short, mask := shorten(hash), uint32(len(x.slots)-1)
	for i := short & mask; ; i = (i + 1) & mask {
		if s := &x.slots[i]; s.id == 0 || s.hash == short && same(s.id-1) {
			return s
		}
	}
}

func (x *Index) grow() {
	old := x.slots
	x.slots = make([]slot, max(256, 2*len(old)))
	mask := uint32(len(x.slots) - 1)
	for _, s := range old {
		if s.id == 0 {
			continue
		}
		i := s.hash & mask
		for x.slots[i].id != 0 {
			i = (i + 1) & mask
		}
		x.slots[i] = s
	}
}

// States numbers states in the order they are added.
type States struct {
	index Index
	ends  []int32 // by id, where its words end
	Words []uint64
}

// Reset forgets every state, and keeps the memory.
func (s *States) Reset() {
	s.index.Reset()
	s.ends, s.Words = s.ends[:0], s.Words[:0]
}

// At returns the state with a number. It must not be changed.
func (s *States) At(id int32) story.State {
	if id == 0 {
		return s.Words[:s.ends[0]]
	}
	return s.Words[s.ends[id-1]:s.ends[id]]
}

func hashOf(state story.State) (hash uint64) {
	for _, word := range state {
		hash = Mix(hash, word)
	}
	return hash
}

// Find returns the number of a state that has been added.
func (s *States) Find(state story.State) (id int32, known bool) {
	if len(s.index.slots) == 0 {
		return 0, false
	}
	at := s.index.slotOf(hashOf(state), func(id int32) bool { return slices.Equal(s.At(id), state) })
	return at.id - 1, at.id != 0
}

// Add numbers a copy of a state, unless it is known.
func (s *States) Add(state story.State) (id int32, added bool) {
	id, added = s.index.Intern(hashOf(state), func(id int32) bool { return slices.Equal(s.At(id), state) })
	if added {
		s.Words = append(s.Words, state...)
		s.ends = append(s.ends, int32(len(s.Words)))
	}
	return id, added
}

// Reserve takes the next number for something that is not a state.
func (s *States) Reserve() int32 {
	s.ends = append(s.ends, int32(len(s.Words)))
	s.index.count++
	return s.index.count - 1
}

// Bytes is about how much memory the states take.
func (s *States) Bytes() int64 { return int64(8*len(s.Words) + 28*int(s.index.count)) }
