// Package report answers "should we ship it?" for an experiment.
//
// It reads the facts for the package analysis, has what that finds put into words, and keeps the latest report of each experiment stored.
package report

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"go.uber.org/zap"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/report/wording"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// maxBuilds is how many reports with options a service computes at once. Each can use every core.
const maxBuilds = 2

// Service computes reports, and keeps the default one of each experiment stored. Those follow the logged config.
type Service struct {
	store   *warehouse.Store
	logger  *zap.Logger
	stories stories
	started time.Time
	builds  turn

	// Whoever is refreshing may use checked, which is what every stored report was last found to follow from.
	refreshing turn
	checked    basis
	// Whoever is leavingOut may use leftOut, which is what that view has followed from since some time.
	leavingOut turn
	leftOut    basis
	leftOutAt  time.Time
	// took is how long the last refresh that had work took.
	took    atomic.Int64
	designs atomic.Pointer[designs]
	// state is the latest, with what has been counted under it.
	state atomic.Pointer[facts.State]

	mu       sync.Mutex
	kept     map[string]*kept
	keptSize int
}

// NewService returns a service that does nothing until it is asked, or Run is called. It takes only stories' files from the config, which may be nil.
func NewService(store *warehouse.Store, c *config.Live, logger *zap.Logger) *Service {
	s := &Service{store: store, logger: logger, started: time.Now(), builds: make(turn, maxBuilds), refreshing: make(turn, 1), leavingOut: make(turn, 1), kept: map[string]*kept{}}
	s.stories.configured = func() []config.Story {
		if c == nil {
			return nil
		}
		return c.Current().Stories
	}
	return s
}

// A turn lets as many go ahead as it has room for.
type turn chan struct{}

