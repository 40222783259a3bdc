package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/learner"
	"github.com/questlog/questlog/pipeline"
)

// learners follows no proxy and no redirect, as requests carry the visitor's key.
var learners = &http.Client{
	Timeout:       15 * time.Second,
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// learnerClient calls the learner about one player, with the key of the visitor who plays them.
type learnerClient struct{ url, authorization, player string }

func (s *Site) learnerOf(r *http.Request, player string) (*learnerClient, error) {
	c := &learnerClient{url: s.Learner, authorization: r.Header.Get("Authorization"), player: player}
	if c.url != "" {
		return c, nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), kafkaTimeout)
	defer cancel()
	positions, err := s.log.Events.Positions(ctx, pipeline.LearnerGroup)
	if err != nil {
		return nil, fmt.Errorf("find a learner: %w", err)
	}
	if home := s.log.Home(player); home < len(positions) && positions[home].Owner != "" {
		c.url = positions[home].Owner
		return c, nil
	}
	return nil, httpapi.Errorf(http.StatusServiceUnavailable, "no learner is running, so there is no one to draw a board: start one, then try again")
}

func (c *learnerClient) view(ctx context.Context) (*api.Player, error) {
	return call[api.Player](ctx, c, http.MethodGet, "/v1/players/"+url.PathEscape(c.player), nil)
}

func (c *learnerClient) propose(ctx context.Context) (*api.Board, error) {
	body, err := json.Marshal(api.BoardRequest{Player: api.Name(c.player)})
	if err != nil {
		return nil, err
	}
	return call[api.Board](ctx, c, http.MethodPost, "/v1/proposals", body)
}

// call returns a learner's refusal as an *httpapi.Error.
func call[Answer any](ctx context.Context, c *learnerClient, method, path string, body []byte) (*Answer, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", c.authorization)
	response, err := learners.Do(request)
	if err != nil {
		return nil, fmt.Errorf("reach the learner: %w", err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, learner.MaxBody))
	if err != nil {
		return nil, fmt.Errorf("read the learner's answer: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, httpapi.Errorf(response.StatusCode, "the learner refused: %s", gjson.GetBytes(data, "error").Str)
	}
	answer := new(Answer)
	if err := json.Unmarshal(data, answer); err != nil {
		return nil, fmt.Errorf("read the learner's answer: %w", err)
	}
	return answer, nil
}
