package client

import (
	"context"
	"net/url"

	"github.com/questlog/questlog/api"
)

// Forecast asks how a playthrough of a story is likely to go on.
func (c *Conn) Forecast(ctx context.Context, story string, request api.ForecastRequest) (api.Forecast, error) {
	return post[api.Forecast](ctx, c, "/v1/stories/"+url.PathEscape(story)+"/forecast", request)
}
