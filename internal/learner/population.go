package learner

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/wire"
)

// population is the model that all learners share. Each takes the tallies of the partitions that it
// serves, and asks the other learners for the rest. A partition's last tally stands while it has no owner.
type population struct {
	model atomic.Pointer[bandit.Model]

	mu      sync.Mutex
	tallies []partitionTally
}

type partitionTally struct {
	// version changes whenever the tally does.
	version string
	tally   *bandit.Tally
	players int64
	// taken is when a tally of this learner's own last changed.
	taken time.Time
}

func newPopulation(partitions int) *population {
	p := &population{tallies: make([]partitionTally, partitions)}
	p.merge()
	return p
}

const (
	// countEvery is how often the model takes in this learner's partitions, and shareEvery the others'.
	countEvery = 100 * time.Millisecond
	shareEvery = time.Second
	// A partition's open boards are learned from as they stand once it has been quiet for
	// settleAnswered, or for settleUnanswered if no accept has come for any of them.
	settleAnswered   = 200 * time.Millisecond
	settleUnanswered = time.Minute
)

func (s *Service) keepCounting(ctx context.Context) {
	for pause := countEvery; pipeline.Sleep(ctx, pause) == nil; {
		start := time.Now()
		s.count(s.served()...)
		// A large model is merged more seldom, so that it stays a small share of the work.
		pause = min(max(countEvery, 20*time.Since(start)), 2*shareEvery)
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

// refreshModel takes in every partition, after a short wait for any that is being loaded. A board
// makes do with a model that is a moment old, but whoever looks should see all that has been learned.
func (s *Service) refreshModel(ctx context.Context) {
	loading, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for partition := range s.serving {
		for s.holds(partition) && s.current(partition) == nil {
			if pipeline.Sleep(loading, 10*time.Millisecond) != nil {
				break
			}
		}
	}
	s.fetchTallies(ctx)
	s.count(s.served()...)
}

// count brings the model up to date with some of this learner's partitions.
func (s *Service) count(states ...*state) {
	p := s.population
	p.mu.Lock()
	defer p.mu.Unlock()
	changed := false
	for _, state := range states {
		changed = p.take(state) || changed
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

// take brings a partition's tally up to date, and reports whether it changed. The caller holds mu.
func (p *population) take(s *state) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := &p.tallies[s.partition]
	quiet := time.Since(last.taken)
	due := quiet > settleUnanswered || quiet > settleAnswered && s.census.Answered()
	if due && last.version == s.censusVersion() && s.census.Settle() {
		s.censusEdits++
	}
	last.players = s.Players
	if last.version == s.censusVersion() {
		return false
	}
	last.version, last.tally, last.taken = s.censusVersion(), s.census.Tally(), time.Now()
	return true
}

// censusVersion changes whenever the census does. The caller holds mu.
func (s *state) censusVersion() string {
	return fmt.Sprintf("%x-%x-%x", s.Epoch, s.Next, s.censusEdits)
}

// merge makes the model again from the tallies. The caller holds mu.
func (p *population) merge() {
	tallies := make([]*bandit.Tally, len(p.tallies))
	for i, t := range p.tallies {
		tallies[i] = t.tally
	}
	p.model.Store(bandit.NewModel(tallies...))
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
	p := s.population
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
			r := wire.NewReader(string(data))
			fetched := partitionTally{version: r.Text(), tally: new(bandit.Tally)}
			if err = cmp.Or(err, fetched.tally.UnmarshalBinary([]byte(r.Rest()))); err != nil {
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
		var version wire.Writer
		version.Text(current.version)
		_, _ = w.Write(append(version.Data, data...)) // the peer has gone
	}
	return err
}
