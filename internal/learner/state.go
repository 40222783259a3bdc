package learner

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/questlog/questlog/bandit"
	directed "github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/pipeline"
)

// stateVersion is the layout of a partition's entries, on disk and in snapshots. State of another version is folded again.
const stateVersion = 2

// lineage says what a state was folded from, and how. A state is of use only to a learner that would fold it the same way.
type lineage struct {
	Version int `json:"version"`
	// Log tells one Kafka log from another, whose offsets mean something else.
	Log string `json:"log"`
	// Epoch rises with each rebuild.
	Epoch int64 `json:"epoch"`
	// Format is the version of the director's state.
	Format uint64 `json:"format"`
}

func lineageOf(notices *pipeline.Notices) lineage {
	return lineage{Version: stateVersion, Log: fmt.Sprintf("%.8x", sha256.Sum256([]byte(notices.Secret))), Epoch: notices.Epoch, Format: directed.Version}
}

// progress is what is stored of a partition beside its players and its census.
type progress struct {
	lineage
	// Next is the offset that the fold has reached.
	Next    int64 `json:"next"`
	Players int64 `json:"players"`
	// Erasures counts those that have been applied.
	Erasures int `json:"erasures"`
	// Purges counts the reasons that there have been to rewrite the store's files and the
	// snapshots, which may hold a forgotten player. Purged counts those that have been seen to.
	Purges int `json:"purges"`
	Purged int `json:"purged"`
	// SnapshotNext and SnapshotTime are of the last snapshot.
	SnapshotNext int64     `json:"snapshot_next"`
	SnapshotTime time.Time `json:"snapshot_time"`
}

// A player's key is a hash of their id, since Pebble keeps keys in files that it does not rewrite.
const playerKeySize = 16

var progressKey, censusKey = []byte("progress"), []byte("census")

func playerKey(id string) []byte {
	sum := sha256.Sum256([]byte(id))
	return sum[:playerKeySize]
}

// state is the players of one partition, folded up to an offset. They are on disk, but for those who were folded lately.
type state struct {
	partition int
	db        *pebble.DB
	// failure is set, and failed closed, once the store has failed a read.
	failure atomic.Pointer[error]
	failed  chan struct{}

	// cachedSize is about what the players in memory take, and outgrown is set once
	// they have not all fitted. Both belong to the goroutine that folds.
	cachedSize int
	outgrown   bool
	// taught is set if the census has learned from a player since it was saved. It belongs to whoever holds folding.
	taught bool

	// folding is held for a whole batch, so that a snapshot is of one offset. The disk may have part of the
	// next batch too, which is harmless, as an event that is folded again changes nothing.
	// Changing a field below takes both locks, and reading it either, but those from census on need mu alone.
	folding sync.Mutex
	mu      sync.RWMutex
	progress
	cached map[string]*cachedPlayer
	closed bool

	// census is what the partition knows of the population, and censusEdits counts its changes other than by folding.
	// It starts anywhere, since two owners who fold the same records do not learn quite the same.
	census      *bandit.Census
	censusEdits int
	// refitted is set while the snapshots have a census from before a refit.
	refitted bool
	// advanced is closed when the fold or the horizon moves, or they stop.
	advanced chan struct{}
	horizon  horizon
	// required covers what earlier owners wrote, and fetched is when the log's end was last asked for.
	required int64
	fetched  time.Time
}

type cachedPlayer struct {
	*player
	// unsaved belongs to whoever holds folding.
	unsaved bool
}

// openState opens a partition's store. A new one has no lineage.
func openState(d *disk, partition int) (*state, error) {
	db, err := d.open(partition)
	if err != nil {
		return nil, fmt.Errorf("open the players of partition %d: %w", partition, err)
	}
	s := &state{partition: partition, census: bandit.NewCensus(nil), censusEdits: rand.Int(), db: db, failed: make(chan struct{}), cached: map[string]*cachedPlayer{}, advanced: make(chan struct{})}
	if err := s.readProgress(); err != nil {
		return nil, errors.Join(fmt.Errorf("read the state of partition %d: %w", partition, err), db.Close())
	}
	return s, nil
}

// emptyState replaces a partition's store, which must not be open, with one that has no players.
func emptyState(d *disk, partition int, of lineage) (*state, error) {
	if err := d.remove(partition); err != nil {
		return nil, err
	}
	s, err := openState(d, partition)
	if err == nil {
		s.lineage, s.SnapshotTime = of, time.Now()
	}
	return s, err
}

func (s *state) readProgress() error {
	err := read(s.db, progressKey, func(data []byte) error { return json.Unmarshal(data, &s.progress) })
	if err != nil || s.Version != stateVersion || s.Format != directed.Version {
		return err
	}
	var tally bandit.Tally
	err = read(s.db, censusKey, tally.UnmarshalBinary)
	s.census = bandit.NewCensus(&tally)
	return err
}

// player returns the state of an id, or nil. The caller holds a lock, and must not change it or use it afterwards.
func (s *state) player(id string) (*player, error) {
	if s.closed {
		return nil, errWithdrawn
	}
	if c := s.cached[id]; c != nil {
		return c.player, nil
	}
	p, _, err := s.stored(playerKey(id))
	return p, err
}

func (s *state) stored(key []byte) (p *player, size int, err error) {
	err = read(s.db, key, func(data []byte) (err error) {
		size = len(data)
		p, err = decodePlayer(data)
		return err
	})
	if err != nil {
		return nil, 0, s.fail(err)
	}
	return p, size, nil
}

