package learner

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/httpapi"
)

var errNoCatalog = httpapi.Errorf(http.StatusConflict, `there are no quests to show: name a catalog under "quests" in questlog.yaml, and start with --config`)

// Propose serves POST /v1/proposals. A board is answered only once Kafka has it,
// along with the player's assignment in each experiment that it enrols them in.
func (s *Service) Propose(w http.ResponseWriter, r *http.Request) error {
	body, err := httpapi.ReadBody(r, MaxBody)
	if err != nil {
		return err
	}
	request, err := parseBoardRequest(body)
	if err != nil {
		return err
	}
	if _, known := s.config.Current().Boards[string(request.Board)]; !known && request.Board != "" && httpapi.RoleOf(r) == httpapi.Game {
		return badRequest("there is no board %.60q: check it against the config", request.Board) // the others may be unreleased
	}
	return s.atOwner(w, r, string(request.Player), body, func(state *state) error {
		board, err := s.propose(r.Context(), state, request)
		if err != nil {
			return err
		}
		return httpapi.JSON(w, board)
	})
}

func (s *Service) propose(ctx context.Context, state *state, request *api.BoardRequest) (board *api.Board, err error) {
	cfg := s.config.Current()
	if cfg.Catalog == nil {
		return nil, errNoCatalog
	}
	rules, err := cfg.Rules(string(request.Board))
	if err != nil {
		return nil, badRequest("%v", err)
	}
	proposal := cmp.Or(string(request.ID), rand.Text()[:16])
	var logged write
	err = s.decideAndLog(ctx, state, string(request.Player), func(who *subject) (_ write, err error) {
		board, logged, err = s.draw(cfg, rules, who, request, proposal)
		return logged, err
	})
	if err == nil && len(logged.events) > 0 && logged.events[0].Type != events.BoardView {
		s.boards.WithLabelValues(board.Director).Inc()
	}
	return board, err
}
