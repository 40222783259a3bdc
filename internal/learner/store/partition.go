// Package store keeps a learner's players on disk, a Pebble store for each partition, and those who were read lately in memory.
//
// Folding a quest event reads nothing: it joins a buffer, and is later appended to the player's entry with Pebble's Merge. A reader
// puts the entry and the buffer together, and the cache then keeps them in their stored form.
package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/questlog/questlog/internal/learner/state"
)

// Lineage says what a partition was folded from, and how. It is of use only to a learner that would fold it the same way.
type Lineage struct {
	// Version is state.Version, or 0 while the store is being filled.
	Version int `json:"version"`
	// Log tells one Kafka log from another, whose offsets mean something else.
	Log string `json:"log"`
	// Epoch rises with each rebuild.
	Epoch int64 `json:"epoch"`
}

// Progress is what is stored of a partition beside its players and its census.
type Progress struct {
	Lineage
	// Next is the offset that the fold has reached.
	Next    int64 `json:"next"`
	Players int64 `json:"players"`
	// Erasures counts those that have been applied.
	Erasures int `json:"erasures"`
	// Purge lists the players of whom files and snapshots may still hold what has been erased.
	Purge []Key `json:"purge,omitempty"`
}

// ErrClosed is returned for a read of a partition that has been closed.
var ErrClosed = errors.New("the partition's store is closed")

// Partition is the players of one partition of the log, folded up to an offset. It is safe for concurrent use.
type Partition struct {
	Number int
	disk   *Disk

	// open is held, for reading, by whoever uses db, which is nil once it is closed.
	open sync.RWMutex
	db   *pebble.DB
	// failure is set, and failed closed, once the store has been found damaged.
	failure atomic.Pointer[error]
	failed  chan struct{}

	// The locks are taken in this order. saving is held while players are written, and folding for a whole batch, so that what is saved is of one offset.
	saving, folding sync.Mutex
	// changed has the players who were saved since the last Freeze. It is nil if any may have been. It belongs to whoever holds saving.
	changed map[Key]struct{}

	mu       sync.Mutex
	progress Progress
	// buffer has what was folded since the last save began, and unsaved what that save is writing.
	buffer, unsaved map[string]*change
	buffered        int
	// census makes what is stored of the population, or is nil if the stored one stands.
	census func() []byte
}

// Open opens a partition's store. A new one has no lineage.
func (d *Disk) Open(number int) (*Partition, error) {
	db, err := d.openPebble(number)
	if err != nil {
		return nil, fmt.Errorf("open the players of partition %d: %w", number, err)
	}
	p := &Partition{Number: number, disk: d, db: db, failed: make(chan struct{}), buffer: map[string]*change{}}
	progress, err := p.get(progressKey)
	if err == nil && progress != "" {
		err = json.Unmarshal([]byte(progress), &p.progress)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("read the state of partition %d: %w", number, err), db.Close())
	}
	return p, nil
}

// Create replaces a partition's store, which must not be open, with one that has no players and no lineage.
func (d *Disk) Create(number int) (*Partition, error) {
	if err := d.Remove(number); err != nil {
		return nil, err
	}
	return d.Open(number)
}

// Progress returns how far the partition has come. Players counts those who have been saved.
func (p *Partition) Progress() Progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.progress
}

// Begin says what a partition that has just been filled was filled with.
func (p *Partition) Begin(of Lineage, next int64, erasures int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.progress.Lineage, p.progress.Next, p.progress.Erasures = of, next, erasures
}

// IsEmpty reports whether nothing has ever been stored.
func (p *Partition) IsEmpty() (empty bool) {
	_ = p.scan(nil, nil, func(entries *pebble.Iterator) error { // one that cannot be read is not
		empty = !entries.First() && entries.Error() == nil
		return nil
	})
	return empty && p.Progress().Version == 0
}

// Census returns what is stored of the population, which may be empty.
func (p *Partition) Census() (string, error) { return p.get(censusKey) }

// SetCensus has later saves store what census then returns.
func (p *Partition) SetCensus(census func() []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.census = census
}

// get returns the value of a key, which is empty if there is none.
func (p *Partition) get(key []byte) (string, error) {
	p.open.RLock()
	defer p.open.RUnlock()
	if p.db == nil {
		return "", ErrClosed
	}
	value, closer, err := p.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return "", nil
	}
	if err != nil {
		return "", p.Fail(err)
	}
	defer closer.Close()
	return string(value), nil
}

// IdentityOf returns the saved identity under a key, or nil.
func (p *Partition) IdentityOf(key Key) (*state.Identity, error) {
	data, err := p.get(key.of(identityPart))
	if data == "" {
		return nil, err
	}
	identity, err := state.ReadIdentity(data)
	if err != nil {
		return nil, p.Fail(err)
	}
	return identity, nil
}

// scan passes use an iterator over some keys.
func (p *Partition) scan(from, before []byte, use func(*pebble.Iterator) error) error {
	return p.with(func(db *pebble.DB) error {
		entries, err := db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: before})
		if err != nil {
			return err
		}
		err = use(entries)
		if failure := entries.Close(); failure != nil {
			return p.Fail(failure)
		}
		return err
	})
}

// with passes use the store, which stays open meanwhile. use must not call get.
func (p *Partition) with(use func(*pebble.DB) error) error {
	p.open.RLock()
	defer p.open.RUnlock()
	if p.db == nil {
		return ErrClosed
	}
	return use(p.db)
}

// Fail records that the store is damaged, for the partition's follower to replace it.
func (p *Partition) Fail(err error) error {
	err = fmt.Errorf("read the players of partition %d: %w", p.Number, err)
	if p.failure.CompareAndSwap(nil, &err) {
		close(p.failed)
	}
	return err
}

// Failed is closed once the store has been found damaged.
func (p *Partition) Failed() <-chan struct{} { return p.failed }

// Failure returns that damage, or nil.
func (p *Partition) Failure() error {
	if err := p.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// flushTimeout is how long Persist waits for the disk. What it does not take is folded again at the next start.
const flushTimeout = 5 * time.Second

// Persist puts the partition on disk, for the next start to resume from.
func (p *Partition) Persist() error {
	p.saving.Lock()
	defer p.saving.Unlock()
	if err := p.save(true); err != nil {
		return err
	}
	return p.flush()
}

func (p *Partition) flush() error {
	return p.with(func(db *pebble.DB) error {
		flushed, err := db.AsyncFlush()
		if err != nil {
			return err
		}
		select {
		case <-flushed:
			return nil
		case <-time.After(flushTimeout):
			return fmt.Errorf("the disk did not take the players of partition %d", p.Number)
		}
	})
}

// Close lets go of the store, with whatever was not persisted.
func (p *Partition) Close() error {
	p.open.Lock()
	db := p.db
	p.db = nil
	p.open.Unlock()
	for key := range p.disk.players.Keys() {
		if key.partition == p {
			p.disk.players.Invalidate(key)
		}
	}
	return db.Close()
}
