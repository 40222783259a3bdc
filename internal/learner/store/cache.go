package store

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/maypok86/otter/v2"

	"github.com/questlog/questlog/internal/learner/state"
)

// The cache keeps quests as they are stored, and each request folds them again. They take a seventh of the room
// in that form, and hold no pointers: with folded players in memory, each garbage collection would hold up boards.

type cacheKey struct {
	partition *Partition
	id        string
}

// cachedPlayer is one id in memory. It is put in the cache before anything is read for it, so that the fold can tell it of all that the reading misses.
type cachedPlayer struct {
	// weight is about the bytes that it takes.
	weight atomic.Uint32

	mu sync.Mutex
	// identity is nil for an id that has no state. It has been read if hasIdentity is set, and quests have if hasQuests is.
	identity               *state.Identity
	hasIdentity, hasQuests bool
	// quests is only appended to or replaced, so requests can share its text. next is the offset after its last event.
	quests strings.Builder
	next   int64
	// tail counts the events after its checkpoint, and storedTail those since the fold was last asked to store one.
	tail, storedTail int
	// unread is how many bytes have been appended since the last request.
	unread int
}

const (
	// A player with more than mostUnread is no longer being asked about.
	mostUnread = 16 << 10
	// entrySize is about what a player takes in the cache, besides their state.
	entrySize = 300
)

func newCache() *otter.Cache[cacheKey, *cachedPlayer] {
	return otter.Must(&otter.Options[cacheKey, *cachedPlayer]{
		MaximumWeight: cachedBytes, Weigher: func(_ cacheKey, c *cachedPlayer) uint32 { return c.weight.Load() },
	})
}

// cached returns the id's entry, if it has one, without counting that as a use.
func (p *Partition) cached(id string) *cachedPlayer {
	entry, _ := p.disk.players.GetEntryQuietly(cacheKey{p, id})
	return entry.Value
}

// cache returns the id's entry, which it makes if need be.
func (p *Partition) cache(id string) *cachedPlayer {
	c, ok := p.disk.players.GetIfPresent(cacheKey{p, id})
	if !ok {
		c = new(cachedPlayer)
		c.weight.Store(entrySize)
		c, _ = p.disk.players.SetIfAbsent(cacheKey{p, strings.Clone(id)}, c)
	}
	return c
}

// reweigh tells the cache of a player's size, if that has changed. The caller holds c.mu.
func (p *Partition) reweigh(id string, c *cachedPlayer) {
	weight := uint32(entrySize + c.identity.Size() + c.quests.Cap())
	if c.weight.Swap(weight) != weight {
		// One who has left the cache must not return, as the fold has stopped telling them of events.
		p.disk.players.ComputeIfPresent(cacheKey{p, strings.Clone(id)}, func(present *cachedPlayer) (*cachedPlayer, otter.ComputeOp) { return present, otter.WriteOp })
	}
}

// Identity returns that of an id, or nil if it has no state. It has every batch that was folded before the call.
func (p *Partition) Identity(id string) (*state.Identity, error) {
	c := p.cache(id)
	c.mu.Lock()
	defer c.mu.Unlock()
	err := p.loadIdentity(id, c)
	return c.identity, err
}

// State is Identity with the id's quests.
func (p *Partition) State(id string) (*state.Identity, state.Quests, error) {
	c := p.cache(id)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := p.loadIdentity(id, c); err != nil {
		return nil, "", err
	}
	if err := p.loadQuests(id, c); err != nil {
		return nil, "", err
	}
	c.unread = 0
	return c.identity, state.Quests(c.quests.String()), nil
}

func (p *Partition) loadIdentity(id string, c *cachedPlayer) (err error) {
	if c.hasIdentity {
		return nil
	}
	identity, err := p.identity(id)
	if err == nil {
		c.identity, c.hasIdentity = identity, true
		p.reweigh(id, c)
	}
	return err
}

// loadQuests reads those of a player who is not in memory, or shortens the tail of one who is.
func (p *Partition) loadQuests(id string, c *cachedPlayer) error {
	switch {
	case !c.hasQuests && c.identity == nil:
		c.hasQuests = true
	case !c.hasQuests:
		quests, err := p.quests(id)
		if err != nil {
			return err
		}
		outline := quests.Outline()
		c.hasQuests, c.next, c.tail, c.storedTail = true, outline.Next, outline.Events, outline.Events
		c.quests.WriteString(string(quests))
		p.reweigh(id, c)
	case c.tail > shortTail:
		checkpoint, err := state.Quests(c.quests.String()).AppendCheckpoint(make([]byte, 0, c.quests.Len()))
		if err != nil {
			return p.Fail(err)
		}
		c.quests.Reset()
		c.quests.Write(checkpoint)
		c.tail = 0
		p.reweigh(id, c)
	}
	return nil
}

// cacheEvent passes the record of a quest event to a player who is in memory, with the identity to have if they have none.
// It reports whether their stored tail has become long enough for a checkpoint.
func (p *Partition) cacheEvent(id string, first *state.Identity, record []byte, offset int64) (wantsCheckpoint bool) {
	c := p.cached(id)
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hasIdentity && c.identity == nil {
		c.identity = first
	}
	if c.hasQuests && offset >= c.next {
		c.quests.Write(record)
		c.next, c.tail, c.storedTail, c.unread = offset+1, c.tail+1, c.storedTail+1, c.unread+len(record)
	}
	if c.unread > mostUnread {
		p.disk.players.Invalidate(cacheKey{p, id})
	} else {
		p.reweigh(id, c)
	}
	if c.storedTail <= 2*shortTail {
		return false
	}
	c.storedTail = 0
	return true
}

// cacheIdentity passes a new identity to a player who is in memory.
func (p *Partition) cacheIdentity(id string, identity *state.Identity) {
	if c := p.cached(id); c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.identity, c.hasIdentity = identity, true
		p.reweigh(id, c)
	}
}
