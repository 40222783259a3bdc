package store

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/internal/learner/state"
)

type cacheKey struct {
	partition *Partition
	id        string
}

// cachedPlayer is one id in memory. It is put in the cache before anything is read for it, so that the fold can tell it of all that the reading misses.
type cachedPlayer struct {
	// using is held by the one request that reads player. next is the offset after its last event.
	using  sync.Mutex
	player *player.Player
	next   int64
	// weight is about the bytes that it takes, and tail how many events it has had since it was last worth a checkpoint.
	weight atomic.Uint32
	tail   int
	// long asks the fold for a checkpoint with the next event.
	long atomic.Bool

	mu sync.Mutex
	// identity is nil for an id that has no state. It has been read if identified is set.
	identity   *state.Identity
	identified bool
	// inbox has the events that player is still to be told of, once it is wanted.
	inbox  []byte
	wanted bool
}

// A player whose inbox is larger than fullInbox is no longer being asked about.
const fullInbox = 16 << 10

// In memory a player takes about playerSize, and boardSize for each of their recent boards with its events.
const playerSize, boardSize = 1200, 1300

// receive takes an event, and the identity to have if there is none. It reports whether the player is worth keeping.
func (c *cachedPlayer) receive(first *state.Identity, record []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.identified && c.identity == nil {
		c.identity = first
	}
	if c.wanted {
		c.inbox = append(c.inbox, record...)
	}
	return len(c.inbox) <= fullInbox
}

func (c *cachedPlayer) setIdentity(identity *state.Identity) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.identity, c.identified = identity, true
}

// cached returns the id's entry, if it has one, without counting that as a use.
func (p *Partition) cached(id string) *cachedPlayer {
	entry, _ := p.disk.players.GetEntryQuietly(cacheKey{p, id})
	return entry.Value
}

func (p *Partition) cache(id string) *cachedPlayer {
	c, ok := p.disk.players.GetIfPresent(cacheKey{p, id})
	if !ok {
		c = new(cachedPlayer)
		c.weight.Store(playerSize)
		c, _ = p.disk.players.SetIfAbsent(cacheKey{p, strings.Clone(id)}, c)
	}
	return c
}

// Identity returns that of an id, or nil if it has no state. It has every batch that was folded before the call.
func (p *Partition) Identity(id string) (*state.Identity, error) {
	c := p.cache(id)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.identified {
		identity, err := p.identity(id)
		if err != nil {
			return nil, err
		}
		c.identity, c.identified = identity, true
	}
	return c.identity, nil
}

// changes returns copies of what the store may lack of an id, the earlier first.
func (p *Partition) changes(id string) (changes [2]change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range [...]*change{p.unsaved[id], p.buffer[id]} {
		if c != nil {
			changes[i] = *c
		}
	}
	return changes
}

// identity is Identity without the cache.
func (p *Partition) identity(id string) (*state.Identity, error) {
	changes := p.changes(id)
	for _, c := range slices.Backward(changes[:]) {
		if c.replaces {
			return c.identity, nil
		}
	}
	identity, err := p.storedIdentity(KeyOf(id))
	for _, c := range changes {
		if identity == nil {
			identity = c.identity
		}
	}
	return identity, err
}

// Read returns an id's state as it is stored, and leaves the cache alone. The identity is nil if there is none.
func (p *Partition) Read(id string) (*state.Identity, state.Quests, error) {
	identity, err := p.identity(id)
	if identity == nil || err != nil {
		return nil, "", err
	}
	quests, err := p.quests(id)
	return identity, quests, err
}

func (p *Partition) quests(id string) (state.Quests, error) {
	changes := p.changes(id)
	stored, err := p.get(KeyOf(id).of(questsPart))
	quests := state.Quests(stored)
	if len(changes[0].tail)+len(changes[1].tail) == 0 {
		return quests, err
	}
	// A save may have ended in between.
	_, later, _ := state.Quests(string(changes[0].tail) + string(changes[1].tail)).Cut(quests.Outline().Next)
	return quests + later, err
}

// Lock returns what the directors know of an id, with every batch that was folded before the call. The caller
// has it alone until they call unlock, and may set its Traits. Whoever locks several ids must do so in order.
func (p *Partition) Lock(id string) (_ *player.Player, unlock func(), err error) {
	c := p.cache(id)
	c.using.Lock()
	if err := p.refresh(id, c); err != nil {
		c.using.Unlock()
		return nil, nil, err
	}
	return c.player, c.using.Unlock, nil
}

// refresh reads a player who is not in memory, or tells one who is of their latest events.
func (p *Partition) refresh(id string, c *cachedPlayer) error {
	c.mu.Lock()
	inbox, isNew := state.Quests(c.inbox), c.identified && c.identity == nil
	c.inbox, c.wanted = c.inbox[:0], true
	c.mu.Unlock()

	var (
		records state.Quests
		err     error
	)
	switch {
	case c.player != nil:
		var events []player.Event
		_, records, _ = inbox.Cut(c.next)
		if _, events, err = records.Read(); len(events) == 0 {
			return err
		}
		c.player.Apply(events...)
	case isNew:
		c.player = new(player.Player)
	default:
		if records, err = p.quests(id); err != nil {
			return err
		}
		read := new(player.Player)
		if err := records.Restore(read); err != nil {
			return p.fail(err)
		}
		c.player = read
	}

	outline := records.Outline()
	c.next, c.tail = max(c.next, outline.Next), c.tail+outline.Events
	if c.tail > 2*shortTail {
		c.tail = 0
		c.long.Store(true)
	}
	if weight := uint32(playerSize + boardSize*len(c.player.Recent())); weight > c.weight.Load()*3/2 {
		p.disk.reweigh(cacheKey{p, id}, c, weight)
	}
	return nil
}

// ErrStop ends Each early, without a fault.
var ErrStop = errors.New("stop")

// Each passes visit the saved players who have quest events, in the order of their keys, which is as good as random.
func (p *Partition) Each(visit func(Key, state.Quests) error) error {
	for r := range byte(Ranges) {
		err := p.scan([]byte{r, questsPart}, []byte{r, questsPart + 1}, func(entries *pebble.Iterator) error {
			for entries.First(); entries.Valid(); entries.Next() {
				if err := visit(Key(entries.Key()[2:]), state.Quests(entries.Value())); err != nil {
					return err
				}
			}
			return nil
		})
		if errors.Is(err, ErrStop) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// IdentityOf returns the saved identity under a key, or nil.
func (p *Partition) IdentityOf(key Key) (*state.Identity, error) { return p.storedIdentity(key) }
