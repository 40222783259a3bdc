package learner

import (
	"net/http"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/app/httpapi"
)

// PlayerView is the answer to GET /v1/players/{id}.
type PlayerView struct {
	Player string `json:"player"`
	// Experiment and Variant are the player's assignment in the running
	// experiment, or else their latest. They are empty if there is none.
	Experiment string `json:"experiment"`
	Variant    string `json:"variant"`
	// Director would choose the next board.
	Director string           `json:"director"`
	Staff    bool             `json:"staff"`
	Boards   int              `json:"boards"`
	Accepted int              `json:"accepted"`
	Active   []bandit.QuestID `json:"active"`
	Beliefs  []bandit.Belief  `json:"beliefs"`
}

// Player serves GET /v1/players/{id}.
func (s *Service) Player(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	return s.atOwner(w, r, id, nil, func(state *state) error {
		if err := s.awaitWrites(r.Context(), state, id); err != nil {
			return err
		}
		view := s.view(state, id)
		if view == nil {
			return httpapi.Errorf(http.StatusNotFound, "player %.60q has no board, assignment or quest event yet", id)
		}
		return httpapi.JSON(w, view)
	})
}

func (s *Service) view(state *state, id string) *PlayerView {
	cfg := s.config.Current()
	state.mu.RLock()
	defer state.mu.RUnlock()
	p := state.players[id]
	if p == nil || p.erased(s.log.Notices()) {
		return nil
	}
	var types []bandit.QuestType
	if cfg.Catalog != nil {
		types = cfg.Catalog.Types()
	}
	place := p.place(cfg, s.Clock(id))
	view := &PlayerView{
		Player: id, Director: place.director, Staff: cfg.IsStaff(id),
		Boards: p.bandit.Boards(), Accepted: p.bandit.Accepted(), Active: p.bandit.Active(),
		Beliefs: append([]bandit.Belief{}, p.bandit.Beliefs(s.population.Load(), types...)...),
	}
	if place.experiment != "" && place.weights == nil {
		view.Experiment, view.Variant = place.experiment, place.variant
	} else if n := len(p.assignments); n > 0 {
		view.Experiment, view.Variant = p.assignments[n-1].experiment.Value(), p.assignments[n-1].variant.Value()
	}
	return view
}
