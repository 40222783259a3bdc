package main

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/questlog/questlog/client"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/trainer"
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
