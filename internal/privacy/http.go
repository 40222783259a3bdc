package privacy

import (
	"context"
	"errors"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/dataio/exporter"
)

const (
	// patience is how long a request waits, which is less than the server gives it to answer.
	patience = 4 * time.Minute
	// maxWaiting is how many erasures may wait for the one under way.
	maxWaiting = 10_000
)

func requestOf(r *http.Request) (Request, error) {
	query := r.URL.Query()
	request := Request{Player: r.PathValue("id"), By: httpapi.CallerOf(r).Name, Rulings: Rulings{With: query["with"], Without: query["without"], Others: query.Get("others")}}
	if err := request.Check(); err != nil {
		return request, httpapi.Errorf(http.StatusBadRequest, "%v", err)
	}
	return request, nil
}

// refuse answers with the doubts of an *UnsettledError, and returns any other error.
func refuse(w http.ResponseWriter, err error) error {
	unsettled, ok := errors.AsType[*UnsettledError](err)
	if !ok {
		return err
	}
	const message = "nothing was done, as it is not known whether all of these are this person's: " +
		"ask again with ?with=NAME or ?without=NAME for each, or ?others=with or ?others=without for all"
	return httpapi.WriteJSON(w, http.StatusConflict, struct {
		Error     string  `json:"error"`
		Unsettled []Doubt `json:"unsettled"`
	}{message, unsettled.Doubts})
}

// ServeExport serves GET /v1/players/{id}/export.
func (s *Service) ServeExport(w http.ResponseWriter, r *http.Request) error {
	request, err := requestOf(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	w.Header().Set("Content-Type", "application/x-ndjson")
	count, err := s.Export(ctx, []Request{request}, exporter.Filter{}, w)
	switch {
	case err != nil && count != (Exported{}):
		s.logger.Error("an export failed part of the way", zap.Error(err))
		panic(http.ErrAbortHandler) // so that the caller cannot take it for the whole
	case errors.Is(err, context.DeadlineExceeded):
		return httpapi.Errorf(http.StatusServiceUnavailable, "ingest is behind, so the export would lack the latest events: try again later")
	case err == nil && count == (Exported{}):
		return httpapi.Errorf(http.StatusNotFound, "nothing is held on this player")
	}
	return refuse(w, err)
}

// round is the requests that one erasure serves. Each erasure rewrites the tables, however many players it takes.
type round struct {
	requests []Request
	done     chan struct{}
	erased   []Erased
	err      error
}

// ServeDelete serves DELETE /v1/players/{id}. The erasure goes on if the caller leaves.
func (s *Service) ServeDelete(w http.ResponseWriter, r *http.Request) error {
	request, err := requestOf(r)
	if err != nil {
		return err
	}
	joined, place := s.join(request)
	if joined == nil {
		return httpapi.Errorf(http.StatusTooManyRequests, "%d erasures are waiting: send this one again later", maxWaiting)
	}
	select {
	case <-joined.done:
	case <-r.Context().Done():
		return r.Context().Err()
	case <-time.After(patience):
		return httpapi.Errorf(http.StatusServiceUnavailable, "the erasure is still under way, or waits for a service that is down: send the same request again")
	}
	if joined.err != nil {
		return httpapi.Errorf(http.StatusServiceUnavailable, "the erasure is not complete (%v): send the same request again", joined.err)
	}
	if err := joined.erased[place].Unsettled; err != nil {
		return refuse(w, err)
	}
	return httpapi.JSON(w, joined.erased[place])
}

// join adds a request to the next round, which it returns with the request's place in it. It returns nil if that is full.
func (s *Service) join(request Request) (*round, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = &round{done: make(chan struct{})}
		s.wake <- struct{}{} // Run has taken the last signal with the last round
	}
	if len(s.waiting.requests) == maxWaiting {
		return nil, 0
	}
	s.waiting.requests = append(s.waiting.requests, request)
	return s.waiting, len(s.waiting.requests) - 1
}

// Run carries out the erasures that ServeDelete is asked for, until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.wake:
		}
		s.mu.Lock()
		next := s.waiting
		s.waiting = nil
		s.mu.Unlock()
		if next.erased, next.err = s.Forget(ctx, next.requests...); next.err != nil {
			s.logger.Error("an erasure is not complete", zap.Int("players", len(next.requests)), zap.Error(next.err))
		}
		close(next.done)
	}
}
