package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline"
)

// client is all that a game needs: two routes, and a retry when it is told to wait.
type client struct {
	url, key string
	http     *http.Client
}

func newClient(url, key string) *client {
	return &client{url: url, key: key, http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: atOnce}}}
}

func (c *client) board(ctx context.Context, request api.BoardRequest) (api.Board, error) {
	return post[api.Board](ctx, c, "/v1/proposals", request)
}

func (c *client) send(ctx context.Context, drafts []events.Draft) error {
	if len(drafts) == 0 {
		return nil
	}
	receipt, err := post[api.Receipt](ctx, c, "/v1/events", drafts)
	if err == nil && len(receipt.Rejected) > 0 {
		err = fmt.Errorf("an event was refused: %s", receipt.Rejected[0].Error)
	}
	return err
}

func post[Answer, Body any](ctx context.Context, c *client, path string, body Body) (answer Answer, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err = pipeline.Retry(ctx, zap.NewNop(), path, func() error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+path, bytes.NewReader(data))
		if err != nil {
			return pipeline.Permanent(err)
		}
		request.Header.Set("Authorization", "Bearer "+c.key)
		response, err := c.http.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		switch {
		case err != nil:
			return err
		case response.StatusCode == http.StatusOK:
			return json.Unmarshal(text, &answer)
		}
		if err = fmt.Errorf("%s: %s", path, bytes.TrimSpace(text)); response.Header.Get("Retry-After") == "" {
			return pipeline.Permanent(err)
		}
		return err
	})
	return answer, err
}
