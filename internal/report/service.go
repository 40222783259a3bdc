package report

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/httpapi"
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
		case "paired":
			if o.Paired = true; value != "" {
				if o.Paired, err = strconv.ParseBool(value); err != nil {
					err = optionErrorf("paired is %q: write true or false", value)
				}
			}
		default:
			err = optionErrorf("there is no parameter %q: use control, primary, paired, from, to or by", name)
		}
		if err != nil {
			return o, err
		}
	}
	return o, nil
}

// Report answers GET /v1/experiments/{id}.
func (s *Service) Report(w http.ResponseWriter, req *http.Request) error {
	r, err := s.Requested(req)
	if err != nil {
		return err
	}
	return httpapi.JSON(w, r)
}

// List answers GET /v1/experiments.
func (s *Service) List(w http.ResponseWriter, req *http.Request) error {
	listings, err := List(req.Context(), s.store)
	if err != nil {
		return err
	}
	return httpapi.JSON(w, map[string][]Listing{"experiments": listings})
}

const (
	// restFactor times the duration of a refresh passes before the next, so that refreshing takes at most 5% of the time.
	restFactor = 19
	// staleAfter is when results are refreshed with no new events, as retention depends on the date.
	staleAfter = 24 * time.Hour
)

// Run refreshes the stored results every so often until ctx ends. A failure is logged and tried again next time.
func (s *Service) Run(ctx context.Context, every time.Duration) error {
	if err := s.store.Migrate(ctx); err != nil {
		return err
	}
	for wait := every; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
		started := time.Now()
		if err := s.Refresh(ctx); err != nil && ctx.Err() == nil {
			s.logger.Warn("experiment_results was not refreshed", zap.Error(err))
		}
		wait = max(every, restFactor*time.Since(started))
	}
}

// Refresh stores a new report of each experiment whose stored one may be out of
// date. One experiment's failure does not stop the others.
func (s *Service) Refresh(ctx context.Context) error {
	// Parts are rewritten by merges too, which costs at most a spare refresh.
	var written time.Time
	if err := s.store.QueryRow(ctx, `SELECT max(modification_time) FROM system.parts
		WHERE database = currentDatabase() AND table = 'event_log' AND active`).Scan(&written); err != nil {
		return err
	}
	listings, err := List(ctx, s.store)
	for _, l := range listings {
		if l.current(written) {
			continue
		}
		r, failure := s.Build(ctx, l.Experiment, Options{})
		if failure == nil {
			failure = Save(ctx, s.store, r)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// current reports whether the stored report can stand, given the second in which events were last written.
func (l Listing) current(written time.Time) bool {
	if l.ComputedAt == nil || time.Since(*l.ComputedAt) > staleAfter {
		return false
	}
	// Late events seldom reach an experiment that had been over for a day.
	return l.ComputedAt.After(written.Add(time.Second)) || l.End != nil && l.ComputedAt.After(l.End.Add(staleAfter))
}
