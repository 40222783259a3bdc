package store

import (
	"bytes"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/learner/state"
	"github.com/questlog/questlog/person"
)

// Erasures says who has been forgotten.
type Erasures interface {
	// ErasedAt returns the time of an id's last erasure, in Unix nanoseconds, or 0.
	ErasedAt(id string) int64
	// TieErased reports whether an alias is from before either of its ids was forgotten.
	TieErased(person.Alias) bool
}

// change is what has been folded for one id, and not yet saved.
type change struct {
	// identity is the id's new one if replaces is set, and otherwise what it has if the store has none.
	identity *state.Identity
	replaces bool
	// tail is only ever appended to.
	tail []byte
	// checkpoint asks for the stored tail to be folded.
	checkpoint bool
}

const (
	// One event in checkpointOdds asks for a checkpoint, so that a tail that nobody reads is bounded without being counted.
	checkpointOdds = 512
	// shortTail is how many events are not worth a checkpoint.
	shortTail = 48
	// changeSize is about what a change takes in memory, besides its tail.
	changeSize = 250
)

// Batch folds events into a partition.
type Batch struct {
	*Partition
	erasures Erasures
	// maxActive is as for player.FromEvent.
	maxActive func(board string) int
	record    []byte
}

// Fold has fold apply a batch of events, and then moves the partition on to an offset. After an error it must be closed.
func (p *Partition) Fold(next int64, erasures Erasures, maxActive func(board string) int, fold func(*Batch) error) error {
	p.folding.Lock()
	defer p.folding.Unlock()
	if err := fold(&Batch{Partition: p, erasures: erasures, maxActive: maxActive}); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.progress.Next = next
	return nil
}

// Apply folds an event, whose type Folds, into the state of an id.
func (b *Batch) Apply(id string, e *events.Event, offset int64) error {
	if state.InIdentity(e.Type) {
		return b.applyToIdentity(id, e)
	}
	converted := player.FromEvent(e, b.maxActive)
	b.record = state.AppendEvent(b.record[:0], &converted, offset)

	// The buffer comes first: a reader who is not in the cache yet will then find the event there.
	b.mu.Lock()
	c := b.change(id)
	c.tail, b.buffered = append(c.tail, b.record...), b.buffered+len(b.record)
	first := c.identity
	b.mu.Unlock()
	if b.cacheEvent(id, first, b.record, offset) || converted.Key%checkpointOdds == 0 {
		b.mu.Lock()
		c.checkpoint = true
		b.mu.Unlock()
	}
	return nil
}

// change returns the id's entry in the buffer, which it makes if need be. The caller holds mu.
func (b *Batch) change(id string) *change {
	c := b.buffer[id]
	if c == nil {
		c = &change{identity: &state.Identity{ID: strings.Clone(id), AfterErasure: b.erasures.ErasedAt(id)}}
		b.buffer[c.identity.ID], b.buffered = c, b.buffered+changeSize
	}
	return c
}

func (b *Batch) applyToIdentity(id string, e *events.Event) error {
	identity, err := b.identity(id)
	if err != nil || identity != nil && identity.Unchanged(e) {
		return err
	}
	b.mu.Lock()
	c := b.change(id)
	if identity == nil {
		identity = c.identity
	}
	if e.Type == events.Alias { // an erasure sends one to each id that was tied to a forgotten one
		if ties, untied := identity.Ties.Without(b.erasures.TieErased); untied {
			identity = new(*identity)
			identity.Ties, b.progress.Purge = ties, append(b.progress.Purge, KeyOf(id))
		}
	}
	identity = identity.With(e)
	c.identity, c.replaces, b.buffered = identity, true, b.buffered+changeSize
	b.mu.Unlock()
	b.cacheIdentity(id, identity)
	return nil
}

// Buffered returns about how much memory a Save would free.
func (p *Partition) Buffered() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.buffered
}

