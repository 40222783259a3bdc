package report

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/pipeline"
)

// maxBuilds is how many reports a service computes at once; each can use every core of ClickHouse.
const maxBuilds = 2

// Service serves reports, and keeps experiment_results up to date.
type Service struct {
	store  *pipeline.Store
	config *config.Live
	logger *zap.Logger
	builds chan struct{}
}

// NewService returns a service that does nothing until it is asked, or Run is called.
func NewService(store *pipeline.Store, c *config.Live, logger *zap.Logger) *Service {
	return &Service{store: store, config: c, logger: logger, builds: make(chan struct{}, maxBuilds)}
}

// Build computes a report with the service's config, after waiting for its turn.
func (s *Service) Build(ctx context.Context, experiment string, o Options) (*Report, error) {
	select {
	case s.builds <- struct{}{}:
		defer func() { <-s.builds }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return Build(ctx, s.store, s.config.Current(), experiment, o)
}

// Requested computes the report for a request with an {id} in its path and the
// options in its query. The error for a mistaken request is an *httpapi.Error.
func (s *Service) Requested(req *http.Request) (*Report, error) {
	o, err := parseQuery(req.URL.Query())
	var r *Report
	if err == nil {
		r, err = s.Build(req.Context(), req.PathValue("id"), o)
	}
	switch {
	case errors.Is(err, ErrUnknownExperiment):
		return nil, httpapi.Errorf(http.StatusNotFound, "%v", err)
	case errors.Is(err, facts.ErrBuilding):
		return nil, httpapi.Errorf(http.StatusServiceUnavailable, "%v", err)
	case errors.As(err, new(*OptionError)):
		return nil, httpapi.Errorf(http.StatusBadRequest, "%v", err)
	}
	return r, err
}

func parseQuery(query url.Values) (o Options, err error) {
	for name := range query {
		switch value := query.Get(name); name {
		case "control":
			o.Control = value
		case "primary":
			o.Primary = value
		case "by":
			o.By = value
		case "from":
			o.From, err = ParseTime(name, value)
		case "to":
			o.To, err = ParseTime(name, value)
		case "format": // the handler's
		case "paired":
			if o.Paired = true; value != "" {
				if o.Paired, err = strconv.ParseBool(value); err != nil {
					err = optionErrorf("paired is %q: write true or false", value)
				}
			}
		default:
			err = optionErrorf("there is no parameter %q: use control, primary, paired, from, to, by or format", name)
		}
		if err != nil {
			return o, err
		}
	}
	return o, nil
}

// Report answers GET /v1/experiments/{id}.
func (s *Service) Report(w http.ResponseWriter, req *http.Request) error {
	write, contentType := (*Report).WriteJSON, "application/json"
	switch format := req.URL.Query().Get("format"); format {
	case "", "json":
	case "text":
		write, contentType = (*Report).WriteText, "text/plain; charset=utf-8"
	case "markdown":
		write, contentType = (*Report).WriteMarkdown, "text/markdown; charset=utf-8"
	default:
		return httpapi.Errorf(http.StatusBadRequest, "there is no format %q: use json, text or markdown", format)
	}
	r, err := s.Requested(req)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", contentType)
	return write(r, w)
}

// List answers GET /v1/experiments.
func (s *Service) List(w http.ResponseWriter, req *http.Request) error {
	listings, err := List(req.Context(), s.store)
	if err != nil {
		return err
	}
	return httpapi.JSON(w, Listings{listings})
}
