package backtest

import (
	"context"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/lab/sim"
	"github.com/questlog/questlog/internal/learner"
	"github.com/questlog/questlog/pipeline"
)

// Telemetry is the stored quest events of all players but staff. It is read one
// player at a time, so memory does not follow the length of the log.
type Telemetry struct {
	Log    *pipeline.Log
	Store  *pipeline.Store
	Config *config.Config
}

// mostSeenQuests bounds a catalog that is made from the log.
const mostSeenQuests = 20_000

// Catalog returns the configured catalog or, if there is none, one of the quests that stored boards showed.
func (t Telemetry) Catalog(ctx context.Context) (*bandit.Catalog, error) {
	if t.Config.Catalog != nil {
		return t.Config.Catalog, nil
	}
	var seen []struct {
		ID   string `ch:"quest_id"`
		Type string `ch:"latest_type"`
	}
	err := t.Store.Select(ctx, &seen, fmt.Sprintf(`
		SELECT toString(quest_id) AS quest_id, toString(argMax(quest_type, (time, quest_type))) AS latest_type
		FROM event_log ARRAY JOIN quest_ids AS quest_id, quest_types AS quest_type
		WHERE type = 'quest_proposal' AND quest_type != ''
		GROUP BY quest_id LIMIT %d`, mostSeenQuests+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("list the quests on stored boards: %w", err)
	case len(seen) == 0:
		return nil, errNoBoards
	case len(seen) > mostSeenQuests:
		return nil, fmt.Errorf("stored boards show more than %d different quests: name a catalog under \"quests\" in the config", mostSeenQuests)
	}
	quests := make([]bandit.Quest, len(seen))
	for i, q := range seen {
		quests[i] = bandit.Quest{ID: bandit.QuestID(q.ID), Type: bandit.QuestType(q.Type), Weight: 1, Enabled: true}
	}
	return bandit.NewCatalog(quests)
}

// Backtest judges a director, under the config's rules, by the stored boards.
func (t Telemetry) Backtest(ctx context.Context, director string) (*Result, error) {
	catalog, err := t.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	b, err := New(director, t.Config.Rules(), catalog)
	if err != nil {
		return nil, err
	}
	if err := t.replay(ctx, b.Observe); err != nil {
		return nil, err
	}
	return b.Result(), nil
}

// Fit fits a simulated population, for a catalog's types, to the stored players.
func (t Telemetry) Fit(ctx context.Context, catalog *bandit.Catalog, seed uint64) (*sim.Fit, error) {
	var (
		player string
		state  bandit.Player
	)
	sample, rules := sim.NewSample(seed), t.Config.Rules()
	err := t.replay(ctx, func(e Logged) {
		if e.Player != player {
			sample.Add(&state)
			player, state = e.Player, bandit.Player{}
		}
		state.Apply(rules, e.Event)
	})
	if err != nil {
		return nil, err
	}
	sample.Add(&state)
	return sample.Fit(catalog.Types())
}

func (t Telemetry) replay(ctx context.Context, visit func(Logged)) error {
	notices := t.Log.Notices()
	return t.Store.ReplayQuests(ctx, pipeline.Selection{}, func(e *events.Event, offset int64) error {
		logged := Logged{Player: e.Player, Event: learner.BanditEvent(e)}
		if logged.Kind == 0 || t.Config.IsStaff(e.Player) || notices.Erased(e, offset) {
			return nil
		}
		if available := gjson.GetBytes(e.Extra, "available"); available.IsObject() {
			logged.Available = map[bandit.QuestType]int{}
			for questType, count := range available.Map() {
				logged.Available[bandit.QuestType(questType)] = int(count.Int())
			}
		}
		visit(logged)
		return nil
	})
}
