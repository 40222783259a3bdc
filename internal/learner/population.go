package learner

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/pipeline"
)

// census is what one partition knows of the population.
type census struct{ bandit.Census }

// fold applies an event to a player, and unless they are staff learns from it.
func (c *census) fold(p *player, e *events.Event, rules bandit.Rules, staff bool) {
	if staff {
		p.fold(e, rules, nil)
	} else {
		p.fold(e, rules, &c.Census)
	}
}

// tally returns the census as it stands. The caller holds the state's mu, for writing.
func (c *census) tally() *bandit.Population { return c.Population() }

func (c *census) unmarshal(data []byte) error { return c.Resume(data) }

// population is the model that all learners share. Each takes the tallies of the partitions that it
// serves, and asks the other learners for the rest. A partition's last tally stands while it has no owner.
type population struct {
	model atomic.Pointer[bandit.Population]

	mu      sync.Mutex
	tallies []partitionTally
}

type partitionTally struct {
	// version changes whenever the tally does.
	version string
	tally   *bandit.Population
	players int64
}

const (
	// countEvery is how often the model takes in this learner's partitions, and shareEvery the others'.
	countEvery = 250 * time.Millisecond
	shareEvery = time.Second
)

func (s *Service) keepCounting(ctx context.Context) {
	for pipeline.Sleep(ctx, countEvery) == nil {
		s.count(s.served()...)
	}
}

func (s *Service) keepSharing(ctx context.Context) {
	for pipeline.Sleep(ctx, shareEvery) == nil {
		s.fetchTallies(ctx)
	}
}

func (s *Service) served() (states []*state) {
	for i := range s.serving {
		if state := s.serving[i].Load(); state != nil {
			states = append(states, state)
		}
	}
	return states
}

// count brings the model up to date with some of this learner's partitions.
func (s *Service) count(states ...*state) {
	p := &s.population
	p.mu.Lock()
	defer p.mu.Unlock()
	changed := false
	for _, state := range states {
		state.mu.Lock()
		if version := strconv.FormatInt(state.Epoch, 36) + "-" + strconv.FormatInt(state.Next, 36); version != p.tallies[state.partition].version {
			p.tallies[state.partition], changed = partitionTally{version: version, tally: state.census.tally()}, true
		}
		p.tallies[state.partition].players = state.Players
		state.mu.Unlock()
	}
	if changed {
		p.merge()
	}
	var players int64
	for _, state := range s.served() {
		players += p.tallies[state.partition].players
	}
	s.players.Set(float64(players))
}

// merge makes the model again from the tallies. The caller holds mu.
func (p *population) merge() {
	model := new(bandit.Population)
	for _, t := range p.tallies {
		model.Merge(t.tally)
	}
	p.model.Store(model)
}

func (p *population) tallyOf(partition int) partitionTally {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tallies[partition]
}

// fetchTallies brings the model up to date with the partitions of other learners, as far as they answer in time.
func (s *Service) fetchTallies(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p := &s.population
	var (
		fetches sync.WaitGroup
		changed atomic.Bool
	)
	for partition := range s.serving {
		if s.holds(partition) {
			continue
		}
		fetches.Go(func() {
			data, err := s.peers.get(ctx, partition, "/peer/census/"+strconv.Itoa(partition)+"?unless="+p.tallyOf(partition).version)
			if err == nil && len(data) == 0 {
				return
			}
			d := decoder{data: data}
			fetched := partitionTally{version: d.text(), tally: new(bandit.Population)}
			if err = errors.Join(err, d.err, fetched.tally.UnmarshalBinary(d.data)); err != nil {
				s.logger.Debug("another learner's census was not read", zap.Int("partition", partition), zap.Error(err))
				return
			}
			p.mu.Lock()
			defer p.mu.Unlock()
			p.tallies[partition] = fetched
			changed.Store(true)
		})
	}
	if fetches.Wait(); changed.Load() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.merge()
	}
}

// PeerCensus gives another learner the version and the tally of a partition, or nothing if it has that version.
func (s *Service) PeerCensus(w http.ResponseWriter, r *http.Request) error {
	if err := s.peers.admit(r); err != nil {
		return err
	}
	partition, err := strconv.Atoi(r.PathValue("partition"))
	if err != nil || partition < 0 || partition >= len(s.serving) {
		return httpapi.Errorf(http.StatusNotFound, "there is no such partition")
	}
	state := s.serving[partition].Load()
	if state == nil {
		return busy("this learner does not serve that partition")
	}
	if s.count(state); s.population.tallyOf(partition).version == r.URL.Query().Get("unless") {
		return nil
	}
	current := s.population.tallyOf(partition)
	data, err := current.tally.MarshalBinary()
	if err == nil {
		_, _ = w.Write(append(encoder(nil).text(current.version), data...)) // the peer has gone
	}
	return err
}
