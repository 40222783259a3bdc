package irl_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/fit"
	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

func train(tb testing.TB, s *story.Story, traces []trace.Trace, settings irl.Settings) *irl.Result {
	return storytest.Must(irl.Train(tb.Context(), s, traces, irl.Options{Settings: settings}))
}

// rates counts runs in which something happened.
type rates struct{ runs, wrongSign, unplanted, found, secondStyle, promoted int }

func (r *rates) add(truth model.Model, result *irl.Result) {
	count := func(n *int, happened bool) {
		if happened {
			*n++
		}
	}
	m, right := result.Models[0], 0
	for _, p := range m.Preferences {
		count(&right, p.Over == nil && p.Weight*p.In(truth.Weights) > 0)
	}
	r.runs++
	count(&r.wrongSign, slices.ContainsFunc(m.Preferences, func(p fit.Weight) bool { return p.Weight*p.In(truth.Weights) < 0 }))
	count(&r.unplanted, slices.ContainsFunc(m.Preferences, func(p fit.Weight) bool { return p.In(truth.Weights) == 0 }))
	count(&r.found, right == len(truth.Weights))
	count(&r.secondStyle, len(result.Models) > 2)
	count(&r.promoted, irl.BeatsUniform(result.Models[:1]))
}

// The long run has 100 seeds for each row. The short one has 5, and lets one of them go wrong.
func TestErrorRatesOfPreferencesAndStyles(t *testing.T) {
	s, runs, slack := storytest.Example(t, "lighthouse"), 5, 1
	if storytest.Long() {
		runs, slack = 100, 0
	}
	// Beyond one step ahead, some weights of ±2 leave too little mark on this story for any test to find 9 times in 10.
	mostMissed := map[string][4]int{"danger and lore": {1: 10, 2: 10, 3: 70}, "any one feature": {1: 10, 2: 25, 3: 25}}
	features := []string{"danger", "lore", "company", "duty"}
	plant := map[string]func(*rand.Rand) map[string]float64{
		"nothing":         func(*rand.Rand) map[string]float64 { return nil },
		"danger and lore": func(*rand.Rand) map[string]float64 { return map[string]float64{"danger": -2, "lore": 2} },
		"any one feature": func(rng *rand.Rand) map[string]float64 {
			return map[string]float64{features[rng.IntN(4)]: float64(4*rng.IntN(2) - 2)}
		},
	}
	for _, planted := range []string{"nothing", "danger and lore", "any one feature"} {
		for _, players := range []int{30, 300} {
			for horizon := 1; horizon <= 3 && (horizon == 1 || planted != "nothing"); horizon++ {
				var r rates
				for seed := range uint64(runs) {
					rng := rand.New(rand.NewPCG(seed, uint64(players+horizon)))
					truth := storytest.Taste(horizon, plant[planted](rng))
					settings := irl.Settings{GroupBy: []irl.GroupBy{irl.ByNone, irl.ByStyle}, Seed: seed, Runs: 1, NoGoals: !storytest.Long()}
					r.add(truth, train(t, s, storytest.Simulate(t, s, truth, "p", players, rng), settings))
				}
				row := fmt.Sprintf("%s, %d traces, h=%d: %+v", planted, players, horizon, r)
				t.Log(row)
				over := func(n, percent int) bool { return (n-slack)*100 > percent*runs }
				if over(r.wrongSign, 2) || over(r.secondStyle, 5) || planted == "nothing" && (over(r.unplanted, 5) || over(r.promoted, 5)) ||
					players == 300 && over(runs-r.found, mostMissed[planted][horizon]) {
					t.Errorf("outside the limits: %s", row)
				}
			}
		}
	}
}

func TestTwoOpposedStylesAreToldApartWithTheirPreferences(t *testing.T) {
	s, rng := storytest.Example(t, "lighthouse"), storytest.Seeded(1)
	traces := slices.Concat(
		storytest.Simulate(t, s, storytest.Taste(1, map[string]float64{"danger": -3, "lore": 2}), "timid", 260, rng),
		storytest.Simulate(t, s, storytest.Taste(1, map[string]float64{"danger": 3}), "bold", 140, rng))
	models := train(t, s, traces, irl.Settings{GroupBy: []irl.GroupBy{irl.ByStyle}}).Models
	if len(models) != 2 || math.Abs(models[0].Share-0.65) > 0.07 {
		t.Fatalf("%d styles, the first with a share of %.2f", len(models), models[0].Share)
	}
	for k, want := range []string{"avoids passages with danger", "seeks passages with danger"} {
		if m := models[k]; !strings.Contains(m.About, want) || len(m.Warnings) > 0 {
			t.Errorf("%s is %q, with warnings %v", m.Group, m.About, m.Warnings)
		}
	}
	forced := train(t, s, traces[:260], irl.Settings{GroupBy: []irl.GroupBy{irl.ByStyle}, Styles: 2}).Models[0]
	if len(forced.Warnings) != 1 {
		t.Errorf("two styles forced on one carry the warnings %v", forced.Warnings)
	}
}

