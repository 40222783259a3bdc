package importer

import (
	"crypto/sha256"
	"encoding/binary"
)

// digest identifies a row's content, or a player.
type digest [16]byte

func digestOf(data []byte) digest {
	sum := sha256.Sum256(data)
	return digest(sum[:16])
}

// filterWords makes a filter of 32 MiB. Of ten million distinct keys it takes
// about one in ten thousand for a repeat.
const filterWords = 4 << 20

// repeats finds the keys that may occur more than once, without holding every
// key: a Bloom filter never misses a repeat, and a later pass counts the few
// suspects exactly.
type repeats struct {
	filter   []uint64
	suspects map[digest]int // how often a later pass has met each
}

func newRepeats() *repeats {
	return &repeats{filter: make([]uint64, filterWords), suspects: make(map[digest]int)}
}

// add is called for every key in the first pass.
func (r *repeats) add(key digest) {
	seen := true
	for i := 0; i < len(key); i += 4 {
		bit := binary.LittleEndian.Uint32(key[i:]) % (filterWords * 64)
		word, mask := &r.filter[bit/64], uint64(1)<<(bit%64)
		seen = seen && *word&mask != 0
		*word |= mask
	}
	if seen {
		r.suspects[key] = 0
	}
}

func (r *repeats) suspected(key digest) bool {
	_, ok := r.suspects[key]
	return ok
}

// occurrence is called for every key in one later pass, and counts from 1.
func (r *repeats) occurrence(key digest) int {
	if !r.suspected(key) {
		return 1
	}
	r.suspects[key]++
	return r.suspects[key]
}
