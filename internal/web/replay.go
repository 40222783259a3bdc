package web

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/learner"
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
// Below that it is the population that the learner has, and above it an estimate.
func (s *Site) samplePopulation(ctx context.Context, cfg *config.Config) (*bandit.Population, error) {
	return s.population.get(ctx, "", func() (*bandit.Population, error) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		var (
			population bandit.Population
			id         string
			player     *bandit.Player
			read       int
		)
		finish := func() {
			if player != nil && !cfg.IsStaff(id) {
				population.Add(player)
			}
		}
		err := s.store.ReplayQuests(ctx, pipeline.Selection{}, func(e *events.Event, _ int64) error {
			if e.Player != id {
				finish()
				id, player = strings.Clone(e.Player), new(bandit.Player)
			}
			player.Apply(cfg.Rules(), learner.BanditEvent(e))
			if read++; read == sampleEvents {
				stop() // or closing the query would read the rest
				return io.EOF
			}
			return nil
		})
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		finish()
		return &population, nil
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

// replay folds a player who has about so many boards, and keeps the latest of those.
func (s *Site) replay(ctx context.Context, id string, boards int) (*history, error) {
	cfg := s.config.Current()
	population, err := s.samplePopulation(ctx, cfg)
	if err != nil {
		return nil, err
	}
	var types []bandit.QuestType
	if cfg.Catalog != nil {
		types = cfg.Catalog.Types()
	}
	h, seen := new(history), 0
	err = s.store.ReplayQuests(ctx, pipeline.Selection{Player: id}, func(e *events.Event, _ int64) error {
		if e.Type == events.Assignment && e.Experiment != h.experiment {
			h.experiment, h.variant = e.Experiment, e.Variant
		}
		if e.Type == events.QuestProposal {
			if seen++; seen > boards-boardsKept {
				also := append([]bandit.QuestType{}, types...)
				for _, offer := range e.Quests {
					also = append(also, bandit.QuestType(offer.Type))
				}
				h.boards = append(h.boards, drawnBoard{
					number: seen, proposal: e.Proposal, time: e.Time, director: e.Director, propensity: e.Propensity,
					offers: append([]events.Offer{}, e.Quests...), beliefs: h.player.Beliefs(population, also...),
				})
			}
		}
		h.player.Apply(cfg.Rules(), learner.BanditEvent(e))
		return nil
	})
	h.beliefs = h.player.Beliefs(population, types...)
	return h, err
}
