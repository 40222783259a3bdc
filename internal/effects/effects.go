// Package effects fits what finishing each quest does to the director's goal, from the facts of a sample of people.
package effects

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// ErrNoBoards says that there is nothing to fit.
var ErrNoBoards = errors.New("no player has seen a board yet")

// IsTooLittle reports whether an error of Fit says only that the players have not yet done enough.
func IsTooLittle(err error) bool {
	return slices.ContainsFunc([]error{ErrNoBoards, goal.ErrFewLeft, goal.ErrNotSent, goal.ErrFewMoves}, func(cause error) bool { return errors.Is(err, cause) })
}

// Fit learns the effects on a config's goal, which is not goal.Finished, of the quests of its catalog. Staff are left out.
func Fit(ctx context.Context, store *warehouse.Store, cfg *config.Config) (*goal.Effects, error) {
	state, err := facts.ReadState(ctx, store)
	if err != nil {
		return nil, err
	}
	s, err := drawSample(ctx, store, cfg)
	if err == nil {
		err = s.readBoards(ctx, store)
	}
	if err == nil && cfg.Goal != goal.Stay {
		err = s.measure(ctx, store, state, cfg)
	}
	if err != nil {
		return nil, fmt.Errorf("read players' boards: %w", err)
	}
	histories := slices.DeleteFunc(s.histories, func(h goal.History) bool { return len(h.Boards) == 0 })
	if len(histories) == 0 {
		return nil, ErrNoBoards
	}
	return goal.Fit(cfg.Aim(), histories, cfg.Catalog)
}
