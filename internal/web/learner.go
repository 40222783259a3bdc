package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/client"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/pipeline"
)

// learnerClient calls the learner about one player, with the key of the visitor who plays them.
type learnerClient struct {
	*client.Conn
	player string
}

// learnerOf returns a client that the caller closes.
func (s *Site) learnerOf(r *http.Request, player string) (*learnerClient, error) {
	if s.Learner != "" {
		return &learnerClient{client.Dial(s.Learner, httpapi.KeyOf(r)), player}, nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), kafkaTimeout)
	defer cancel()
	positions, err := s.log.Events.Positions(ctx, pipeline.LearnerGroup)
	if err != nil {
		return nil, fmt.Errorf("find a learner: %w", err)
	}
	if home := s.log.Home(player); home < len(positions) && positions[home].Owner != "" {
		return &learnerClient{client.Dial(positions[home].Owner, httpapi.KeyOf(r)), player}, nil
	}
	return nil, httpapi.Errorf(http.StatusServiceUnavailable, "no learner is running, so there is no one to draw a board: start one, then try again")
}

func (c *learnerClient) view(ctx context.Context) (*api.Player, error) {
	return learnerAnswer(c.Player(ctx, c.player))
}

func (c *learnerClient) propose(ctx context.Context) (*api.Board, error) {
	return learnerAnswer(c.Board(ctx, api.BoardRequest{Player: api.Name(c.player)}))
}

// learnerAnswer turns a learner's refusal into an *httpapi.Error.
func learnerAnswer[Answer any](answer Answer, err error) (*Answer, error) {
	if refused, ok := errors.AsType[*client.Error](err); ok {
		return nil, httpapi.Errorf(refused.Status, "the learner refused: %s", refused.Message)
	}
	if err != nil {
		return nil, fmt.Errorf("reach the learner: %w", err)
	}
	return &answer, nil
}
