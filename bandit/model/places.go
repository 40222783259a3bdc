package model

import (
	"math/bits"

	"github.com/questlog/questlog/bandit/feature"
)

// places maps features to places in a list. Studying a player is mostly these look-ups, and a
// feature is a hash already, so this takes a third of the time that a map does.
type places struct {
	slots []slot // a power of two of them, under half in use
	used  int
}

type slot struct {
	key   feature.Feature
	place int // from 1; 0 is a free slot
}

func (p *places) clear() {
	const usual = 512
	if len(p.slots) != usual {
		p.slots = make([]slot, usual)
	}
	clear(p.slots)
	p.used = 0
}

func (p *places) slot(key feature.Feature) *slot {
	mask := uint64(len(p.slots) - 1)
	for i := uint64(key) * 0x9e3779b97f4a7c15 >> bits.LeadingZeros64(mask); ; i = (i + 1) & mask {
		if s := &p.slots[i]; s.place == 0 || s.key == key {
			return s
		}
	}
}

func (p *places) find(key feature.Feature) (int, bool) {
	place := p.slot(key).place
	return place - 1, place > 0
}

func (p *places) add(key feature.Feature, place int) {
	if p.used++; 2*p.used > len(p.slots) {
		old := p.slots
		p.slots = make([]slot, 2*len(old))
		for _, s := range old {
			if s.place > 0 {
				*p.slot(s.key) = s
			}
		}
	}
	*p.slot(key) = slot{key, place + 1}
}
