// Package population keeps the model that all learners share, and teaches it beside the fold, so that no request waits for learning.
//
// Each partition has a census. It learns from a bounded queue of the players whose quests have moved. Where events were
// passed over, or a player has since been erased or listed as staff, it is fitted afresh from the players on disk.
package population

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.uber.org/zap"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/learner/store"
	"github.com/questlog/questlog/wire"
)

// Population is the model, as one learner has it. A partition's last tally stands while it has no owner.
type Population struct {
	config *config.Live
	logger *zap.Logger
	model  atomic.Pointer[bandit.Model]
	// lastStaff is of the config that was last asked about.
	lastStaff atomic.Pointer[staffList]

	// teaching is held by whoever uses the censuses, and guards the fields below it.
	teaching chan struct{}
	pace     *pace
	// refitAfter keeps refits to a small share of the time.
	refitAfter time.Time

	mu      sync.Mutex
	held    map[int]*Census
	tallies []versionedTally
}

type versionedTally struct {
	// version changes whenever the tally does.
	version uint64
	tally   *bandit.Tally
}

// New returns a population that knows nothing.
func New(partitions int, cfg *config.Live, logger *zap.Logger) *Population {
	p := &Population{
		config: cfg, logger: logger, teaching: make(chan struct{}, 1), pace: newPace(),
		held: map[int]*Census{}, tallies: make([]versionedTally, partitions),
	}
	p.merge()
	return p
}

// Model returns the latest. It never waits.
func (p *Population) Model() *bandit.Model { return p.model.Load() }

// Census is what one partition's players have taught.
type Census struct {
	players *store.Partition
	queue   queue
	// staff is a hash of who was left out when it was last fitted.
	staff atomic.Uint64

	// These belong to whoever is teaching. changed is set if the tally has not been taken since the census learned, at lastTaught.
	census     *bandit.Census
	changed    bool
	lastTaught time.Time
}

// staffList is a hash of whom a config leaves out.
type staffList struct {
	config *config.Config
	hash   uint64
}

func (p *Population) staffOf(cfg *config.Config) uint64 {
	list := p.lastStaff.Load()
	if list == nil || list.config != cfg {
		list = &staffList{cfg, xxhash.Sum64(fmt.Append(nil, cfg.Staff, cfg.Excluded))}
		p.lastStaff.Store(list)
	}
	return list.hash
}

// Hold takes up a partition, with the census that its store has. One that cannot be read is fitted again.
func (p *Population) Hold(players *store.Partition) *Census {
	c, tally := &Census{players: players}, new(bandit.Tally)
	stored, err := players.Census()
	r := wire.NewReader(stored)
	stale, staff := r.Bool(), r.Uint64()
	if err != nil || tally.UnmarshalBinary([]byte(r.Rest())) != nil {
		stale, staff, tally = players.Progress().Players > 0, p.staffOf(p.config.Current()), new(bandit.Tally)
	}
	if c.census = bandit.NewCensus(tally); stale {
		c.Refit()
	}
	c.staff.Store(staff)
	players.SetCensus(func() []byte {
		var w wire.Writer
		w.Bool(c.queue.isStale())
		w.Uint64(c.staff.Load())
		data, _ := p.tallyOf(players.Number).tally.MarshalBinary() // it never fails
		return append(w.Data, data...)
	})

	p.mu.Lock()
	defer p.mu.Unlock()
	p.held[players.Number], p.tallies[players.Number] = c, versionedTally{rand.Uint64(), tally}
	p.merge()
	return c
}

// Release gives up a partition.
func (p *Population) Release(partition int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.held, partition)
}

// censuses returns those held, in order.
func (p *Population) censuses() (held []*Census) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, partition := range slices.Sorted(maps.Keys(p.held)) {
		held = append(held, p.held[partition])
	}
	return held
}

func (p *Population) tallyOf(partition int) versionedTally {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tallies[partition]
}

// merge makes the model again from the tallies. The caller holds mu.
func (p *Population) merge() { p.model.Store(bandit.NewModel(p.allTallies()...)) }

func (p *Population) allTallies() []*bandit.Tally {
	tallies := make([]*bandit.Tally, len(p.tallies))
	for i, t := range p.tallies {
		tallies[i] = t.tally
	}
	return tallies
}

// publish puts what the censuses have learned in the model. The caller is teaching.
func (p *Population) publish(censuses []*Census) {
	started := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	changed := false
	for _, c := range censuses {
		if c.changed && p.held[c.players.Number] == c {
			p.tallies[c.players.Number], c.changed, changed = versionedTally{rand.Uint64(), c.census.Tally()}, false, true
		}
	}
	if changed {
		p.merge()
		p.pace.merged, p.pace.mergeTook = time.Now(), time.Since(started)
	}
}

// Version names the tally that the population has of a partition.
func (p *Population) Version(partition int) string {
	return strconv.FormatUint(p.tallyOf(partition).version, 36)
}

// Share returns a partition's tally for another learner's Receive, or nil if they have that version.
func (p *Population) Share(partition int, unless string) []byte {
	current := p.tallyOf(partition)
	if current.tally == nil || strconv.FormatUint(current.version, 36) == unless {
		return nil
	}
	var w wire.Writer
	w.Uint64(current.version)
	data, _ := current.tally.MarshalBinary() // it never fails
	return append(w.Data, data...)
}

// Receive takes in the tallies of other learners' partitions.
func (p *Population) Receive(shared map[int][]byte) {
	read := map[int]versionedTally{}
	for partition, data := range shared {
		r := wire.NewReader(string(data))
		t := versionedTally{r.Uint64(), new(bandit.Tally)}
		if err := t.tally.UnmarshalBinary([]byte(r.Rest())); err != nil {
			p.logger.Debug("another learner's census was not read", zap.Int("partition", partition), zap.Error(err))
			continue
		}
		read[partition] = t
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for partition, t := range read {
		if p.held[partition] == nil {
			p.tallies[partition] = t
		}
	}
	if len(read) > 0 {
		p.merge()
	}
}

// asTeacher calls teach once nobody else is teaching, unless ctx ends first.
func (p *Population) asTeacher(ctx context.Context, teach func([]*Census)) {
	select {
	case p.teaching <- struct{}{}:
		defer func() { <-p.teaching }()
		teach(p.censuses())
	case <-ctx.Done():
	}
}
