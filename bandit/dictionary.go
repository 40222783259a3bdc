package bandit

import (
	"strings"
	"sync"
	"sync/atomic"
)

const (
	dictionarySize = 1 << 16
	maxSharedName  = 128 // bytes
)

// dictionary numbers the names of quests, types and directors, so that a million
// players do not each spell them out. It is only a saving: its numbers never
// leave the process, and a name that finds it full is spelled out after all.
type dictionary struct {
	numbers sync.Map // from name to uint64
	names   [dictionarySize]string
	adding  sync.Mutex
	last    atomic.Uint64
}

var sharedNames dictionary

// number returns name's number, or 0 if it has none. A nil dictionary numbers nothing.
func (d *dictionary) number(name string) uint64 {
	if d == nil || len(name) > maxSharedName {
		return 0
	}
	if n, ok := d.numbers.Load(name); ok {
		return n.(uint64)
	}
	if d.last.Load() == dictionarySize-1 {
		return 0
	}
	d.adding.Lock()
	defer d.adding.Unlock()
	if n, ok := d.numbers.Load(name); ok {
		return n.(uint64)
	}
	n := d.last.Load() + 1
	if n == dictionarySize {
		return 0
	}
	d.names[n] = strings.Clone(name) // name may be a slice of a large buffer
	d.numbers.Store(d.names[n], n)
	d.last.Store(n)
	return n
}