// Save hands the store all that has been folded, as one write. The fold and readers go on meanwhile.
func (p *Partition) Save() error {
	p.saving.Lock()
	defer p.saving.Unlock()
	return p.save(false)
}

// save is for a caller who holds saving.
func (p *Partition) save(withCensus bool) error {
	if err := p.Failure(); err != nil {
		return err
	}
	p.folding.Lock()
	p.mu.Lock()
	changes, progress, census := p.buffer, p.progress, p.census
	p.buffer, p.unsaved, p.buffered = make(map[string]*change, len(changes)/2), changes, 0
	p.mu.Unlock()
	p.folding.Unlock()

	var batch pebble.Batch
	added, err := p.write(&batch, changes)
	if err != nil {
		return p.Fail(err) // the changes would be in no later save
	}
	progress.Players += added
	if withCensus && census != nil {
		_ = batch.Set(censusKey, census(), nil) // it fails only on an indexed batch
	}
	if err := p.commit(&batch, progress); err != nil {
		return p.Fail(err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.progress.Players, p.unsaved = progress.Players, nil
	return nil
}

// write adds changes to a batch, in the order of their keys, and returns how many are of new players.
func (p *Partition) write(batch *pebble.Batch, changes map[string]*change) (added int64, err error) {
	type keyed struct {
		Key
		*change
	}
	sorted := make([]keyed, 0, len(changes))
	for id, c := range changes {
		sorted = append(sorted, keyed{KeyOf(id), c})
	}
	slices.SortFunc(sorted, func(a, b keyed) int { return bytes.Compare(a.Key[:], b.Key[:]) })

	known := make([]bool, len(sorted))
	err = p.scan(nil, nil, func(entries *pebble.Iterator) error {
		for i, c := range sorted {
			known[i] = entries.SeekPrefixGE(c.of(identityPart))
			if err := entries.Error(); err != nil {
				return err
			}
		}
		return nil
	})
	var value []byte
	for i, c := range sorted {
		if err != nil {
			return 0, err
		}
		if p.noteChanged(c.Key); !known[i] {
			added++
		}
		if c.replaces || !known[i] {
			value = c.identity.AppendTo(value[:0])
			_ = batch.Set(c.of(identityPart), value, nil)
		}
		var stored string
		if c.checkpoint {
			stored, err = p.get(c.of(questsPart))
		}
		// The new events stay out of the checkpoint, as the population may have yet to learn from them.
		if quests := state.Quests(stored); quests.Outline().Events > shortTail {
			value, err = quests.AppendCheckpoint(value[:0])
			_ = batch.Set(c.of(questsPart), append(value, c.tail...), nil)
		} else if len(c.tail) > 0 {
			_ = batch.Merge(c.of(questsPart), c.tail, nil)
		}
	}
	return added, err
}

// mostChanged bounds the players who are listed as changed. Beyond it, the next snapshot is of all.
const mostChanged = 300_000

func (p *Partition) noteChanged(key Key) {
	if p.changed != nil && len(p.changed) < mostChanged {
		p.changed[key] = struct{}{}
	} else {
		p.changed = nil
	}
}

// Put stores the whole state of an id that the partition does not have yet. It is for filling one that nobody reads.
func (p *Partition) Put(w *state.Whole) error {
	var batch pebble.Batch
	quests, err := w.Quests()
	if err != nil {
		return err
	}
	key := KeyOf(w.Identity.ID)
	if _ = batch.Set(key.of(identityPart), w.Identity.AppendTo(nil), nil); len(quests) > 0 {
		_ = batch.Set(key.of(questsPart), quests, nil)
	}
	p.mu.Lock()
	p.progress.Players++
	p.mu.Unlock()
	return p.apply(&batch)
}

func (p *Partition) apply(batch *pebble.Batch) error {
	return p.with(func(db *pebble.DB) error { return db.Apply(batch, pebble.NoSync) })
}
