package irl_test

import (
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// shares returns how often traces come to each ending, with "" for none.
func shares(s *story.Story, traces []trace.Trace) map[string]float64 {
	shares := map[string]float64{}
	for _, t := range traces {
		shares[s.Ending(t.Last())] += 1 / float64(len(traces))
	}
	return shares
}

// checkEdit forecasts an edit from n traces of players of some kinds, and then has such players play it.
// It returns the largest error in the share of an ending or of quitting, and how many intervals missed, of how many.
func checkEdit(t *testing.T, old, edited *story.Story, kinds []model.Model, n int, seed uint64) (worst float64, missed, intervals int) {
	var before, after []trace.Trace
	rng := storytest.Seeded(seed)
	for k, kind := range kinds {
		before = append(before, storytest.Simulate(t, old, kind, strings.Repeat("k", k+1), n/len(kinds), rng)...)
		after = append(after, storytest.Simulate(t, edited, kind, "", 10_000/len(kinds), rng)...)
	}
	usable, _ := trace.Usable(old, before)
	edit, truth := storytest.Must(irl.ForecastEdit(t.Context(), old, edited, usable, irl.Options{Settings: irl.Settings{Seed: seed}})), shares(edited, after)
	edit.Quit.Name = ""
	for _, shift := range append(edit.Endings, edit.Quit) {
		worst, intervals = max(worst, math.Abs(shift.After-truth[shift.Name])), intervals+1
		if truth[shift.Name] < shift.AfterCI[0]-1e-9 || truth[shift.Name] > shift.AfterCI[1]+1e-9 {
			missed++
		}
	}
	return worst, missed, intervals
}

func TestForecastOfAnEditIsWithinFivePointsOfWhatPlayersThenDo(t *testing.T) {
	source := string(storytest.Must(os.ReadFile("../examples/lighthouse.yaml")))
	quitters := storytest.Taste(1, map[string]float64{"danger": -2, "lore": 2})
	quitters.Quitting = &model.Quitting{Places: map[string]float64{"tower": 0.3}}
	for _, c := range []struct {
		name  string
		kinds []model.Model
		edit  *strings.Replacer
	}{
		{"a safer sea", []model.Model{quitters}, strings.NewReplacer("{danger: 1}", "{lore: 0.5}", "{danger: 1, company: 0.5}", "{lore: 1}")},
		{"a choice cut", []model.Model{storytest.Taste(2, map[string]float64{"company": 2})}, strings.NewReplacer("raise-the-village: bonfire, ", "")},
		{"a new passage and ending", []model.Model{quitters}, strings.NewReplacer("leave: quay}", "leave: quay, go-down: cellar}",
			"  lamp:\n", "  cellar: {features: {lore: 1}, choices: {up: inn, dig: tunnel}}\n  tunnel: {features: {danger: 0.5}, ending: true}\n  lamp:\n")},
		{"two opposed styles", []model.Model{storytest.Taste(1, map[string]float64{"danger": -3}), storytest.Taste(1, map[string]float64{"danger": 3})},
			strings.NewReplacer("{duty: 1}", "{duty: 1, danger: 1}", "{company: 1, duty: 0.5}", "{company: 1, duty: 0.5, danger: 1}")},
	} {
		old, edited := storytest.Parse(source), storytest.Parse(c.edit.Replace(source))
		moved, before := 0.0, shares(old, storytest.Simulate(t, old, c.kinds[0], "", 2000, storytest.Seeded(0)))
		for ending, share := range shares(edited, storytest.Simulate(t, edited, c.kinds[0], "", 2000, storytest.Seeded(0))) {
			moved = max(moved, math.Abs(share-before[ending]))
		}
		var errs []float64
		missed, intervals := 0, 0
		for seed := range seeds() {
			worst, m, n := checkEdit(t, old, edited, c.kinds, 1000, seed)
			errs, missed, intervals = append(errs, worst), missed+m, intervals+n
		}
		t.Logf("%s moves an ending by %.2f: the largest errors are %.3f, and %d of %d intervals miss", c.name, moved, errs, missed, intervals)
		// One run in ten may be further off, since an edit can send players where few have been.
		if slices.Sort(errs); errs[len(errs)-1-len(errs)/10] > 0.05 || moved < 0.1 || missed > 1+intervals/10 {
			t.Errorf("%s is forecast badly, or is too small an edit to tell", c.name)
		}
	}
}