// fail records that the store is damaged, for the partition's follower to replace it.
func (s *state) fail(err error) error {
	err = fmt.Errorf("read the players of partition %d: %w", s.partition, err)
	if s.failure.CompareAndSwap(nil, &err) {
		close(s.failed)
	}
	return err
}

// In memory, a player takes about playerSize and unpacked times their stored size, and each event adds eventSize.
const playerSize, unpacked, eventSize = 1000, 14, 800

// fold applies an event to the state of an id. Unless model is nil or they are staff, the census learns from it. The caller holds folding.
func (s *state) fold(id string, e *events.Event, cfg *config.Config, notices *pipeline.Notices, model *bandit.Model) error {
	c, known := s.cached[id]
	var p *player
	if !known {
		stored, size, err := s.stored(playerKey(id))
		if err != nil {
			return err
		}
		p, s.cachedSize = stored, s.cachedSize+playerSize+unpacked*size
	}
	s.cachedSize += eventSize
	s.mu.Lock()
	defer s.mu.Unlock()
	if !known {
		if p == nil {
			p = newPlayer(id, notices)
			s.Players++
		}
		c = &cachedPlayer{player: p}
		s.cached[p.id] = c
	}
	c.unsaved = true
	if e.Type == events.Alias { // an erasure sends one to each id that was tied to a forgotten one
		if ties, untied := c.ties.Without(notices.TieErased); untied {
			c.ties = ties
			s.Purges++
		}
	}
	if model == nil || cfg.IsStaff(id) {
		c.fold(e, cfg, nil)
	} else {
		s.census.Adopt(model)
		c.fold(e, cfg, s.census)
		s.taught = true
	}
	return nil
}

// settle has the census learn from its open boards, which are not stored.
func (s *state) settle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.census.Settle()
	s.censusEdits++
}

// save hands the store all that has changed, as one write. The caller holds folding.
func (s *state) save() error {
	s.mu.Lock()
	tally := s.census.Tally()
	s.mu.Unlock()
	census, err := tally.MarshalBinary()
	if err != nil {
		return err
	}
	s.taught = false
	return s.savePlayers(census)
}

// savePlayers writes the progress, the players who have changed and, unless it is nil, the census. The caller holds folding.
func (s *state) savePlayers(census []byte) error {
	progress, err := json.Marshal(s.progress)
	if err != nil {
		return err
	}
	batch := s.db.NewBatch()
	defer batch.Close()
	_ = batch.Set(progressKey, progress, nil) // Set fails only on an indexed batch
	if census != nil {
		_ = batch.Set(censusKey, census, nil)
	}
	var value []byte
	for id, c := range s.cached {
		if c.unsaved {
			value, c.unsaved = c.appendTo(value[:0]), false
			_ = batch.Set(playerKey(id), value, nil)
		}
	}
	return batch.Commit(pebble.NoSync)
}

// evict saves and drops the players in memory, if they are larger than limit. The caller holds folding.
func (s *state) evict(limit int) (err error) {
	if s.cachedSize <= limit {
		return nil
	}
	s.cachedSize, s.outgrown = 0, s.outgrown || limit > 0
	if s.taught {
		err = s.save() // a player on disk will not teach the census again
	} else {
		err = s.savePlayers(nil)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cached = map[string]*cachedPlayer{}
	return nil
}

// erase drops the players who have been forgotten since it was last called. The caller holds folding.
func (s *state) erase(notices *pipeline.Notices) error {
	if notices.Erasures(s.partition) == s.Erasures {
		return nil
	}
	if err := s.evict(0); err != nil {
		return err
	}
	var keys [][]byte
	for hash := range notices.ErasedOn(s.partition) {
		p, _, err := s.stored(hash[:playerKeySize])
		if err != nil {
			return err
		}
		if p != nil && p.erased(notices) {
			keys = append(keys, hash[:playerKeySize])
		}
	}
	s.mu.Lock()
	s.Players, s.Purges = s.Players-int64(len(keys)), s.Purges+len(keys)
	s.mu.Unlock()
	// The purge is saved before the deletes and the count after, so that a crash in between loses neither.
	err := s.save()
	for _, key := range keys {
		err = errors.Join(err, s.db.Delete(key, pebble.NoSync))
	}
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.Erasures = notices.Erasures(s.partition)
	}
	return err
}

// require makes requests wait until the fold has reached an offset.
func (s *state) require(offset int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.required = offset
}

// advance marks the end of a batch. The caller holds folding.
func (s *state) advance(batch *pipeline.Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Next, s.fetched = batch.Next, batch.Asked
	s.horizon.extend(batch, s.Next)
	s.wake()
}

// wake has those who wait for the fold look again. The caller holds mu.
func (s *state) wake() {
	close(s.advanced)
	s.advanced = make(chan struct{})
}

// flushTimeout is how long closing waits for the disk. What it does not take is folded again at the next start.
const flushTimeout = 5 * time.Second

// persist puts the state on disk, for the next start to resume from.
func (s *state) persist() error {
	s.folding.Lock()
	defer s.folding.Unlock()
	if err := s.save(); err != nil {
		return err
	}
	flushed, err := s.db.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-time.After(flushTimeout):
		return fmt.Errorf("the disk did not take the players of partition %d", s.partition)
	}
}

// close lets go of the store, with whatever was not persisted.
func (s *state) close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	return s.db.Close()
}
