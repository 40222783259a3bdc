package explore

import (
	"context"
	"errors"
	"net/http"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/facts"
)

// ServeMetric answers GET /v1/metrics/{name}.
func (s *Service) ServeMetric(w http.ResponseWriter, r *http.Request) error {
	return serve(w, r, s.Metric)
}

// ServeFunnel answers GET /v1/funnels/{name}.
func (s *Service) ServeFunnel(w http.ResponseWriter, r *http.Request) error {
	return serve(w, r, s.Funnel)
}

func serve[Answer any](w http.ResponseWriter, r *http.Request, answer func(context.Context, string, Query) (Answer, error)) error {
	q, err := ParseQuery(r.URL.Query())
	if err != nil {
		return err
	}
	result, err := answer(r.Context(), r.PathValue("name"), q)
	if errors.Is(err, facts.ErrBuilding) {
		return httpapi.Errorf(http.StatusServiceUnavailable, "%v", err)
	} else if err != nil {
		return err
	}
	return httpapi.JSON(w, result)
}
