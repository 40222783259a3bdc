package importer

import (
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/events"
)

// copySlots makes a table of 16 MiB.
const copySlots = 1 << 20

// copies counts, in one pass, the events that the store will take for a copy of
// an earlier one. Each event overwrites a slot, so a copy that comes a million
// events after its original may be missed, and the count is a lower bound.
type copies struct {
	slots           []copySlot
	count, files    int
	first, original int // lines
	// pending are looked up together, so that the processor can fetch their slots at once.
	pending []copySlot
}

type copySlot struct {
	key  uint64
	line int
}

func (c *copies) add(line int, e *events.Event) {
	c.pending = append(c.pending, copySlot{e.Key()*31 + xxhash.Sum64String(e.Player), line})
	if len(c.pending) == 1024 {
		c.lookUp()
	}
}

func (c *copies) lookUp() {
	if c.slots == nil {
		c.slots = make([]copySlot, copySlots)
	}
	for _, event := range c.pending {
		if slot := &c.slots[event.key%copySlots]; slot.key != event.key {
			*slot = event
		} else if c.count++; c.count == 1 {
			c.first, c.original = event.line, slot.line
		}
	}
	c.pending = c.pending[:0]
}

func (c *copies) notes() []string {
	c.lookUp()
	if c.count == 0 {
		return nil
	}
	note := fmt.Sprintf("events with the id, player and time of an earlier one are stored once, even if they differ: at least %d", c.count)
	if c.files <= 1 {
		note += fmt.Sprintf(", such as lines %d and %d", c.original, c.first)
	}
	return []string{note}
}
