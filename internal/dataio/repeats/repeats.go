// Package repeats counts the keys that a file has more than once, without holding every key.
package repeats

import (
	"crypto/sha256"
	"encoding/binary"
)

// Key identifies a row's content, or a player.
type Key [16]byte

// KeyOf returns the Key of some bytes.
func KeyOf(data []byte) Key {
	sum := sha256.Sum256(data)
	return Key(sum[:16])
}

const (
	// filterWords makes a filter of 32 MiB. Of ten million distinct keys it takes
	// about one in ten thousand for a repeat.
	filterWords = 4 << 20
	// fewKeys are held as they are, so that each small file in a folder does not cost a filter.
	fewKeys = 20_000
)

// Finder finds in a first pass the keys that may occur more than once: a Bloom filter
// never misses a repeat. A later pass counts the few suspects exactly. The zero Finder is empty.
type Finder struct {
	few      map[Key]bool
	filter   []uint64
	suspects map[Key]int // how often a later pass has met each
}

// Add is called for every key in the first pass.
func (f *Finder) Add(key Key) {
	if f.suspects == nil {
		f.few, f.suspects = map[Key]bool{}, map[Key]int{}
	}
	if len(f.few) == fewKeys {
		f.filter = make([]uint64, filterWords)
		for earlier := range f.few {
			f.mark(earlier)
		}
		f.few = nil
	}
	if f.mark(key) {
		f.suspects[key] = 0
	}
}

// mark remembers a key, and reports whether it may have been marked before.
func (f *Finder) mark(key Key) (seen bool) {
	if f.filter == nil {
		seen, f.few[key] = f.few[key], true
		return seen
	}
	seen = true
	for i := 0; i < len(key); i += 4 {
		bit := binary.LittleEndian.Uint32(key[i:]) % (filterWords * 64)
		word, mask := &f.filter[bit/64], uint64(1)<<(bit%64)
		seen = seen && *word&mask != 0
		*word |= mask
	}
	return seen
}

// Suspected reports whether a key may have been added more than once.
func (f *Finder) Suspected(key Key) bool {
	_, ok := f.suspects[key]
	return ok
}

// Occurrence is called for every key in one later pass, and counts from 1.
func (f *Finder) Occurrence(key Key) int {
	if !f.Suspected(key) {
		return 1
	}
	f.suspects[key]++
	return f.suspects[key]
}
