package forecast_test

import (
	"math"
	"slices"
	"testing"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/forecast"
	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

func look(t *testing.T, s *story.Story, models []irl.Trained, played trace.Trace) *forecast.Forecast {
	return storytest.Must(storytest.Must(forecast.New(t.Context(), s, models)).Forecast(t.Context(), &played, nil))
}

func TestForecastByHand(t *testing.T) {
	s := storytest.Parse(`{id: test, start: gate, passages: {
		gate: {choices: {enter: hall}}, hall: {choices: {wait: hall, out: gate, win: won, fall: pit, stray: maze}},
		won: {ending: true}, pit: {}, maze: {choices: {left: maze2}}, maze2: {choices: {right: maze}}}}`)
	m := irl.Trained{Share: 1, Model: storytest.Taste(1, nil)}
	m.Quitting = &model.Quitting{Places: map[string]float64{"hall": 0.5}}
	f := look(t, s, []irl.Trained{m}, trace.Replay(s, storytest.Choices("p", "0:enter"))[0])
	// Each visit to the hall is the last with a chance of 0.8: 0.5 to quit, and 0.1 each to win, to fall and to stray for ever.
	got := []float64{f.QuitNow, f.Quit, f.Endings["won"], f.Unfinished, f.Choices[0].Probability, f.Choices[1].Quit, f.Choices[3].Quit, f.Choices[4].Unfinished}
	for i, want := range []float64{0.5, 0.75, 0.125, 0.125, 0.2, 0.75, 1, 1} {
		if math.Abs(got[i]-want) > 1e-6 {
			t.Errorf("figure %d is %g, want %g", i, got[i], want)
		}
	}
}

func TestForecastOfAMixtureFollowsWhatThePlayerHasShown(t *testing.T) {
	s := storytest.Example(t, "lighthouse")
	styles := []irl.Trained{
		{Group: "timid", Share: 0.7, Model: storytest.Taste(2, map[string]float64{"danger": -3})},
		{Group: "bold", Share: 0.3, Model: storytest.Taste(1, map[string]float64{"danger": 3})},
	}
	rng := storytest.Seeded(1)
	rescued, sailed := 0.0, 0.0
	for _, trace := range slices.Concat(storytest.Simulate(t, s, styles[0].Model, "", 14_000, rng), storytest.Simulate(t, s, styles[1].Model, "", 6000, rng)) {
		if s.Place(trace.States[1]) == "boat" {
			if sailed++; s.Ending(trace.Last()) == "rescue" {
				rescued++
			}
		}
	}
	after := look(t, s, styles, trace.Replay(s, storytest.Choices("p", "0:borrow-a-boat"))[0])
	start, _ := s.Start("")
	given := look(t, s, styles, trace.Trace{States: []story.State{start}}).Choices[2]
	if math.Abs(after.Endings["rescue"]-rescued/sailed) > 0.02 || math.Abs(given.Endings["rescue"]-after.Endings["rescue"]) > 1e-6 || math.Abs(given.Probability-sailed/20_000) > 0.01 {
		t.Errorf("of %g who sailed, %g made the rescue; the forecast was %+v and then %+v", sailed, rescued, given, after)
	}
}

func TestForecastOfAWorldIsSampled(t *testing.T) {
	s := storytest.Example(t, "anchorhead")
	m := irl.Trained{Share: 1, Model: storytest.Taste(1, nil)}
	m.Quitting = &model.Quitting{Rate: 0.01}
	start, _ := s.Start("")
	f := look(t, s, []irl.Trained{m}, trace.Trace{States: []story.State{start}})
	// Random play all but never finishes, so it quits within a run's 100 actions with a chance of 1 − 0.99¹⁰⁰.
	if f.Runs == 0 || math.Abs(f.Quit-0.634) > 0.12 || math.Abs(f.Quit+f.Unfinished-1) > 0.02 {
		t.Errorf("the forecast is %+v", f)
	}
}
