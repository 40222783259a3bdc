package learner

import (
	cryptorand "crypto/rand"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
)

// draw is a board, and the events that log it. A board that the log already has comes with none.
type draw struct {
	board  *Board
	events []events.Draft
	// exclusive is set if a draw that the state did not yet have could contradict this
	// one, by answering the same request or by assigning the player.
	exclusive bool
	// since is an offset below which the state had all of the player's exclusive draws.
	since int64
}

func (s *Service) draw(cfg *config.Config, state *state, request *BoardRequest, proposal string) (draw, error) {
	state.mu.RLock()
	defer state.mu.RUnlock()
	id := string(request.Player)
	p := state.players[id]
	if p == nil {
		p = &player{id: id}
	}
	now := s.Clock(id).UTC().Truncate(time.Millisecond)
	place := p.place(cfg, now)
	board := &Board{Proposal: proposal, Experiment: place.experiment, Variant: place.variant}

	if past, ok := p.bandit.Board(bandit.ProposalID(proposal)); ok {
		if place.weights != nil { // the experiment began after this board, and has yet to assign the player
			board.Experiment, board.Variant = "", ""
		}
		board.fill(cfg.Catalog, past.Shown, past.Director, past.Propensity)
		return draw{board: board}, nil
	}
	rng := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	drawn, err := cfg.DirectorNamed(place.director).Propose(&p.bandit, s.population.Load(), bandit.Request{
		Eligible: convert[bandit.QuestID](request.Eligible), Exclude: convert[bandit.QuestID](request.Exclude), Active: convert[bandit.QuestID](request.Active),
	}, rng)
	if errors.Is(err, bandit.ErrNoQuests) {
		for _, quest := range request.Eligible {
			if _, known := cfg.Catalog.Quest(bandit.QuestID(quest)); !known {
				return draw{}, httpapi.Errorf(http.StatusUnprocessableEntity, "%v; the eligible quest %q is not in the catalog", err, quest)
			}
		}
		return draw{}, httpapi.Errorf(http.StatusUnprocessableEntity, "%v", err)
	}
	if err != nil {
		return draw{}, err
	}
	board.fill(cfg.Catalog, drawn.Offers(), place.director, drawn.Propensity)

	logged := events.Draft{Time: now, Player: id, Session: string(request.Session), Experiment: place.experiment, Variant: place.variant}
	var drafts []events.Draft
	if place.weights != nil {
		assigned := logged
		assigned.ID, assigned.Type, assigned.Weights = cryptorand.Text()[:16], events.Assignment, place.weights
		assigned.Time = s.assignedAt(id, now)
		drafts = append(drafts, assigned)
	}
	logged.ID, logged.Type, logged.Proposal = board.Proposal, events.QuestProposal, board.Proposal
	logged.Director, logged.Propensity, logged.Active = board.Director, min(board.Propensity, 1), convert[string](request.Active)
	logged.Available = make(map[string]int, len(drawn.Available))
	for questType, count := range drawn.Available {
		logged.Available[string(questType)] = count
	}
	for _, quest := range board.Quests {
		logged.Quests = append(logged.Quests, events.Offer{ID: quest.ID, Type: quest.Type})
	}
	return draw{board: board, events: append(drafts, logged), exclusive: request.ID != "" || place.weights != nil, since: state.abreast(id)}, nil
}

// assignedAt dates an assignment from the start of its second, so that what a game then
// sends in whole seconds does not seem to come before it. It never predates the config or an erasure.
func (s *Service) assignedAt(player string, now time.Time) time.Time {
	at := now.Truncate(time.Second)
	erasure, _ := s.log.Notices().Erasure(player)
	for _, earliest := range []time.Time{s.config.Since(), erasure.At} {
		if !earliest.Before(at) {
			return now
		}
	}
	return at
}

func (b *Board) fill(catalog *bandit.Catalog, shown []bandit.Offer, director string, propensity float64) {
	b.Director, b.Propensity, b.Quests = director, propensity, make([]Quest, len(shown))
	for i, offer := range shown {
		quest, _ := catalog.Quest(offer.Quest) // one since removed has no title
		b.Quests[i] = Quest{ID: string(offer.Quest), Type: string(offer.Type), Title: quest.Title}
	}
}

// placement is where a player stands at some time.
type placement struct {
	experiment, variant, director string
	// weights is set if the player has yet to be logged in the experiment.
	weights map[string]float64
}

// place puts a player in the running experiment. A logged assignment outlives
// any change of weights; if its variant has left the config, the player gets the
// default director and stays out of the other variants.
func (p *player) place(cfg *config.Config, now time.Time) placement {
	experiment := cfg.Running(now)
	if experiment == nil {
		return placement{director: cfg.Director}
	}
	place := placement{experiment: experiment.ID, variant: p.variant(experiment.ID)}
	if place.variant == "" {
		place.variant = experiment.Variants[abtest.Assign(experiment.ID, p.id, experiment.Weights())].Name
		place.weights = map[string]float64{}
		for _, v := range experiment.Variants {
			place.weights[v.Name] = *v.Weight
		}
	}
	variant := experiment.Variant(place.variant)
	if variant == nil {
		return placement{director: cfg.Director}
	}
	place.director = variant.Director
	return place
}
