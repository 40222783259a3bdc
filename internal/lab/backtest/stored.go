package backtest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/effects"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/lab/sim"
	"github.com/questlog/questlog/internal/replay"
	"github.com/questlog/questlog/quest"
)

// Telemetry is the stored quest events of all players but staff. It is read one
// player at a time, so memory does not follow the length of the log.
type Telemetry struct{ replay.Source }

// mostSeenQuests bounds a catalog that is made from the log.
const mostSeenQuests = 20_000

// Catalog returns the configured catalog or, if there is none, one of the quests that stored boards showed.
func (t Telemetry) Catalog(ctx context.Context) (*bandit.Catalog, error) {
	if t.Config.Catalog != nil {
		return t.Config.Catalog, nil
	}
	seen := map[quest.ID]bandit.Quest{}
	err := t.Players(ctx, func(p replay.Player) error {
		for _, e := range p.Events {
			if e.Kind != quest.Proposed {
				continue
			}
			for _, shown := range e.Logged.Offers() {
				// A game's own board may not say what a quest's tags are.
				if old, ok := seen[quest.ID(shown.ID)]; !ok || len(old.Tags)+len(old.Rewards) == 0 {
					seen[quest.ID(shown.ID)] = seenQuest(shown)
				}
			}
		}
		if len(seen) > mostSeenQuests {
			return fmt.Errorf("stored boards show more than %d different quests: name a catalog under \"quests\" in the config", mostSeenQuests)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(seen) == 0 {
		return nil, errNoBoards
	}
	return bandit.NewCatalog(slices.Collect(maps.Values(seen)))
}

func seenQuest(shown events.Offer) bandit.Quest {
	q := bandit.Quest{ID: quest.ID(shown.ID), Type: quest.Type(shown.Type), Weight: 1, Enabled: true}
	if len(shown.Tags) <= feature.MaxTags {
		q.Tags = shown.Tags
	}
	for _, item := range shown.Rewards[:min(len(shown.Rewards), feature.MaxRewards)] {
		q.Rewards = append(q.Rewards, bandit.Reward{Item: item})
	}
	return q
}

// Backtest judges a director, under the config's rules, by the stored boards.
func (t Telemetry) Backtest(ctx context.Context, director string) (*Result, error) {
	catalog, err := t.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	var boards []bandit.Rules
	for _, name := range t.Config.BoardNames() {
		rules, _ := t.Config.Rules(name) // the name is the config's own
		boards = append(boards, rules)
	}
	b, err := New(director, catalog, boards...)
	if err != nil {
		return nil, err
	}
	noGoal := "it is not estimated apart from the accepts"
	if t.Config.Goal != goal.Finished {
		withCatalog := *t.Config
		withCatalog.Catalog, noGoal = catalog, ""
		if b.Effects, err = effects.Fit(ctx, t.Store, &withCatalog); effects.IsTooLittle(err) || errors.Is(err, facts.ErrBuilding) {
			noGoal = err.Error()
		} else if err != nil {
			return nil, err
		}
	}
	if err := t.each(ctx, b.Observe); err != nil {
		return nil, err
	}
	result := b.Result()
	result.Goal, result.NoGoal = t.Config.Goal, noGoal
	return result, nil
}

// Predict measures how well adaptive's model foretells the stored boards' accepts.
func (t Telemetry) Predict(ctx context.Context) (*Prediction, error) {
	var p Predictor
	if err := t.each(ctx, p.Observe); err != nil {
		return nil, err
	}
	return p.Result()
}

// Fit fits a simulated population, for a catalog, to the stored players.
func (t Telemetry) Fit(ctx context.Context, catalog *bandit.Catalog, seed uint64) (*sim.Fit, error) {
	sample := sim.NewSample(seed)
	err := t.each(ctx, func(p replay.Player) {
		all := make([]bandit.Event, len(p.Events))
		for i, e := range p.Events {
			all[i] = e.Event
		}
		sample.Add(all)
	})
	if err != nil {
		return nil, err
	}
	return sample.Fit(catalog)
}

func (t Telemetry) each(ctx context.Context, visit func(replay.Player)) error {
	return t.Players(ctx, func(p replay.Player) error {
		visit(p)
		return nil
	})
}
