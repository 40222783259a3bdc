package learner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	"go.uber.org/zap"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/replay"
	"github.com/questlog/questlog/pipeline"
)

// A refit counts the latest recentBoards in full, and earlier ones for less. It reads no more than refitBoards, nor
// further back than refitAge before the recent ones, so that its cost does not follow the game's whole history.
const (
	recentBoards = 5000
	refitBoards  = 2_000_000
	refitAge     = 180 * 24 * time.Hour
)

// refit learns the censuses of some partitions afresh from ClickHouse. p takes them in as they grow.
func (p *population) refit(ctx context.Context, log *pipeline.Log, source replay.Source, partitions []int) (map[int]*bandit.Census, error) {
	present, earliest, err := source.Store.LatestBoards(ctx, recentBoards, refitBoards)
	if err != nil {
		return nil, fmt.Errorf("refit the population: %w", err)
	}
	of := pipeline.Selection{Since: slices.MaxFunc([]time.Time{earliest, present.Add(-refitAge)}, time.Time.Compare)}
	if len(partitions) < log.Homes() {
		of.Partitions = partitions
	}
	censuses := map[int]*bandit.Census{}
	for _, partition := range partitions {
		censuses[partition] = bandit.NewCensus(nil)
		censuses[partition].Present = present
	}
	share := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		for partition, census := range censuses {
			p.tallies[partition] = partitionTally{tally: census.Tally()}
		}
		p.merge()
	}
	read, shareAt := 0, 0
	err = source.Players(ctx, of, func(player replay.Player) error {
		// The censuses are merged more seldom as the model settles.
		if read >= shareAt {
			share()
			shareAt = read + min(max(read/16, 100), 50_000)
		}
		if census := censuses[log.Home(player.ID)]; census != nil {
			census.Adopt(p.model.Load())
			player.Teach(census)
			read += len(player.Events)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("refit the population: %w", err)
	}
	for _, census := range censuses {
		census.Present = time.Time{}
	}
	return censuses, nil
}

// Refit learns again, from ClickHouse, what this learner's partitions know of the population. That drops what was
// learned from players since erased or listed as staff, and weighs old boards less. Boards are served meanwhile.
func (s *Service) Refit(ctx context.Context) error {
	states := s.served()
	if len(states) == 0 {
		return nil
	}
	var partitions []int
	for _, state := range states {
		partitions = append(partitions, state.partition)
	}
	s.population.mu.Lock()
	trial := &population{tallies: slices.Clone(s.population.tallies)}
	s.population.mu.Unlock()
	censuses, err := trial.refit(ctx, s.log, replay.Source{Store: s.store, Config: s.config.Current(), Notices: s.log.Notices()}, partitions)
	if err != nil {
		return err
	}
	for _, state := range states {
		state.mu.Lock()
		state.census, state.refitted = censuses[state.partition], true
		state.censusEdits++
		state.mu.Unlock()
	}
	s.count(s.served()...)
	return nil
}

// keepRefitting refits on the training schedule. No outside scheduler can do it, so it keeps to the default one if that is off.
func (s *Service) keepRefitting(ctx context.Context) {
	for {
		cfg, reconfigured := s.config.Watch()
		expression := cfg.Training.Schedule
		if expression == config.ScheduleOff {
			expression = config.DefaultSchedule
		}
		schedule, _ := cron.ParseStandard(expression) // it was checked on loading
		select {
		case <-ctx.Done():
			return
		case <-reconfigured:
		case <-time.After(time.Until(schedule.Next(time.Now().UTC()))):
			if err := s.Refit(ctx); err != nil && ctx.Err() == nil {
				s.logger.Warn("the population was not refitted, and goes on learning as it was", zap.Error(err))
			}
		}
	}
}
