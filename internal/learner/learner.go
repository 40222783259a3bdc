// Package learner keeps each player's state, as a fold of the log, and
// serves boards and assignments from it. Learners share the partitions through a consumer group,
// and forward a request to the one that owns its player.
package learner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/effects"
	"github.com/questlog/questlog/internal/learner/population"
	"github.com/questlog/questlog/internal/learner/store"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Service is one learner.
type Service struct {
	log    *pipeline.Log
	store  *warehouse.Store
	config *config.Live
	logger *zap.Logger

	// Clock gives the time of a player's board. A simulation may replace it before Run.
	Clock func(player string) time.Time

	// Folder is where players are kept, and may be set before Run. If it is empty they are kept in a temporary one.
	Folder string

	// claimed is the partitions held, or nil between claims.
	claimed atomic.Pointer[pipeline.Claim]
	// serving has, for each partition, its state if it is held here and has caught up.
	serving  []atomic.Pointer[partition]
	wasReady atomic.Bool
	// caughtUp is when all of them were first seen to have.
	caughtUp atomic.Pointer[time.Time]
	// followers outlive a claim, so that a partition kept through a rebalance is not loaded again.
	followers map[int]*follower

	// disk is open while Run runs.
	disk       *store.Disk
	population *population.Population
	effects    *effects.Keeper
	// snapshotting limits the snapshots that are written at once.
	snapshotting *semaphore.Weighted
	// lastOffered is of the config that the last request saw.
	lastOffered atomic.Pointer[offered]

	peers      peers
	writeLocks writeLocks
	boards     *prometheus.CounterVec
	voided     prometheus.Counter
}

// New returns a learner that has not started. Other learners forward requests to address, which may be empty.
func New(log *pipeline.Log, stored *warehouse.Store, cfg *config.Live, address string, metrics prometheus.Registerer, logger *zap.Logger) *Service {
	s := &Service{
		log: log, store: stored, config: cfg, logger: logger,
		Clock:        func(string) time.Time { return time.Now() },
		serving:      make([]atomic.Pointer[partition], log.Homes()),
		population:   population.New(log.Homes(), cfg, logger),
		effects:      effects.NewKeeper(stored, cfg, logger),
		snapshotting: semaphore.NewWeighted(int64(max(runtime.GOMAXPROCS(0)/2, 1))),
		followers:    map[int]*follower{},
		peers:        newPeers(log, address),
		boards:       promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{Name: "questlog_boards_total", Help: "Boards drawn and logged."}, []string{"director"}),
		voided:       promauto.With(metrics).NewCounter(prometheus.CounterOpts{Name: "questlog_boards_overtaken_total", Help: "Boards and enrolments that were void once logged."}),
	}
	promauto.With(metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: "questlog_players", Help: "Players whose state this learner holds."}, s.countPlayers)
	return s
}

func (s *Service) countPlayers() (players float64) {
	for i := range s.serving {
		// A player is known to be new only once they are saved.
		if p := s.serving[i].Load(); p != nil && p.Save() == nil {
			players += float64(p.Progress().Players)
		}
	}
	return players
}

// Run folds this learner's share of the log until ctx ends.
func (s *Service) Run(ctx context.Context) (err error) {
	if s.disk, err = store.OpenDisk(s.Folder, s.logger); err != nil {
		return err
	}
	// A store that is being opened on a full disk would otherwise keep its claim, and so Run, from ending.
	defer context.AfterFunc(ctx, s.disk.StopWaiting)()
	defer func() {
		s.disk.StopWaiting()
		s.eachFollower((*follower).close)
		err = errors.Join(err, s.disk.Close())
	}()
	defer s.peers.client.CloseIdleConnections()
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	background.Go(func() { s.population.Run(ctx) })
	background.Go(func() { s.effects.Run(ctx, s.disk.File("effects.json")) })
	background.Go(func() { s.keepSharing(ctx) })
	return s.log.Events.ConsumeSticky(ctx, pipeline.LearnerGroup, s.disk.Partitions, func(held context.Context, claim *pipeline.Claim) error {
		err := s.hold(held, claim)
		if ctx.Err() != nil {
			// While the claim lasts, so that the next owner finds the snapshots.
			shutdown, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
			defer cancel()
			s.population.Finish(shutdown)
			s.eachFollower(func(f *follower) { f.writeLastSnapshot(shutdown) })
		}
		return err
	})
}

func (s *Service) eachFollower(do func(*follower)) {
	var all sync.WaitGroup
	for _, f := range s.followers {
		all.Go(func() { do(f) })
	}
	all.Wait()
}

func (s *Service) hold(ctx context.Context, claim *pipeline.Claim) error {
	if err := s.log.EnsureSecret(ctx); err != nil {
		return err
	}
	claim.Advertise(s.peers.self)
	s.claimed.Store(claim)
	defer s.claimed.Store(nil)

	// No erasure would reach the store of a partition that has gone to another learner.
	for _, partition := range s.disk.Partitions() {
		if _, held := claim.Offsets[partition]; !held && partition < s.log.Homes() {
			s.follower(partition).discard()
			delete(s.followers, partition)
		}
	}
	partitions, ctx := errgroup.WithContext(ctx)
	for partition := range claim.Offsets {
		if partition >= s.log.Homes() {
			partitions.Go(func() error { return s.skip(ctx, claim, partition) })
			continue
		}
		f := s.follower(partition)
		f.claim = claim
		partitions.Go(func() error { return f.run(ctx) })
	}
	<-ctx.Done()
	return partitions.Wait()
}

func (s *Service) follower(partition int) *follower {
	if s.followers[partition] == nil {
		s.followers[partition] = &follower{Service: s, partition: partition}
	}
	return s.followers[partition]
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

// maxFitWait is how long a learner that has caught up would sooner not be ready than draw boards with no model.
const maxFitWait = 10 * time.Second

// Ready reports whether the learner has joined its group and caught up, and has room on its disk.
// While it takes over a partition, it is still ready, as it serves its others.
func (s *Service) Ready(context.Context) error {
	if store.IsFull(cmp.Or(s.Folder, os.TempDir())) {
		return errors.New("the disk that the learner keeps its players on is full")
	}
	if s.wasReady.Load() {
		return nil
	}
	if err := s.caughtUpOnce(); err != nil {
		return err
	}
	if fitted := s.population.Fitted() && s.effects.Looked(); !fitted && time.Since(*s.caughtUp.Load()) < maxFitWait {
		return errors.New("the learner is fitting its model to the players")
	}
	s.wasReady.Store(true)
	return nil
}

// caughtUpOnce fails until all the learner's partitions have been seen to be served.
func (s *Service) caughtUpOnce() error {
	if s.caughtUp.Load() != nil {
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
	s.caughtUp.CompareAndSwap(nil, new(time.Now()))
	return nil
}
