package irl_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/story"
)

func taste(horizon int, weights map[string]float64) irl.Model {
	return irl.Model{Planner: irl.Planner{Horizon: horizon, Beta: 1, Gamma: irl.DefaultGamma, Reward: irl.ProgressReward}, Weights: weights}
}

// simulate returns the traces of n players who all play as one model does.
func simulate(tb testing.TB, s *story.Story, m irl.Model, prefix string, n int, rng *rand.Rand) []irl.Trace {
	policy := irl.Must(irl.NewPolicy(tb.Context(), s, m))
	start, _ := s.Start("")
	traces := make([]irl.Trace, n)
	for i := range traces {
		traces[i] = policy.Play(start, 200, rng)
		traces[i].Player = fmt.Sprint(prefix, i)
	}
	return traces
}

func train(tb testing.TB, s *story.Story, traces []irl.Trace, settings irl.Settings) *irl.Result {
	return irl.Must(irl.Train(tb.Context(), s, traces, irl.Options{Settings: settings}))
}

// rates counts runs in which something happened.
type rates struct{ runs, wrongSign, unplanted, found, secondStyle, promoted int }

func (r *rates) add(truth irl.Model, result *irl.Result) {
	count := func(n *int, happened bool) {
		if happened {
			*n++
		}
	}
	m, right := result.Models[0], 0
	for _, p := range m.Preferences {
		count(&right, p.Weight*truth.Weights[p.Feature] > 0)
	}
	r.runs++
	count(&r.wrongSign, slices.ContainsFunc(m.Preferences, func(p irl.Weight) bool { return p.Weight*truth.Weights[p.Feature] < 0 }))
	count(&r.unplanted, slices.ContainsFunc(m.Preferences, func(p irl.Weight) bool { return truth.Weights[p.Feature] == 0 }))
	count(&r.found, right == len(truth.Weights))
	count(&r.secondStyle, len(result.Models) > 2)
	count(&r.promoted, irl.BeatsUniform(result.Models[:1]))
}

