package goal_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/questlog/questlog/bandit/catalog"
	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/quest"
)

const hour, day = 3_600_000, 24 * 3_600_000

var (
	stay = goal.Goal{Name: goal.Stay}
	// lastQuest is shown only in the last days of some logs.
	ids       = []quest.ID{"dull", "a", "b", "c", "d", "e", "f", lastQuest}
	quests, _ = catalog.New(func() (all []catalog.Quest) {
		for _, id := range ids {
			all = append(all, catalog.Quest{ID: id, Type: quest.Type(id), Weight: 1, Enabled: true})
		}
		return all
	}())
)

const lastQuest quest.ID = "new"

// game has players arrive over 30 days, and see a board every four hours. One in ten leaves after each, and dullness more after finishing the dull quest.
type game struct {
	players  int
	dullness float64
	// failing is the share of the dull quest's accepts that are abandoned. If there are any, it is they that drive players away.
	failing float64
	// lastFrom is when lastQuest is first shown.
	lastFrom int64
	director string
	start    int64
}

func (g game) play(seed uint64) (histories []goal.History) {
	rng := rand.New(rand.NewPCG(seed, 0))
	for range g.players {
		var h goal.History
		for at, left := rng.Int64N(30*day), false; !left && at < 30*day; at += 4 * hour {
			shown := ids[rng.IntN(len(ids)-1)]
			if at >= g.lastFrom && rng.IntN(2) == 0 {
				shown = lastQuest
			}
			offer, leaving := quest.Offer{Shown: quest.Shown{Quest: shown, Type: quest.Type(shown)}}, 0.1
			if g.director == "random" {
				offer.Propensity = 1.0 / 7
			}
			if appeal := 0.9 - 0.1*float64(slices.Index(ids, shown)); rng.Float64() < appeal {
				if offer.Fate, offer.EndedAt = quest.FateSubmitted, g.start+at; shown == "dull" && g.failing == 0 {
					leaving += g.dullness
				} else if shown == "dull" && rng.Float64() < g.failing {
					offer.Fate, leaving = quest.FateAbandoned, leaving+g.dullness
				}
			}
			h.Boards, h.LastPlayed = append(h.Boards, goal.Board{Time: g.start + at, Director: g.director, Offers: []quest.Offer{offer}}), g.start+at
			left = rng.Float64() < leaving
		}
		histories = append(histories, h)
	}
	return histories
}

func fit(t *testing.T, histories []goal.History) *goal.Effects {
	t.Helper()
	effects, err := goal.Fit(stay, histories, quests)
	if err != nil {
		t.Fatal(err)
	}
	return effects
}

func TestAPlantedEffectComesBackAndCanBeStored(t *testing.T) {
	t.Parallel()
	effects := fit(t, game{players: 3000, dullness: 0.1, lastFrom: 30 * day}.play(1))
	if dull, apart := effects.Of("dull"), effects.AgainstUsual("dull"); dull.Low > -0.1 || math.Abs(dull.Mean+0.1) > 0.05 || apart.High >= 0 || effects.Belief < 0.9 {
		t.Errorf("%+v and %+v, believed at %v", dull, apart, effects.Belief)
	}
	for _, id := range ids[1:] {
		if other := effects.Of(id); other.Low > 0.01 || other.High < -0.01 {
			t.Errorf("%s: %+v", id, other)
		}
	}
	var again goal.Effects
	if data, err := json.Marshal(effects); err != nil || json.Unmarshal(data, &again) != nil || !reflect.DeepEqual(&again, effects) {
		t.Errorf("%+v, %v", &again, err)
	}
}

func TestHarmFromAbandoningAQuestIsSharedAmongAllItsAccepts(t *testing.T) {
	t.Parallel()
	const truth = -0.7 * 0.15
	effects := fit(t, game{players: 3000, dullness: 0.15, failing: 0.7, lastFrom: 30 * day, director: "random"}.play(1))
	if dull := effects.Of("dull"); dull.Low > truth || dull.High < truth || effects.AgainstUsual("dull").High >= 0 {
		t.Errorf("%+v, want %.3f", dull, truth)
	}
	if other := effects.Of("a"); other.Low > 0 || other.High < 0 {
		t.Errorf("a harmless quest has %+v", other)
	}
}

func TestPlayersWhomTheDataCutOffAreNotTakenToHaveLeft(t *testing.T) {
	t.Parallel()
	export := game{players: 3000, lastFrom: 28 * day}
	for name, later := range map[string][]goal.History{
		"the data end":                           nil,
		"other players follow at once":           game{players: 1000, lastFrom: 30 * day, director: "adaptive", start: 30 * day}.play(3),
		"the game's own boards go on much later": game{players: 1000, lastFrom: 30 * day, start: 60 * day}.play(3),
	} {
		histories := append(export.play(2), later...)
		effects, boards := fit(t, histories), 0
		for _, h := range histories {
			boards += len(h.Boards)
		}
		if last := effects.Of(lastQuest); last.Low > 0 || last.High < 0 || effects.Boards >= boards || effects.Belief > 0.5 {
			t.Errorf("%s: %+v from %d of %d boards, believed at %.2f", name, last, effects.Boards, boards, effects.Belief)
		}
	}
}

func TestTooLittleEvidenceGivesItsCause(t *testing.T) {
	few, revenue := game{players: 20}.play(4), goal.Goal{Name: "revenue"}
	_, left := goal.Fit(stay, few, quests)
	_, unsent := goal.Fit(revenue, few, quests)
	few[0].Boards[0].Amount = 5
	_, once := goal.Fit(revenue, few, quests)
	if !errors.Is(left, goal.ErrFewLeft) || !errors.Is(unsent, goal.ErrNotSent) || !errors.Is(once, goal.ErrFewMoves) {
		t.Error(fmt.Sprintln(left, unsent, once))
	}
}
