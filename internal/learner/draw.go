package learner

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"net/http"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
)

// defaultBoard is the name of the board that a request which names none asks for.
const defaultBoard = "default"

// draw returns a board, and the events that log it. A board that the log already has comes with none.
func (s *Service) draw(cfg *config.Config, who *subject, request *api.BoardRequest, proposal string) (*api.Board, write, error) {
	now, player, experiments := s.now(who.id), who.bandit(), cfg.Serving.ForBoard(defaultBoard)
	board := &api.Board{Proposal: proposal}
	if past, ok := player.Board(bandit.ProposalID(proposal)); ok {
		// It enrols nobody, as an experiment that began after the board had no part in it.
		board.Experiment, board.Variant = cfg.Serving.Evaluate(who.request(request.Context, now, ""), experiments).Shown()
		fill(board, cfg.Catalog, past.Shown, past.Director, past.Propensity)
		return board, write{}, nil
	}
	outcome := cfg.Serving.Evaluate(who.request(request.Context, now, experiment.AtBoard), experiments)
	board.Experiment, board.Variant = outcome.Shown()
	director := cmp.Or(outcome.Director(), cfg.Director)

	rng := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	drawn, err := cfg.DirectorNamed(director).Propose(player, s.population.model.Load(), bandit.Request{
		Eligible: convert[bandit.QuestID](request.Eligible), Exclude: convert[bandit.QuestID](request.Exclude), Active: convert[bandit.QuestID](request.Active),
	}, rng)
	if errors.Is(err, bandit.ErrNoQuests) {
		for _, quest := range request.Eligible {
			if _, known := cfg.Catalog.Quest(bandit.QuestID(quest)); !known {
				return nil, write{}, httpapi.Errorf(http.StatusUnprocessableEntity, "%v; the eligible quest %q is not in the catalog", err, quest)
			}
		}
		return nil, write{}, httpapi.Errorf(http.StatusUnprocessableEntity, "%v", err)
	}
	if err != nil {
		return nil, write{}, err
	}
	fill(board, cfg.Catalog, drawn.Offers(), director, drawn.Propensity)

	logged := events.Draft{Time: now, Player: who.id, Session: string(request.Session), Context: request.Context}
	enrolments := s.enrolments(outcome, logged)
	logged.ID, logged.Type, logged.Proposal = board.Proposal, events.QuestProposal, board.Proposal
	logged.Experiment, logged.Variant = board.Experiment, board.Variant
	logged.Director, logged.Propensity, logged.Active = board.Director, min(board.Propensity, 1), convert[string](request.Active)
	logged.Available = make(map[string]int, len(drawn.Available))
	for questType, count := range drawn.Available {
		logged.Available[string(questType)] = count
	}
	for _, quest := range board.Quests {
		logged.Quests = append(logged.Quests, events.Offer{ID: quest.ID, Type: quest.Type})
	}
	return board, write{events: append(enrolments, logged), exclusive: request.ID != "" || len(enrolments) > 0}, nil
}

func fill(b *api.Board, catalog *bandit.Catalog, shown []bandit.Offer, director string, propensity float64) {
	b.Director, b.Propensity, b.Quests = director, propensity, make([]api.Quest, len(shown))
	for i, offer := range shown {
		quest, _ := catalog.Quest(offer.Quest) // one since removed has no title
		b.Quests[i] = api.Quest{ID: string(offer.Quest), Type: string(offer.Type), Title: quest.Title}
	}
}
