// Package privacy exports and erases all that is held about a person.
package privacy

import (
	"context"
	"fmt"
	"sync"

	"go.uber.org/zap"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline"
)

// Service exports and erases people. It is safe for concurrent use.
type Service struct {
	log   *pipeline.Log
	store *pipeline.Store
	// purge, unless nil, removes erased records from the broker's files.
	purge  func(context.Context) error
	logger *zap.Logger

	mu sync.Mutex
	// waiting gathers the requests that come while an erasure is under way.
	waiting *round
	wake    chan struct{}
}

// New returns a service, which must be Run if it is to serve DELETE.
func New(log *pipeline.Log, store *pipeline.Store, purge func(context.Context) error, logger *zap.Logger) *Service {
	return &Service{log: log, store: store, purge: purge, logger: logger, wake: make(chan struct{}, 1)}
}

// Erased says what was erased of one person. The counts include copies.
type Erased struct {
	// IDs are all that the person went by.
	IDs     []string `json:"ids"`
	Events  uint64   `json:"events"`
	Rejects uint64   `json:"rejects"`
}

// CheckID refuses text that cannot be a player's id.
func CheckID(id string) error {
	if id == "" || id == events.SystemPlayer || len(id) > events.MaxNameLength {
		return fmt.Errorf("%.80q is not a player's id", id)
	}
	return nil
}

// Forget erases the people who go by some ids. If it is interrupted, call it again.
func (s *Service) Forget(ctx context.Context, players ...string) (map[string]Erased, error) {
	forgotten, err := pipeline.Forget(ctx, s.log, s.store, players...)
	if err != nil {
		return nil, err
	}
	if s.purge != nil {
		if err := s.purge(ctx); err != nil {
			return nil, fmt.Errorf("erase from the broker's files: %w", err)
		}
	}
	erased := map[string]Erased{}
	for _, player := range players {
		erased[player] = Erased{IDs: []string{player}, Events: forgotten[player].Events, Rejects: forgotten[player].Rejects}
	}
	return erased, nil
}