func TestNoPlayerOutweighsTheRest(t *testing.T) {
	s := storytest.Example(t, "lighthouse")
	honest := storytest.Simulate(t, s, storytest.Taste(1, map[string]float64{"danger": -2, "lore": 2}), "p", 100, storytest.Seeded(2))
	var looping, flooding []trace.Record
	for i := range 50_000 {
		looping = append(looping, trace.Record{Player: "bot", Step: i, Command: choose([]string{"borrow-a-boat", "turn-back"}[i%2])})
	}
	for i := range 2000 {
		flooding = append(flooding, trace.Record{Player: "bot", Trace: fmt.Sprint(i), Command: choose("borrow-a-boat")})
	}
	for name, records := range map[string][]trace.Record{"one long trace": looping, "many traces": flooding} {
		for seed := range uint64(6) { // so that the bot falls on each side of the split
			r := train(t, s, slices.Concat(honest, trace.Replay(s, records)), irl.Settings{GroupBy: oneModel.GroupBy, NoGoals: true, Seed: seed})
			m := r.Models[0]
			if r.Intake.Excess.Players < 1 || m.Weights["danger"] > -0.7 || m.Weights["lore"] < 1 || m.Flow.Quit > 6 || m.Sampled.Finished < 170 {
				t.Errorf("%s, seed %d: weights %v, %d quit, %d runs finish, after leaving out %+v", name, seed, m.Weights, m.Flow.Quit, m.Sampled.Finished, r.Intake.Excess)
			}
		}
	}
}

func choose(name string) story.Command {
	return story.Command{Verb: story.Choose, Args: []string{name}}
}

// quitAt cuts the first n traces that come to a place.
func quitAt(s *story.Story, traces []trace.Trace, place string, n int) {
	for i := range traces {
		t := &traces[i]
		if at := slices.IndexFunc(t.States, func(state story.State) bool { return s.Place(state) == place }); at > 0 && n > 0 {
			t.States, t.Actions, n = t.States[:at+1], t.Actions[:at], n-1
		}
	}
}

func TestQuittingIsCountedAndModelled(t *testing.T) {
	s := storytest.Example(t, "lighthouse")
	traces := storytest.Simulate(t, s, storytest.Taste(1, nil), "p", 150, storytest.Seeded(3))
	quitAt(s, traces, "tower", 60)
	r := train(t, s, traces, irl.Settings{Runs: 4000})
	m := r.Models[0]
	if quits := m.Flow.Quits(); m.Flow.Quit != 60 || m.Flow.Finished != 90 || len(quits) != 1 || quits[0].Place != "tower" || quits[0].Quit != 60 {
		t.Errorf("counted %+v", m.Flow)
	}
	if q := m.Sampled.Quits[0]; q.Name != "tower" || q.Players != 0.4 || math.Abs(q.Model-0.4) > 0.05 || m.Sampled.Stuck[0].Place != "tower" {
		t.Errorf("runs quit at %+v and are stuck at %+v", m.Sampled.Quits, m.Sampled.Stuck)
	}
	if finished := float64(m.Sampled.Finished) / 4000; math.Abs(finished-0.6) > 0.05 || m.Playthrough.Ending == nil {
		t.Errorf("%.2f of runs finish, and the playthrough reaches %v", finished, m.Playthrough.Ending)
	}
	if !irl.BeatsUniform(r.Models) || len(m.Preferences) > 0 {
		t.Errorf("these players choose at random, but knowing where they quit beats uniform play: %+v, %+v", m.HeldOut, m.Preferences)
	}
}

func TestTracesOfAnotherVersionCountAsFarAsTheyReplay(t *testing.T) {
	s := storytest.Example(t, "lighthouse")
	records := slices.Concat(
		storytest.Choices("cut", "0:take-the-causeway 1:swim 2:run 3:climb"),
		storytest.Choices("ended-then", "0:borrow-a-boat"),
		storytest.Choices("none", "0:swim 1:ask-around"),
		storytest.Choices("quit", "0:take-the-causeway"),
		storytest.Choices("whole", "0:take-the-causeway 1:run 2:climb"),
	)
	for i := range records {
		records[i].Version = "draft"
	}
	usable, in := trace.Usable(s, trace.Replay(s, records))
	var got []string
	for _, trace := range usable {
		got = append(got, fmt.Sprint(trace.Player, " ", len(trace.Actions), " ", trace.Open))
	}
	if want := "[cut 1 true ended-then 1 true quit 1 false whole 3 false]"; fmt.Sprint(got) != want || in.Carried != 4 || in.OtherVersions["draft"] != 1 {
		t.Errorf("used %v, with intake %+v", got, in)
	}
	if in := train(t, s, trace.Replay(s, records), irl.Settings{Paper: true}).Intake; in.Traces != 0 {
		t.Errorf("the paper's protocol used %d traces of another version", in.Traces)
	}
}

func TestStylesAreFoundByDefaultAndKeepTheirNames(t *testing.T) {
	s, rng := storytest.Example(t, "lighthouse"), storytest.Seeded(1)
	timid := storytest.Simulate(t, s, storytest.Taste(1, map[string]float64{"danger": -3, "lore": 2}), "timid", 260, rng)
	bold := storytest.Simulate(t, s, storytest.Taste(1, map[string]float64{"danger": 3}), "bold", 260, rng)
	if one := train(t, s, timid, irl.Settings{Runs: 1}); len(one.Models) != 1 || one.StylesLead || len(one.Untrained) > 0 {
		t.Errorf("players of one kind got %d models, and %v", len(one.Models), one.Untrained)
	}
	first := train(t, s, slices.Concat(timid, bold[:140]), irl.Settings{Runs: 1})
	if len(first.Models) != 3 || !first.StylesLead || !strings.Contains(first.Models[1].About, "avoids passages with danger") {
		t.Fatalf("players of two kinds got %d models", len(first.Models))
	}
	for _, p := range first.Models[0].Preferences {
		if p.Feature != "danger" && p.Feature != "lore" {
			t.Errorf("nobody %s", p.Words)
		}
	}
	later := storytest.Must(irl.Train(t.Context(), s, slices.Concat(timid[:140], bold), irl.Options{Settings: irl.Settings{Runs: 1}, Earlier: first.Models[1:]}))
	if commonest := later.Models[1]; commonest.Group != "style-2" || !strings.Contains(commonest.About, "seeks passages with danger") {
		t.Errorf("now that the bold are the most, they are %s, %s", commonest.Group, commonest.About)
	}
}
