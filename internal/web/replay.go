package web

import (
	"context"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/replay"
	"github.com/questlog/questlog/pipeline"
)

const (
	// boardsKept is how many of a player's latest boards are shown.
	boardsKept = 100
	// sampleEvents is how many events the population is learned from, and sampleAge how long it is then kept.
	sampleEvents = 100_000
	sampleAge    = time.Minute
)

// samplePopulation folds players in the order of their ids until it has read sampleEvents.
func (s *Site) samplePopulation(ctx context.Context, source replay.Source) (*bandit.Model, error) {
	return s.population.get(ctx, "", func() (*bandit.Model, error) {
		census, read := bandit.NewCensus(nil), 0
		err := source.Players(ctx, pipeline.Selection{}, func(p replay.Player) error {
			p.Teach(census)
			if read += len(p.Events); read >= sampleEvents {
				return replay.ErrStop
			}
			return nil
		})
		return bandit.NewModel(census.Tally()), err
	})
}

// history is one player's stored events, folded as the learner folds them.
type history struct {
	player              bandit.Player
	experiment, variant string
	boards              []drawnBoard
	beliefs             []bandit.Belief
}

// drawnBoard is a board, with what was believed just before it.
type drawnBoard struct {
	number     int
	proposal   string
	time       time.Time
	director   string
	propensity float64
	offers     []events.Offer
	beliefs    []bandit.Belief
}

// replay folds a player, and keeps their latest boards.
func (s *Site) replay(ctx context.Context, id string) (*history, error) {
	source := replay.Source{Store: s.store, Config: s.config.Current()}
	population, err := s.samplePopulation(ctx, source)
	if err != nil {
		return nil, err
	}
	h, catalog := new(history), source.Config.Catalog
	err = source.Players(ctx, pipeline.Selection{Player: id}, func(p replay.Player) error {
		boards, seen := len(p.Boards()), 0
		for _, e := range p.Events {
			// A board that has just been shown is open, so it has not moved the beliefs yet.
			if h.player.Apply(e.Event); e.Logged == nil {
				continue
			}
			if seen++; seen > boards-boardsKept {
				h.boards = append(h.boards, drawnBoard{
					number: seen, proposal: string(e.Proposal), time: e.Logged.Time, director: e.Director, propensity: e.Propensity,
					offers: e.Logged.Quests, beliefs: h.player.Beliefs(population, catalog),
				})
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	h.beliefs = h.player.Beliefs(population, catalog)
	return h, s.store.ReplayQuests(ctx, pipeline.Selection{Player: id}, func(e *events.Event, _ int64) error {
		if e.Type == events.Assignment && e.Experiment != h.experiment {
			h.experiment, h.variant = e.Experiment, e.Variant
		}
		return nil
	})
}
