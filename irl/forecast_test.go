package irl_test

import (
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/load"
)

func parse(source string) *story.Story {
	return irl.Must(load.Parse([]byte(source), load.Options{ID: "test"}))
}

func forecast(t *testing.T, s *story.Story, models []irl.Trained, trace irl.Trace) *irl.Forecast {
	return irl.Must(irl.Must(irl.NewForecaster(t.Context(), s, models)).Forecast(t.Context(), &trace, nil))
}

func TestForecastByHand(t *testing.T) {
	s := parse(`{id: test, start: gate, passages: {
		gate: {choices: {enter: hall}}, hall: {choices: {wait: hall, out: gate, win: won, fall: pit, stray: maze}},
		won: {ending: true}, pit: {}, maze: {choices: {left: maze2}}, maze2: {choices: {right: maze}}}}`)
	m := irl.Trained{Share: 1, Model: taste(1, nil)}
	m.Quitting = &irl.Quitting{Places: map[string]float64{"hall": 0.5}}
	f := forecast(t, s, []irl.Trained{m}, irl.Replay(s, choices("p", "0:enter"))[0])
	// Each visit to the hall is the last with a chance of 0.8: 0.5 to quit, and 0.1 each to win, to fall and to stray for ever.
	got := []float64{f.QuitNow, f.Quit, f.Endings["won"], f.Unfinished, f.Choices[0].Probability, f.Choices[1].Quit, f.Choices[3].Quit, f.Choices[4].Unfinished}
	for i, want := range []float64{0.5, 0.75, 0.125, 0.125, 0.2, 0.75, 1, 1} {
		if math.Abs(got[i]-want) > 1e-6 {
			t.Errorf("figure %d is %g, want %g", i, got[i], want)
		}
	}
}

func TestForecastOfAMixtureFollowsWhatThePlayerHasShown(t *testing.T) {
	s := irl.LoadExample(t, "lighthouse")
	styles := []irl.Trained{
		{Group: "timid", Share: 0.7, Model: taste(2, map[string]float64{"danger": -3})},
		{Group: "bold", Share: 0.3, Model: taste(1, map[string]float64{"danger": 3})},
	}
	rng := seeded(1)
	rescued, sailed := 0.0, 0.0
	for _, trace := range slices.Concat(simulate(t, s, styles[0].Model, "", 14_000, rng), simulate(t, s, styles[1].Model, "", 6000, rng)) {
		if s.Place(trace.States[1]) == "boat" {
			if sailed++; s.Ending(trace.States[len(trace.States)-1]) == "rescue" {
				rescued++
			}
		}
	}
	after := forecast(t, s, styles, irl.Replay(s, choices("p", "0:borrow-a-boat"))[0])
	start, _ := s.Start("")
	given := forecast(t, s, styles, irl.Trace{States: []story.State{start}}).Choices[2]
	if math.Abs(after.Endings["rescue"]-rescued/sailed) > 0.02 || math.Abs(given.Endings["rescue"]-after.Endings["rescue"]) > 1e-6 || math.Abs(given.Probability-sailed/20_000) > 0.01 {
		t.Errorf("of %g who sailed, %g made the rescue; the forecast was %+v and then %+v", sailed, rescued, given, after)
	}
}

func TestForecastOfAWorldIsSampled(t *testing.T) {
	s := irl.LoadExample(t, "anchorhead")
	m := irl.Trained{Share: 1, Model: taste(1, nil)}
	m.Quitting = &irl.Quitting{Rate: 0.01}
	start, _ := s.Start("")
	f := forecast(t, s, []irl.Trained{m}, irl.Trace{States: []story.State{start}})
	// Random play all but never finishes, so it quits within a run's 100 actions with a chance of 1 − 0.99¹⁰⁰.
	if f.Runs == 0 || math.Abs(f.Quit-0.634) > 0.12 || math.Abs(f.Quit+f.Unfinished-1) > 0.02 {
		t.Errorf("the forecast is %+v", f)
	}
}

// shares returns how often traces come to each ending, with "" for none.
func shares(s *story.Story, traces []irl.Trace) map[string]float64 {
	shares := map[string]float64{}
	for _, t := range traces {
		shares[s.Ending(t.States[len(t.States)-1])] += 1 / float64(len(traces))
	}
	return shares
}

// checkEdit forecasts an edit from n traces of players of some kinds, and then has such players play it.
// It returns the largest error in the share of an ending or of quitting, and how many intervals missed, of how many.
func checkEdit(t *testing.T, old, edited *story.Story, kinds []irl.Model, n int, seed uint64) (worst float64, missed, intervals int) {
	var before, after []irl.Trace
	rng := seeded(seed)
	for k, kind := range kinds {
		before = append(before, simulate(t, old, kind, strings.Repeat("k", k+1), n/len(kinds), rng)...)
		after = append(after, simulate(t, edited, kind, "", 10_000/len(kinds), rng)...)
	}
	usable, _ := irl.Usable(old, before)
	edit, truth := irl.Must(irl.ForecastEdit(t.Context(), old, edited, usable, irl.Options{Settings: irl.Settings{Seed: seed}})), shares(edited, after)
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
	source := string(irl.Must(os.ReadFile("../examples/lighthouse.yaml")))
	quitters := taste(1, map[string]float64{"danger": -2, "lore": 2})
	quitters.Quitting = &irl.Quitting{Places: map[string]float64{"tower": 0.3}}
	for _, c := range []struct {
		name  string
		kinds []irl.Model
		edit  *strings.Replacer
	}{
		{"a safer sea", []irl.Model{quitters}, strings.NewReplacer("{danger: 1}", "{lore: 0.5}", "{danger: 1, company: 0.5}", "{lore: 1}")},
		{"a choice cut", []irl.Model{taste(2, map[string]float64{"company": 2})}, strings.NewReplacer("raise-the-village: bonfire, ", "")},
		{"a new passage and ending", []irl.Model{quitters}, strings.NewReplacer("leave: quay}", "leave: quay, go-down: cellar}",
			"  lamp:\n", "  cellar: {features: {lore: 1}, choices: {up: inn, dig: tunnel}}\n  tunnel: {features: {danger: 0.5}, ending: true}\n  lamp:\n")},
		{"two opposed styles", []irl.Model{taste(1, map[string]float64{"danger": -3}), taste(1, map[string]float64{"danger": 3})},
			strings.NewReplacer("{duty: 1}", "{duty: 1, danger: 1}", "{company: 1, duty: 0.5}", "{company: 1, duty: 0.5, danger: 1}")},
	} {
		old, edited := parse(source), parse(c.edit.Replace(source))
		moved, before := 0.0, shares(old, simulate(t, old, c.kinds[0], "", 2000, seeded(0)))
		for ending, share := range shares(edited, simulate(t, edited, c.kinds[0], "", 2000, seeded(0))) {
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