// The long run has 100 seeds for each row. The short one has 5, and lets one of them go wrong.
func TestErrorRatesOfPreferencesAndStyles(t *testing.T) {
	s, runs, slack := irl.LoadExample(t, "lighthouse"), 5, 1
	if long() {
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
					truth := taste(horizon, plant[planted](rng))
					settings := irl.Settings{GroupBy: []irl.GroupBy{irl.ByNone, irl.ByStyle}, Seed: seed, Runs: 1}
					r.add(truth, train(t, s, simulate(t, s, truth, "p", players, rng), settings))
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
	s, rng := irl.LoadExample(t, "lighthouse"), seeded(1)
	traces := slices.Concat(
		simulate(t, s, taste(1, map[string]float64{"danger": -3, "lore": 2}), "timid", 260, rng),
		simulate(t, s, taste(1, map[string]float64{"danger": 3}), "bold", 140, rng))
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
	s := irl.LoadExample(t, "lighthouse")
	honest := simulate(t, s, taste(1, map[string]float64{"danger": -2, "lore": 2}), "p", 100, seeded(2))
	var looping, flooding []irl.Record
	for i := range 50_000 {
		looping = append(looping, irl.Record{Player: "bot", Step: i, Command: choose([]string{"borrow-a-boat", "turn-back"}[i%2])})
	}
	for i := range 2000 {
		flooding = append(flooding, irl.Record{Player: "bot", Trace: fmt.Sprint(i), Command: choose("borrow-a-boat")})
	}
	for name, records := range map[string][]irl.Record{"one long trace": looping, "many traces": flooding} {
		for seed := range uint64(6) { // so that the bot falls on each side of the split
			r := train(t, s, slices.Concat(honest, irl.Replay(s, records)), irl.Settings{Seed: seed})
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
func quitAt(s *story.Story, traces []irl.Trace, place string, n int) {
	for i := range traces {
		t := &traces[i]
		if at := slices.IndexFunc(t.States, func(state story.State) bool { return s.Place(state) == place }); at > 0 && n > 0 {
			t.States, t.Actions, n = t.States[:at+1], t.Actions[:at], n-1
		}
	}
}

func TestQuittingIsCountedAndModelled(t *testing.T) {
	s := irl.LoadExample(t, "lighthouse")
	traces := simulate(t, s, taste(1, nil), "p", 150, seeded(3))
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

func TestFlowByHand(t *testing.T) {
	s := irl.LoadExample(t, "lighthouse")
	usable, _ := irl.Usable(s, irl.Replay(s, slices.Concat(
		choices("a", "0:ask-around 1:leave 2:ask-around"),
		choices("b", "0:ask-around 1:buy-a-round 2:raise-the-village"),
		choices("lost", "0:ask-around 1:fly"),
	)))
	flow := irl.CountFlow(s, usable)
	// R gives 0.0615 and 0.7923 for prop.test(1, 3, correct = FALSE).
	const want = "{3 1 1 1 [{inn 3 0 0 1 [0.0615 0.7923]} {quay 3 3 0 0 [0 0.5615]} {bonfire 1 0 1 0 [0 0.7935]} {rumour 1 0 0 0 [0 0.7935]}] " +
		"[{quay inn 3} {inn quay 1} {inn rumour 1} {rumour bonfire 1}]}"
	if got := fmt.Sprint(flow); got != want {
		t.Errorf("the flow is %s", got)
	}
}

func TestPlayersStillPlayingHaveNotQuit(t *testing.T) {
	s, now := irl.LoadExample(t, "lighthouse"), time.Date(2031, 1, 1, 12, 0, 0, 0, time.UTC)
	var records []irl.Record
	for player, silent := range map[string]time.Duration{"reading": 90 * time.Second, "gone": 3 * time.Minute} {
		for i, r := range choices(player, "0:take-the-causeway 1:run") {
			r.Time = now.Add(time.Duration(i-1)*time.Minute - silent)
			records = append(records, r)
		}
	}
	traces := irl.Replay(s, records)
	if irl.MarkInPlay(s, traces, now, 30*time.Minute); traces[0].Open || !traces[1].Open {
		t.Errorf("players pause for a minute: gone is open %v, and reading %v", traces[0].Open, traces[1].Open)
	}
}

func TestTracesOfAnotherVersionCountAsFarAsTheyReplay(t *testing.T) {
	s := irl.LoadExample(t, "lighthouse")
	records := slices.Concat(
		choices("cut", "0:take-the-causeway 1:swim 2:run 3:climb"),
		choices("ended-then", "0:borrow-a-boat"),
		choices("none", "0:swim 1:ask-around"),
		choices("quit", "0:take-the-causeway"),
		choices("whole", "0:take-the-causeway 1:run 2:climb"),
	)
	for i := range records {
		records[i].Version = "draft"
	}
	usable, in := irl.Usable(s, irl.Replay(s, records))
	var got []string
	for _, trace := range usable {
		got = append(got, fmt.Sprint(trace.Player, " ", len(trace.Actions), " ", trace.Open))
	}
	if want := "[cut 1 true ended-then 1 true quit 1 false whole 3 false]"; fmt.Sprint(got) != want || in.Carried != 4 || in.OtherVersions["draft"] != 1 {
		t.Errorf("used %v, with intake %+v", got, in)
	}
	if in := train(t, s, irl.Replay(s, records), irl.Settings{Paper: true}).Intake; in.Traces != 0 {
		t.Errorf("the paper's protocol used %d traces of another version", in.Traces)
	}
}

func TestPlaythroughLeavesALoopThatTheModelLoves(t *testing.T) {
	s := irl.LoadExample(t, "lighthouse")
	m := taste(1, map[string]float64{"danger": -2, "lore": 2})
	start, _ := s.Start("")
	if greedy := irl.Must(irl.NewPolicy(t.Context(), s, m)).Play(start, 50, nil); len(greedy.Actions) != 50 {
		t.Fatalf("the greedy run took %d actions, so this model has no loop", len(greedy.Actions))
	}
	m.Quitting = &irl.Quitting{}
	run := irl.Must(irl.NewPolicy(t.Context(), s, m)).Play(start, 50, nil)
	// By hand: .665 × .245 × .355 = .058 by the inn, against .245 × .401 × .107 = .011 by the causeway.
	if got := fmt.Sprint(irl.Describe(s, &run).PlotPoints); got != "[heard-the-rumour raised-the-village]" {
		t.Errorf("the likeliest way reaches %s", got)
	}
}
