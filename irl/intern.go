package irl

import (
	"math/bits"
	"slices"

	"github.com/questlog/questlog/irl/story"
)

// hashIndex numbers values that its user stores. It holds no pointers and no
// keys, which makes millions of states cheap for the garbage collector.
type hashIndex struct {
	slots []slot // open addressing; the length is a power of two
	count int32
}

type slot struct {
	hash uint32
	id   int32 // plus one; zero is an empty slot
}

func mix(hash, word uint64) uint64 {
	hi, lo := bits.Mul64(hash^word^0xa0761d6478bd642f, 0x9e3779b97f4a7c15)
	return hi ^ lo
}

func (x *hashIndex) reset() {
	clear(x.slots)
	x.count = 0
}

// intern returns the id for which same is true, or else the next free id.
func (x *hashIndex) intern(hash uint64, same func(id int32) bool) (id int32, added bool) {
	if 2*int(x.count) >= len(x.slots) {
		x.grow()
	}
	short, mask := uint32(hash>>32^hash), uint32(len(x.slots)-1)
	for i := short & mask; ; i = (i + 1) & mask {
		switch s := &x.slots[i]; {
		case s.id == 0:
			x.count++
			*s = slot{short, x.count}
			return s.id - 1, true
		case s.hash == short && same(s.id-1):
			return s.id - 1, false
		}
	}
}

func (x *hashIndex) grow() {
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

// stateSet numbers states in the order they are added.
type stateSet struct {
	index hashIndex
	ends  []int32 // by id, where its words end
	words []uint64
}

func (s *stateSet) reset() {
	s.index.reset()
	s.ends, s.words = s.ends[:0], s.words[:0]
}

func (s *stateSet) at(id int32) story.State {
	if id == 0 {
		return s.words[:s.ends[0]]
	}
	return s.words[s.ends[id-1]:s.ends[id]]
}

func (s *stateSet) add(state story.State) (id int32, added bool) {
	var hash uint64
	for _, word := range state {
		hash = mix(hash, word)
	}
	id, added = s.index.intern(hash, func(id int32) bool { return slices.Equal(s.at(id), state) })
	if added {
		s.words = append(s.words, state...)
		s.ends = append(s.ends, int32(len(s.words)))
	}
	return id, added
}

// reserve takes the next number for something that is not a state.
func (s *stateSet) reserve() int32 {
	s.ends = append(s.ends, int32(len(s.words)))
	s.index.count++
	return s.index.count - 1
}

func (s *stateSet) bytes() int64 { return int64(8*len(s.words) + 28*int(s.index.count)) }
