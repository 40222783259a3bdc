package irl_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/internal/shareddata"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/forecast"
	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

func TestPlantedTasteIsRecoveredOnTheIntercept(t *testing.T) {
	s := storytest.Must(storyfile.Find(shareddata.Path(t, "ink/the-intercept/story.json"), nil))
	truth := storytest.Taste(2, map[string]float64{"var:forceful": 1, "label:Lie": -2})
	found, covered, unplanted := 0, 0, 0
	for seed := range seeds() {
		var records []trace.Record
		for _, trace := range storytest.Simulate(t, s, truth, "p", 300, storytest.Seeded(seed)) {
			records = append(records, storyplay.Records(s, trace)...)
		}
		for _, p := range train(t, s, trace.Replay(s, records), irl.Settings{GroupBy: oneModel.GroupBy, NoGoals: true, Seed: seed}).Models[0].Preferences {
			if want := p.In(truth.Weights); want*p.Weight <= 0 {
				unplanted++
			} else if found++; p.CI[0] < want && want < p.CI[1] {
				covered++
			}
		}
	}
	t.Logf("in %d runs, %d planted weights were found, %d within their intervals, and %d others of %d features were stated", seeds(), found, covered, unplanted, len(s.Features))
	if found != 2*int(seeds()) || 10*covered < 9*found || 10*unplanted > found {
		t.Error("the taste was not recovered")
	}
	if _, err := irl.Train(t.Context(), s, nil, irl.Options{Settings: irl.Settings{Paper: true}}); err == nil || !strings.Contains(err.Error(), `use the reward "progress"`) {
		t.Errorf("the paper's reward on ink gives the error %v", err)
	}
}

// The passage has several turns, so those who stay pass through it several times.
func TestModelQuitsAsOftenAsPlayersWhoGiveUpOnArriving(t *testing.T) {
	s := storytest.Must(storyfile.Find(shareddata.Path(t, "ink/the-intercept/story.json"), nil))
	traces := storytest.Simulate(t, s, storytest.Taste(1, nil), "p", 150, storytest.Seeded(1))
	quitAt(s, traces, "start.waited", 60)
	if q := train(t, s, traces, irl.Settings{GroupBy: oneModel.GroupBy, NoGoals: true, Horizon: 1, Runs: 3000}).Models[0].Sampled.Quits[0]; q.Name != "start.waited" || q.Players != 0.4 || math.Abs(q.Model-0.4) > 0.03 {
		t.Errorf("most quit at %+v", q)
	}
}

// One player in five has the key, is shown the door, and nearly always takes it.
func TestTwineModelKnowsHowOftenALinkIsHidden(t *testing.T) {
	s := storytest.Parse(":: StoryTitle\nKeep\n\n:: Start\n[[Hall]]\n\n:: Hall\n(if: $key)[ [[Unlock->Vault]] ]\n[[Leave->Road]]\n\n:: Vault\nGold.\n\n:: Road\nDust.\n")
	var records []trace.Record
	for i := range 500 {
		offered, taken := []string{"Leave"}, "Leave"
		if i%5 == 0 {
			offered = []string{"Unlock", "Leave"}
		}
		if i%5 == 0 && i%50 != 0 {
			taken = "Unlock"
		}
		records = append(records,
			trace.Record{Player: fmt.Sprint(i), At: "Start", Command: choose("Hall"), Offered: []string{"Hall"}},
			trace.Record{Player: fmt.Sprint(i), Step: 1, At: "Hall", Command: choose(taken), Offered: offered})
	}
	models := train(t, s, trace.Replay(s, records), irl.Settings{}).Models
	ahead := func(present story.Step) float64 {
		path := s.Replay([]story.Step{{At: "Start", Command: choose("Hall")}, present})
		return storytest.Must(storytest.Must(forecast.New(t.Context(), s, models)).Forecast(t.Context(), &trace.Trace{States: path.States, Actions: path.Actions}, nil)).Endings["Vault"]
	}
	got := []float64{ahead(story.Step{}), ahead(story.Step{Offered: []string{"Unlock", "Leave"}}), ahead(story.Step{Offered: []string{"Leave"}})}
	if !slices.EqualFunc(got, []float64{0.18, 0.9, 0}, func(a, b float64) bool { return math.Abs(a-b) < 0.04 }) {
		t.Errorf("the chance of the vault is %.3f: not knowing what is shown, with the door, and without", got)
	}
}

// These players go by the wording of a choice and cannot see where it leads. None
// has been near the sergeant, which must not pass for a dislike of what he does.
func TestEditToWhereAnInkChoiceLeadsDoesNotChangeWhoTakesIt(t *testing.T) {
	old := storytest.Example(t, "ferry.ink.json")
	edited := storytest.Parse(strings.Replace(string(old.Source), `{"->":"soaked"}`, `{"->":"burned"}`, 1))
	var records []trace.Record
	for i := range 200 {
		for step, text := range []string{"Go aboard", "Lie", "Take the skiff", []string{"Steer left", "Steer right"}[i%2]} {
			records = append(records, trace.Record{Player: fmt.Sprint(i), Step: step, Command: choose(text)})
		}
	}
	usable, _ := trace.Usable(old, trace.Replay(old, records))
	endings := storytest.Must(irl.ForecastEdit(t.Context(), old, edited, usable, irl.Options{})).Endings
	burned := endings[slices.IndexFunc(endings, func(s irl.Shift) bool { return s.Name == "burned" })]
	if math.Abs(burned.After-0.5) > 0.05 || burned.Players != 0 {
		t.Errorf("the forecast is %+v, want half to be burned", burned)
	}
	t.Logf("%+v", burned)
}
