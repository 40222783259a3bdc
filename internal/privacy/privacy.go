// Package privacy exports and erases all that is held about a person.
package privacy

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts"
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
	people, ids, err := s.people(ctx, players)
	if err != nil {
		return nil, err
	}
	forgotten, err := pipeline.Forget(ctx, s.log, s.store, ids...)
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
		all := Erased{IDs: people[player]}
		for _, id := range all.IDs {
			all.Events, all.Rejects = all.Events+forgotten[id].Events, all.Rejects+forgotten[id].Rejects
		}
		erased[player] = all
	}
	return erased, nil
}

// people returns the ids of the person behind each player, and all of those once, by every alias that was acknowledged.
func (s *Service) people(ctx context.Context, players []string) (people map[string][]string, ids []string, err error) {
	if err = s.log.Settle(ctx, pipeline.FactsGroup); err == nil {
		err = facts.Await(ctx, s.store)
	}
	if err == nil {
		people, err = facts.People(ctx, s.store, players)
	}
	for _, own := range people {
		ids = append(ids, own...)
	}
	slices.Sort(ids)
	return people, slices.Compact(ids), err
}
