// Package learner keeps each player's director state, as a fold of the log, and
// serves boards from it. Learners share the partitions through a consumer group,
// and forward a request to the one that owns its player.
package learner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/pipeline"
)

// Service is one learner.
type Service struct {
	log    *pipeline.Log
	store  *pipeline.Store
	config *config.Live
	logger *zap.Logger

	// Clock gives the time of a player's board. A simulation may replace it before Run.
	Clock func(player string) time.Time

	// claimed is the partitions held, or nil between claims.
	claimed atomic.Pointer[pipeline.Claim]
	// serving has, for each partition, its state if it is held here and has caught up.
	serving  []atomic.Pointer[state]
	wasReady atomic.Bool
	// followers outlive a claim, so that a partition kept through a rebalance is not loaded again.
	followers map[int]*follower

	// population is summed over the partitions served here. Players are spread by
	// a hash, so with several learners each still has a fair sample.
	population atomic.Pointer[bandit.Population]
	counting   sync.Mutex
	changed    atomic.Bool

	peers   peers
	turns   turns
	players prometheus.Gauge
	boards  *prometheus.CounterVec
	voided  prometheus.Counter
}

// New returns a learner that has not started. Other learners forward requests to address, which may be empty.
func New(log *pipeline.Log, store *pipeline.Store, cfg *config.Live, address string, metrics prometheus.Registerer, logger *zap.Logger) *Service {
	return &Service{
		log: log, store: store, config: cfg, logger: logger,
		Clock:   func(string) time.Time { return time.Now() },
		serving: make([]atomic.Pointer[state], log.Homes()),
		peers:   newPeers(log, address),
		players: promauto.With(metrics).NewGauge(prometheus.GaugeOpts{Name: "questlog_players", Help: "Players whose state this learner holds."}),
		boards:  promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{Name: "questlog_boards_total", Help: "Boards drawn and logged."}, []string{"director"}),
		voided:  promauto.With(metrics).NewCounter(prometheus.CounterOpts{Name: "questlog_boards_overtaken_total", Help: "Boards that were void once logged."}),
	}
}

// countEvery is how often the population is summed again while events arrive.
const countEvery = 250 * time.Millisecond

// Run folds this learner's share of the log until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	defer s.peers.client.CloseIdleConnections()
	var counter sync.WaitGroup
	defer counter.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	counter.Go(func() {
		for pipeline.Sleep(ctx, countEvery) == nil {
			if s.changed.Swap(false) {
				s.countPopulation()
			}
		}
	})
	return s.log.Events.Consume(ctx, pipeline.LearnerGroup, func(held context.Context, claim *pipeline.Claim) error {
		err := s.hold(held, claim)
		if ctx.Err() != nil {
			// While the claim lasts, so that the next owner finds the snapshots.
			parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTimeout)
			defer cancel()
			var writers sync.WaitGroup
			for _, f := range s.followers {
				writers.Go(func() { f.part(parting) })
			}
			writers.Wait()
		}
		return err
	})
}

func (s *Service) hold(ctx context.Context, claim *pipeline.Claim) error {
	if err := s.log.ReadNotices(ctx); err != nil {
		return err
	}
	claim.Advertise(s.peers.self)
	s.claimed.Store(claim)
	defer s.claimed.Store(nil)

	kept := s.followers
	s.followers = map[int]*follower{}
	partitions, ctx := errgroup.WithContext(ctx)
	for partition := range claim.Offsets {
		if partition >= s.log.Homes() {
			partitions.Go(func() error { return s.skip(ctx, claim, partition) })
			continue
		}
		f := kept[partition]
		if f == nil {
			f = &follower{Service: s, partition: partition}
		}
		f.claim, s.followers[partition] = claim, f
		partitions.Go(func() error { return f.run(ctx) })
	}
	clear(kept)
	<-ctx.Done()
	return partitions.Wait()
}

// skip commits a partition that was added to the topic. No player lives there, and ingest moves what lands on it.
func (s *Service) skip(ctx context.Context, claim *pipeline.Claim, partition int) error {
	for offset := claim.Offsets[partition]; ; {
		var gap *pipeline.GapError
		err := s.log.Events.Follow(ctx, partition, offset, func(batch *pipeline.Batch) error {
			claim.Commit(partition, batch.Next)
			return nil
		})
		if !errors.As(err, &gap) {
			return err
		}
		offset = gap.Bounds.Start
	}
}

func (s *Service) countPopulation() {
	s.counting.Lock()
	defer s.counting.Unlock()
	total, players, staff := new(bandit.Population), 0, s.config.Current().Staff
	for i := range s.serving {
		if state := s.serving[i].Load(); state != nil {
			population, count := state.population(staff)
			total.Merge(population)
			players += count
		}
	}
	s.population.Store(total)
	s.players.Set(float64(players))
}

// Ready reports whether the learner has joined its group and caught up. It stays
// ready from then on: while it takes over a partition, it still serves its others.
func (s *Service) Ready(context.Context) error {
	if s.wasReady.Load() {
		return nil
	}
	claim := s.claimed.Load()
	if claim == nil {
		return errors.New("the learner is joining its consumer group")
	}
	for partition := range claim.Offsets {
		if partition < len(s.serving) && s.serving[partition].Load() == nil {
			return fmt.Errorf("the learner is catching up on partition %d", partition)
		}
	}
	s.wasReady.Store(true)
	return nil
}
