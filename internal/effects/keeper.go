package effects

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/google/renameio/v2/maybe"
	"go.uber.org/zap"

	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/pipeline/warehouse"
)

const (
	// lookEvery is how often the facts are asked whether they have changed.
	lookEvery = 2 * time.Second
	// A fit is followed by restFactor times as long without one, and by settledFactor times as long if it had nearly all the boards that it can use.
	restFactor, settledFactor = 10, 100
	// fitTimeout bounds one fit.
	fitTimeout = 10 * time.Minute
)

// Keeper keeps the effects up to date beside a learner. The last fit stands while ClickHouse is away.
type Keeper struct {
	store  *warehouse.Store
	config *config.Live
	logger *zap.Logger

	latest atomic.Pointer[fitted]
	// looked is set once there is no reason to wait for a first fit.
	looked atomic.Bool
	// hurry takes a channel, which is closed once the facts have been looked at again.
	hurry chan chan struct{}
}

// fitted is the result of one fit, as it is stored.
type fitted struct {
	Version int       `json:"version"`
	Goal    goal.Goal `json:"goal"`
	// Effects is nil if there were too few players, and Why then says so.
	Effects *goal.Effects `json:"effects"`
	Why     string        `json:"why"`

	// basis is what it was fitted to. It is zero for one that was stored.
	basis
	ended time.Time
	took  time.Duration
}

const fittedVersion = 1

type basis struct {
	config *config.Config
	mark   facts.Mark
}

// meaning hashes the settings whose change makes a fit wrong, and not merely old.
func meaning(cfg *config.Config) uint64 {
	settings, _ := json.Marshal([]any{cfg.Goal, cfg.Metrics, cfg.Staff, cfg.Excluded}) // they are logged as JSON
	return xxhash.Sum64(settings)
}

// NewKeeper returns one that has not started.
func NewKeeper(store *warehouse.Store, cfg *config.Live, logger *zap.Logger) *Keeper {
	k := &Keeper{store: store, config: cfg, logger: logger, hurry: make(chan chan struct{})}
	k.latest.Store(new(fitted))
	return k
}

func needsFit(cfg *config.Config) bool { return cfg.Catalog != nil && cfg.Goal != goal.Finished }

// Effects returns those on a config's goal, or nil. It never waits.
func (k *Keeper) Effects(cfg *config.Config) *goal.Effects {
	if f := k.latest.Load(); f.Goal == cfg.Aim() {
		return f.Effects
	}
	return nil
}

// Describe says what is known of a config's goal.
func (k *Keeper) Describe(cfg *config.Config) (adminapi.Goal, *goal.Effects) {
	f, about := k.latest.Load(), adminapi.Goal{Name: cfg.Goal, LowerIsBetter: cfg.Aim().LowerIsBetter}
	switch {
	case cfg.Goal == goal.Finished:
		about.Steering = true
		return about, nil
	case f.Goal != cfg.Aim():
		about.Why = "the stored boards have not been read yet"
		return about, nil
	case f.Effects == nil:
		about.Why = f.Why
		return about, nil
	}
	if about.Boards, about.Steering = f.Effects.Boards, f.Effects.Belief >= 0.5; !about.Steering {
		about.Why = "so far it makes no clear difference which quests are finished"
	}
	return about, f.Effects
}

// Looked reports whether there is a fit, or a first one has been tried.
func (k *Keeper) Looked() bool { return k.looked.Load() || !needsFit(k.config.Current()) }

// Hurry waits, at most until ctx ends, for a fit that has the latest facts, unless that would be slow.
func (k *Keeper) Hurry(ctx context.Context) {
	done := make(chan struct{})
	select {
	case k.hurry <- done:
		select {
		case <-done:
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
}

// Run fits until ctx ends. It keeps the latest fit in a file, from which it starts.
func (k *Keeper) Run(ctx context.Context, file string) {
	data, _ := os.ReadFile(file) // without it, the first fit is waited for
	if stored := new(fitted); json.Unmarshal(data, stored) == nil && stored.Version == fittedVersion {
		k.latest.Store(stored)
		k.looked.Store(stored.Effects != nil && stored.Goal == k.config.Current().Aim())
	}
	var (
		hurried chan struct{}
		failing bool
	)
	for {
		err := k.look(ctx, file, hurried != nil)
		if err != nil && !failing && ctx.Err() == nil && !errors.Is(err, facts.ErrBuilding) && k.looked.Load() {
			k.logger.Warn("the effects of quests on the goal were not learned again, and the last ones stay in use", zap.Error(err))
		}
		failing = err != nil && k.looked.Load()
		if k.looked.Store(true); hurried != nil {
			close(hurried)
		}
		select {
		case <-ctx.Done():
			return
		case hurried = <-k.hurry:
		case <-time.After(lookEvery):
			hurried = nil
		}
	}
}

// look fits again, if anything has changed and the last fit has been rested from.
func (k *Keeper) look(ctx context.Context, file string, hurried bool) error {
	cfg, last := k.config.Current(), k.latest.Load()
	if !needsFit(cfg) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, fitTimeout)
	defer cancel()
	state, err := facts.ReadState(ctx, k.store)
	if err != nil {
		return err
	}
	now := basis{cfg, state.Mark}
	wrong := last.config == nil || now.mark.Removals != last.mark.Removals || cfg != last.config && meaning(cfg) != meaning(last.config)
	if now == last.basis || !wrong && !last.rested(hurried) {
		return nil
	}
	started, next := time.Now(), &fitted{Version: fittedVersion, Goal: cfg.Aim(), basis: now}
	if next.Effects, err = Fit(k.store.Consistent(ctx, "page_facts", "week_facts"), k.store, cfg); IsTooLittle(err) {
		next.Why = err.Error()
	} else if err != nil {
		// It may have been slow, and is not tried again at once.
		again := *last
		again.config, again.mark.Removals, again.ended, again.took = cfg, now.mark.Removals, time.Now(), time.Since(started)
		again.mark.Stamp++
		k.latest.Store(&again)
		return err
	}
	next.ended, next.took = time.Now(), time.Since(started)
	k.latest.Store(next)
	data, err := json.Marshal(next)
	if err == nil {
		err = maybe.WriteFile(file, data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("save them for the next start: %w", err)
	}
	return nil
}

func (f *fitted) rested(hurried bool) bool {
	const quick = time.Second
	factor := time.Duration(restFactor)
	if f.Effects != nil && f.Effects.Boards > goal.EnoughBoards*2/3 {
		factor = settledFactor
	}
	return hurried && f.took < quick || time.Since(f.ended) >= factor*f.took
}
