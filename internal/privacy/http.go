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

func playerOf(r *http.Request) (string, error) {
	player := r.PathValue("id")
	if err := CheckID(player); err != nil {
		return "", httpapi.Errorf(http.StatusBadRequest, "%v", err)
	}
	return player, nil
}

// ServeExport serves GET /v1/players/{id}/export.
func (s *Service) ServeExport(w http.ResponseWriter, r *http.Request) error {
	player, err := playerOf(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	w.Header().Set("Content-Type", "application/x-ndjson")
	count, err := s.Export(ctx, exporter.Filter{Players: []string{player}}, w)
	switch {
	case err != nil && count != (Exported{}):
		s.logger.Error("an export failed part of the way", zap.Error(err))
		panic(http.ErrAbortHandler) // so that the caller cannot take it for the whole
	case errors.Is(err, context.DeadlineExceeded):
		return httpapi.Errorf(http.StatusServiceUnavailable, "ingest is behind, so the export would lack the latest events: try again later")
	case err == nil && count == (Exported{}):
		return httpapi.Errorf(http.StatusNotFound, "nothing is held on this player")
	}
	return err
}

// round is the requests that one erasure serves. Each erasure rewrites the tables, however many players it takes.
type round struct {
	players []string
	done    chan struct{}
	erased  map[string]Erased
	err     error
}

// ServeDelete serves DELETE /v1/players/{id}. The erasure goes on if the caller leaves.
func (s *Service) ServeDelete(w http.ResponseWriter, r *http.Request) error {
	player, err := playerOf(r)
	if err != nil {
		return err
	}
	joined := s.join(player)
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
	return httpapi.JSON(w, joined.erased[player])
}

// join adds a player to the next round, or returns nil if that is full.
func (s *Service) join(player string) *round {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = &round{done: make(chan struct{})}
		s.wake <- struct{}{} // Run has taken the last signal with the last round
	}
	if len(s.waiting.players) == maxWaiting {
		return nil
	}
	s.waiting.players = append(s.waiting.players, player)
	return s.waiting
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
		if next.erased, next.err = s.Forget(ctx, next.players...); next.err != nil {
			s.logger.Error("an erasure is not complete", zap.Int("players", len(next.players)), zap.Error(next.err))
		}
		close(next.done)
	}
}