func (t turn) take(ctx context.Context) (release func(), err error) {
	select {
	case t <- struct{}{}:
		return func() { <-t }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// take waits for an experiment's turn. Its release lets go of the players of those that were used longest ago, if too many are in memory.
func (s *Service) take(ctx context.Context, id string) (k *kept, release func(), err error) {
	s.mu.Lock()
	if k = s.kept[id]; k == nil {
		k = &kept{turn: make(turn, 1)}
		s.kept[id] = k
	}
	s.mu.Unlock()
	leave, err := k.turn.take(ctx)
	return k, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		// A study has some size even with no players.
		if s.keptSize -= k.size; k.task == nil {
			k.size, k.report = 0, nil
		} else {
			k.size, k.used = k.task.Size()+1000, time.Now()
		}
		leave()
		if s.keptSize += k.size; s.keptSize > keptPlayers {
			s.forgetOldest(k)
		}
	}, err
}

// forgetOldest makes room, but spares one experiment and those that are in use.
func (s *Service) forgetOldest(spared *kept) {
	for _, k := range slices.SortedFunc(maps.Values(s.kept), func(a, b *kept) int { return a.used.Compare(b.used) }) {
		if k == spared || k.size == 0 || s.keptSize <= keptPlayers*3/4 {
			continue
		}
		select {
		case k.turn <- struct{}{}:
			s.keptSize, k.task, k.report, k.size = s.keptSize-k.size, nil, nil, 0
			<-k.turn
		default:
		}
	}
}

// begin returns a loader of the facts and the configs as they now stand, and the context to use it under.
// A given config that is not the one in force comes after the logged ones. It may be nil.
func (s *Service) begin(ctx context.Context, given *config.Config) (context.Context, *loader, error) {
	ctx = s.store.Consistent(ctx)
	l := &loader{store: s.store, stories: &s.stories, now: time.Now()}
	stamp, err := readStamp(ctx, s.store)
	if err == nil {
		l.State, err = facts.ReadState(ctx, s.store)
	}
	if err != nil {
		return ctx, nil, err
	}
	if known := s.state.Load(); known != nil && known.Mark == l.Mark && known.SealedBefore == l.SealedBefore {
		l.State = known
	}
	s.state.Store(l.State)
	if l.designs = s.designs.Load(); l.designs == nil || l.designs.stamp != stamp {
		if l.designs, err = readDesigns(ctx, s.store, stamp, nil); err != nil {
			return ctx, nil, err
		}
		s.designs.Store(l.designs)
	}
	if l.designs.differsFrom(given) {
		l.designs, err = readDesigns(ctx, s.store, stamp, given)
	}
	return ctx, l, err
}

// readMarks returns how far the facts and the configs have come on any one replica, which is cheaper than to begin.
func (s *Service) readMarks(ctx context.Context) (seen basis, err error) {
	if seen.Configs, err = readStamp(ctx, s.store); err != nil {
		return seen, err
	}
	state, err := facts.ReadState(ctx, s.store)
	if err == nil {
		seen.Facts = state.Mark
	}
	return seen, err
}

// Report returns an experiment's report as of now. With no options and no private config it is the stored one, brought up to date.
//
// A config that is not the one in force changes only this report. It may be nil. The error for a mistaken
// request is an *analysis.OptionError or wraps ErrUnknownExperiment, and the error may also be facts.ErrBuilding.
func (s *Service) Report(ctx context.Context, given *config.Config, id string, o Options) (*wording.Report, error) {
	ctx, l, err := s.begin(ctx, given)
	if err != nil {
		return nil, err
	}
	if o != (Options{}) || l.designs.private {
		t, err := s.load(ctx, l, id, o)
		if err != nil {
			return nil, err
		}
		return l.report(ctx, t)
	}
	r := s.newRefresh(l)
	if _, err = l.known(ctx, id); err == nil {
		r.stored, err = readStored(ctx, s.store, []string{id})
	}
	if err != nil {
		return nil, err
	}
	jobs, err := r.update(ctx, []string{id}, true)
	if err != nil {
		return nil, err
	}
	return jobs[0].outcome, jobs[0].failure
}

// load is the loader's, after waiting for its turn.
func (s *Service) load(ctx context.Context, l *loader, id string, o Options) (*task, error) {
	release, err := s.builds.take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	return l.load(ctx, id, o)
}

// mayOnlyRead reports whether an error says that the user may not write, who can still be given a report.
func (s *Service) mayOnlyRead(err error) bool {
	const readOnly, accessDenied = 164, 497
	refusal, ok := errors.AsType[*clickhouse.Exception](err)
	if ok = ok && (refusal.Code == readOnly || refusal.Code == accessDenied); ok {
		s.logger.Warn("the stored reports were not updated", zap.Error(err))
	}
	return ok
}

// Requested computes the report for a request with an {id} in its path and the
// options in its query. The error for a mistaken request is an *httpapi.Error.
func (s *Service) Requested(req *http.Request) (*wording.Report, error) {
	o, err := parseQuery(req.URL.Query())
	var r *wording.Report
	if err == nil {
		r, err = s.Report(req.Context(), nil, req.PathValue("id"), o)
	}
	switch {
	case errors.Is(err, ErrUnknownExperiment):
		return nil, httpapi.Errorf(http.StatusNotFound, "%v", err)
	case errors.Is(err, facts.ErrBuilding):
		return nil, httpapi.Errorf(http.StatusServiceUnavailable, "%v", err)
	case errors.As(err, new(*analysis.OptionError)):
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
					err = analysis.OptionErrorf("paired is %q: write true or false", value)
				}
			}
		default:
			err = analysis.OptionErrorf("there is no parameter %q: use control, primary, paired, from, to, by or format", name)
		}
		if err != nil {
			return o, err
		}
	}
	return o, nil
}

// ServeReport answers GET /v1/experiments/{id}.
func (s *Service) ServeReport(w http.ResponseWriter, req *http.Request) error {
	write, contentType := (*wording.Report).WriteJSON, "application/json"
	switch format := req.URL.Query().Get("format"); format {
	case "", "json":
	case "text":
		write, contentType = (*wording.Report).WriteText, "text/plain; charset=utf-8"
	case "markdown":
		write, contentType = (*wording.Report).WriteMarkdown, "text/markdown; charset=utf-8"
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

// ServeList answers GET /v1/experiments.
func (s *Service) ServeList(w http.ResponseWriter, req *http.Request) error {
	listings, err := s.List(req.Context())
	if errors.Is(err, facts.ErrBuilding) {
		return httpapi.Errorf(http.StatusServiceUnavailable, "%v", err)
	} else if err != nil {
		return err
	}
	return httpapi.JSON(w, listings)
}
