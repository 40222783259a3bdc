package learner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"

	"github.com/questlog/questlog/internal/app/httpapi"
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
	proposal := cmp.Or(string(request.ID), rand.Text()[:16])
	for range maxDraws {
		if err := s.awaitWrites(ctx, state, id); err != nil {
			return nil, err
		}
		d, err := s.draw(cfg, state, request, proposal)
		if err != nil || len(d.events) == 0 {
			return d.board, err
		}
		overtaken, err := s.logDraw(ctx, state, d)
		if err != nil {
			return nil, err
		}
		if !overtaken {
			s.boards.WithLabelValues(d.board.Director).Inc()
			return d.board, nil
		}
		s.voided.Inc()
	}
	return nil, busy("the log moved on each time that the board was drawn")
}

// maxDraws is how many draws may be overtaken before the caller is told to come again.
const maxDraws = 3

// logDraw appends a draw. An exclusive one counts only if no other got there first, which it waits to learn.
func (s *Service) logDraw(ctx context.Context, state *state, d draw) (overtaken bool, err error) {
	entries := make([]pipeline.Entry, len(d.events))
	for i, event := range d.events {
		if entries[i], err = pipeline.Drafted(event); err != nil {
			return false, httpapi.Errorf(http.StatusUnprocessableEntity, "the board cannot be logged: %v", err)
		}
	}
	// A caller who hangs up must not cut the write short: their retry should find it.
	writing := context.WithoutCancel(ctx)
	var offset int64
	if d.exclusive {
		offset, err = s.log.AppendUnlessOvertaken(writing, d.since, entries...)
	} else {
		err = s.log.Append(writing, entries...)
	}
	if err != nil {
		return false, busy("Kafka did not acknowledge the board")
	}
	if !d.exclusive {
		return false, nil
	}

	var seen horizon
	err = s.await(ctx, state, func() bool {
		seen = state.horizon
		return seen.next > offset
	})
	switch {
	case err == nil && seen.overtaken <= offset:
		return false, nil
	case err != nil && !errors.Is(err, errWithdrawn):
		return false, err
	}
	// Reading has stopped, or has passed a void write that may be this one.
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if overtaken, err = s.log.WasOvertaken(ctx, state.partition, offset); err != nil {
		return false, busy("Kafka does not answer")
	}
	return overtaken, nil
}
