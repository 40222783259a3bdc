package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/client"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/pipeline"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

// The simulated players choose at random, give up half the times that they
// find themselves in the tower, and take two hints in three.
func TestHintsGetMorePlayersToAnEnding(t *testing.T) {
	const players = 200
	cfg := apptest.Config(t, "stories: [lighthouse.yaml]")
	r := apptest.StartOn(t, embeddedtest.Start(t), cfg, app.Ingest, app.Forecasts)
	questlog, rng := client.Dial(r.URL, ""), rand.New(rand.NewPCG(1, 0))
	defer questlog.Close()
	s, err := storyfile.Find("lighthouse", cfg.Stories)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(err)

	var playtest []events.Draft
	play := func(player string, m *manager) (finished int) {
		state, _ := s.Start("")
		for step := 0; s.Ending(state) == ""; step++ {
			if s.Place(state) == "tower" && rng.IntN(2) == 0 {
				return 0
			}
			actions := s.Actions(state)
			i := rng.IntN(len(actions))
			if m == nil {
				playtest = append(playtest, events.Draft{
					ID: fmt.Sprint(step), Type: events.StoryAction, Time: time.Now().Add(-time.Hour), Player: player,
					Story: s.ID, Trace: "t", Step: &step, Verb: "choose", Args: s.Command(actions[i]).Args,
				})
			} else {
				f, hint, err := m.look(t.Context())
				if check(err); hint != nil && rng.IntN(3) > 0 {
					i = hint.Index
				}
				m.take(f.Choices[i])
			}
			state = s.Apply(state, actions[i])
		}
		return 1
	}
	unaided, steered := 0, 0
	for i := range players {
		unaided += play(fmt.Sprint("p", i), nil)
	}
	_, err = questlog.Send(t.Context(), playtest...)
	check(err)
	check(r.Log.Settle(t.Context(), pipeline.IngestGroup))
	_, err = (&trainer.Trainer{Store: r.Store, IsStaff: cfg.IsStaff}).TrainNow(t.Context(), s, trainer.Manual, trainer.Settings{})
	check(err)
	for range players {
		steered += play("", &manager{questlog: questlog, story: s.ID})
	}
	t.Logf("of %d players, %d finish unaided and %d with hints", players, unaided, steered)
	if steered < unaided+players/8 {
		t.Error("the hints did too little")
	}
}

// The simulated players of the playtest make for side plots and an ending, by the shortest ways.
func TestAPlayerWhoStraysIsPointedToTheirGoal(t *testing.T) {
	cfg := apptest.Config(t, "stories: [anchorhead.yaml]")
	r := apptest.StartOn(t, embeddedtest.Start(t), cfg, app.Ingest, app.Forecasts)
	questlog, rng := client.Dial(r.URL, ""), rand.New(rand.NewPCG(1, 0))
	defer questlog.Close()
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s, err := storyfile.Find("anchorhead", cfg.Stories)
	check(s, err)
	for _, p := range storyplay.Population(s, "p", 100, rng) {
		check(questlog.Send(t.Context(), p.Events(s, "t", time.Now().Add(-time.Hour), rng)...))
	}
	check(nil, r.Log.Settle(t.Context(), pipeline.IngestGroup))
	settings := trainer.Settings{Settings: irl.Settings{GroupBy: []irl.GroupBy{irl.ByNone}, Horizon: 1, Runs: 1}}
	check((&trainer.Trainer{Store: r.Store, IsStaff: cfg.IsStaff}).TrainNow(t.Context(), s, trainer.Manual, settings))

	const goal = "discover-book-in-sewer"
	m := &manager{questlog: questlog, story: s.ID}
	state, _ := s.Start("")
	route, err := s.Route(state, goal)
	check(route, err)
	for _, action := range route[:len(route)-2] {
		m.request.Actions = append(m.request.Actions, api.StoryAction{Verb: s.Command(action).Verb, Args: s.Command(action).Args})
		state = s.Apply(state, action)
	}
	f, _, err := m.look(t.Context())
	if check(f, err); m.goal != goal || f.Endings[goal] < 0.7 {
		t.Fatalf("two steps from %s, the goals are %v and the endings %v", goal, f.Goals, f.Endings)
	}
	m.take(f.Choices[slices.IndexFunc(f.Choices, func(c api.ChoiceForecast) bool { return c.Verb == "examine" && c.Towards == nil })])
	_, h, err := m.look(t.Context())
	if check(h, err); h == nil || h.goal != goal || words(h.ChoiceForecast) != s.Words(route[len(route)-2]) {
		t.Errorf("the hint is %+v", h)
	}
}
