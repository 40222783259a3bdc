package learner

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/httpapi"
	"github.com/questlog/questlog/pipeline"
)

// Board is the answer to POST /v1/proposals. Experiment and Variant are empty for a player in none.
type Board struct {
	Proposal   string  `json:"proposal"`
	Quests     []Quest `json:"quests"`
	Experiment string  `json:"experiment"`
	Variant    string  `json:"variant"`
	Director   string  `json:"director"`
	Propensity float64 `json:"propensity"`
}

// Quest is one quest on a Board.
type Quest struct {
	ID    string `json:"id"`
	Type  string `json:"type"`
	Title string `json:"title"`
}

// Propose serves POST /v1/proposals. A board is answered only once Kafka has it,
// along with the player's assignment if this is their first in the experiment.
func (s *Service) Propose(w http.ResponseWriter, r *http.Request) error {
	body, err := httpapi.ReadBody(r, MaxBody)
	if err != nil {
		return err
	}
	request, err := parseRequest(body)
	if err != nil {
		return err
	}
	return s.atOwner(w, r, string(request.Player), body, func(state *state) error {
		board, err := s.propose(r.Context(), state, request)
		if err != nil {
			return err
		}
		return httpapi.JSON(w, board)
	})
}

func (s *Service) propose(ctx context.Context, state *state, request *BoardRequest) (*Board, error) {
	cfg, id := s.config.Current(), string(request.Player)
	if cfg.Catalog == nil {
		return nil, httpapi.Errorf(http.StatusConflict, "there are no quests to show: name a catalog under \"quests\" in questlog.yaml, and start with --config")
	}
	turn := s.turns.of(id)
	turn.Lock()
	defer turn.Unlock()
	if err := s.awaitWrites(ctx, state, id); err != nil {
		return nil, err
	}
	board, drafts, err := s.draw(cfg, state, request)
	if err != nil || len(drafts) == 0 {
		return board, err
	}
	entries := make([]pipeline.Entry, len(drafts))
	for i, draft := range drafts {
		if entries[i], err = pipeline.Drafted(draft); err != nil {
			return nil, httpapi.Errorf(http.StatusUnprocessableEntity, "the board cannot be logged: %v", err)
		}
	}
	// A caller who hangs up must not cut the write short: their retry has to find it.
	if err := s.log.Append(context.WithoutCancel(ctx), entries...); err != nil {
		return nil, busy("Kafka did not acknowledge the board")
	}
	s.boards.WithLabelValues(board.Director).Inc()
	return board, nil
}

// draw returns the board and the events that log it, of which a retried request has none.
func (s *Service) draw(cfg *config.Config, state *state, request *BoardRequest) (*Board, []events.Draft, error) {
	state.mu.RLock()
	defer state.mu.RUnlock()
	id := string(request.Player)
	p := state.players[id]
	if p == nil {
		p = &player{id: id}
	}
	now := s.Clock(id).UTC().Truncate(time.Millisecond)
	place := p.place(cfg, now)
	board := &Board{Proposal: cmp.Or(string(request.ID), cryptorand.Text()[:16]), Experiment: place.experiment, Variant: place.variant}

	if past, ok := p.bandit.Board(bandit.ProposalID(request.ID)); ok && request.ID != "" {
		board.fill(cfg.Catalog, past.Shown, past.Director, past.Propensity)
		return board, nil, nil
	}
	rng := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	drawn, err := cfg.DirectorNamed(place.director).Propose(&p.bandit, s.population.Load(), bandit.Request{
		Eligible: convert[bandit.QuestID](request.Eligible), Exclude: convert[bandit.QuestID](request.Exclude), Active: convert[bandit.QuestID](request.Active),
	}, rng)
	if errors.Is(err, bandit.ErrNoQuests) {
		for _, quest := range request.Eligible {
			if _, known := cfg.Catalog.Quest(bandit.QuestID(quest)); !known {
				return nil, nil, httpapi.Errorf(http.StatusUnprocessableEntity, "%v; the eligible quest %q is not in the catalog", err, quest)
			}
		}
		return nil, nil, httpapi.Errorf(http.StatusUnprocessableEntity, "%v", err)
	}
	if err != nil {
		return nil, nil, err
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
	return board, append(drafts, logged), nil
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
