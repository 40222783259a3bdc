package irl_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/fit"
	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/story"
)

// threeRoads has acts that each offer a passage of every tag, so that no tag's weight can be told alone.
// Danger is listed first in the first few, and in the others the tags take turns.
func threeRoads(acts, dangerFirst int) *story.Story {
	source := fmt.Sprintf(":: StoryTitle\nRoads\n\n:: Start\n[[act0]]\n\n:: act%d [ending]\nHome.\n", acts)
	for act := range acts {
		tags := []string{"danger", "lore", "romance", "danger", "lore"}[max(0, act+1-max(1, dangerFirst))%3:][:3]
		source += fmt.Sprintf("\n:: act%d\n[[%s%[1]d]] [[%[3]s%[1]d]] [[%[4]s%[1]d]]\n", act, tags[0], tags[1], tags[2])
		for _, tag := range tags {
			source += fmt.Sprintf("\n:: %s%d [%[1]s]\n[[act%[3]d]]\n", tag, act, act+1)
		}
	}
	return storytest.Parse(source)
}

var oneModel = irl.Settings{GroupBy: []irl.GroupBy{irl.ByNone}, Runs: 1}

func TestATasteAmongTagsIsStatedAsAContrast(t *testing.T) {
	s := threeRoads(6, 0)
	traces := storytest.Simulate(t, s, storytest.Taste(1, map[string]float64{"tag:romance": 2}), "p", 400, storytest.Seeded(1))
	m := train(t, s, traces, oneModel).Models[0]
	if len(m.Preferences) != 1 {
		t.Fatalf("got %+v", m.Preferences)
	}
	p := m.Preferences[0]
	if want := "prefers passages tagged romance to " + strings.ReplaceAll(strings.Join(p.Over, " and to "), "tag:", ""); p.Words != want || len(p.Over) != 2 {
		t.Errorf("got %+v", p)
	}
	if p.CI[0] > 2 || p.CI[1] < 2 || p.CI[1]-p.CI[0] > 0.8 || math.Abs(p.In(m.Weights)-2) > 0.25 {
		t.Errorf("a lead of 2 is stated as %+v, and the model has %.2f", p, p.In(m.Weights))
	}
}

func TestAHabitOfTakingTheFirstLinkIsNoTasteForWhatIsListedFirst(t *testing.T) {
	for _, dangerFirst := range []int{5, 6} {
		s := threeRoads(6, dangerFirst)
		traces := storytest.Simulate(t, s, storytest.Taste(1, map[string]float64{"position:first": 1.5}), "p", 170, storytest.Seeded(1))
		m := train(t, s, traces, oneModel).Models[0]
		if len(m.Preferences) > 0 || dangerFirst < 6 && math.Abs(m.Weights["position:first"]-1.5) > 0.4 {
			t.Errorf("with danger first in %d acts of 6, it states %+v, and being first weighs %.2f", dangerFirst, m.Preferences, m.Weights["position:first"])
		}
	}
}

// The long run has 100 seeds for each row.
func TestErrorRatesOfContrasts(t *testing.T) {
	s, runs, slack := threeRoads(6, 0), 2, 1
	if storytest.Long() {
		runs, slack = 100, 0
	}
	for _, row := range []struct {
		name            string
		players         int
		romance, quirks float64
		onePassage      float64
	}{
		{"no taste", 30, 0, 0, 0}, {"no taste", 300, 0, 0, 0}, {"passages that differ", 300, 0, 0.7, 0}, {"one favourite passage", 300, 0, 0, 3},
		{"romance", 30, 2, 0, 0}, {"romance, and passages that differ", 300, 2, 0.5, 0},
	} {
		wrong, found := 0, 0
		for seed := range uint64(runs) {
			rng, weights := storytest.Seeded(seed), map[string]float64{"tag:romance": row.romance, "passage:lore2": row.onePassage}
			for _, f := range s.Features {
				if f.OfPlace && !strings.Contains(f.Name, "act") {
					weights[f.Name] += row.quirks * rng.NormFloat64()
				}
			}
			settings := oneModel
			settings.Seed = seed
			stated := train(t, s, storytest.Simulate(t, s, storytest.Taste(1, weights), "p", row.players, rng), settings).Models[0].Preferences
			isRight := func(p fit.Weight) bool { return row.romance > 0 && p.Feature == "tag:romance" && p.Weight > 0 }
			if slices.ContainsFunc(stated, func(p fit.Weight) bool { return !isRight(p) }) {
				wrong++
			}
			if slices.ContainsFunc(stated, isRight) {
				found++
			}
		}
		t.Logf("%s, %d players: the taste was found in %d of %d runs, and something else stated in %d", row.name, row.players, found, runs, wrong)
		if (wrong-slack)*100 > 7*runs || row.romance > 0 && (found+slack)*100 < 90*runs {
			t.Errorf("%s, %d players: outside the limits", row.name, row.players)
		}
	}
}
