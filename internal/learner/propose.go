package learner

import (
	"context"
	"crypto/rand"
	"net/http"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/learner/serve"
)

var errNoCatalog = httpapi.Errorf(http.StatusConflict, `there are no quests to show: name a catalog under "quests" in questlog.yaml, and start with --config`)

// Propose serves POST /v1/proposals. A board is answered only once Kafka has it,
// along with the player's assignment in each experiment that it enrols them in.
func (s *Service) Propose(w http.ResponseWriter, r *http.Request) error {
	body, err := httpapi.ReadBody(r, serve.MaxBody)
	if err != nil {
		return err
	}
	request, err := serve.ParseBoardRequest(body)
	if err != nil {
		return err
	}
	if _, known := s.config.Current().Boards[string(request.Board)]; !known && request.Board != "" && httpapi.RoleOf(r) == httpapi.Game {
		return httpapi.Errorf(http.StatusBadRequest, "there is no board %.60q: check it against the config", request.Board) // the others may be unreleased
	}
	return s.atOwner(w, r, string(request.Player), body, func(p *partition) error {
		board, err := s.propose(r.Context(), p, request)
		if err != nil {
			return err
		}
		space := workspaces.Get().(*workspace)
		defer workspaces.Put(space)
		if space.answer, err = serve.AppendAnswer(space.answer[:0], board); err == nil {
			httpapi.WriteWhole(w, r, space.answer)
		}
		return err
	})
}

func (s *Service) propose(ctx context.Context, p *partition, request *api.BoardRequest) (board *api.Board, err error) {
	cfg := s.config.Current()
	if cfg.Catalog == nil {
		return nil, errNoCatalog
	}
	rules, err := cfg.Rules(string(request.Board))
	if err != nil {
		return nil, httpapi.Errorf(http.StatusBadRequest, "%v", err)
	}
	proposal := string(request.ID)
	if proposal == "" {
		proposal = rand.Text()[:16]
	}
	var logged serve.Write
	err = s.decideAndLog(ctx, p, string(request.Player), questsToo, func(who *subject) (serve.Write, error) {
		drawer := serve.Drawer{Config: cfg, Model: s.population.Model(), Effects: s.effects.Effects(cfg)}
		err := s.withPlayer(who, func(player *bandit.Player) (err error) {
			board, logged, err = drawer.Draw(rules, &who.Subject, player, request, proposal)
			return err
		})
		return logged, err
	})
	if err == nil && len(logged.Events) > 0 && logged.Events[0].Type != events.BoardView {
		s.boards.WithLabelValues(board.Director).Inc()
	}
	return board, err
}
