package trainer_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/client"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/policy"
	"github.com/questlog/questlog/pipeline"
)

// ratings returns the player_profile events that are stored, by player and oldest first.
func (s *studio) ratings() map[string][]map[string]float64 {
	var rows []struct {
		Player string             `ch:"player"`
		Traits map[string]float64 `ch:"traits"`
	}
	const query = `SELECT player, mapFromArrays(CAST(names, 'Array(String)'), numbers) AS traits FROM event_log FINAL WHERE type = 'player_profile' ORDER BY time`
	if err := s.Store.Select(s.t.Context(), &rows, query); err != nil {
		s.t.Fatal(err)
	}
	ratings := map[string][]map[string]float64{}
	for _, row := range rows {
		ratings[row.Player] = append(ratings[row.Player], row.Traits)
	}
	return ratings
}

func TestStylesAreLoggedAsTraitsWhenTheyChange(t *testing.T) {
	s := newStudio(t, "{schedule: off, min_new_traces: 100000}")
	s.send(slices.Concat(s.alike("restless-", 40, restless), s.alike("homely-", 30, homely))...)
	training := &trainer.Trainer{Store: s.Store, IsStaff: s.config.IsStaff}
	must(training.TrainNow(t.Context(), s.story, trainer.Manual, trainer.Settings{}))
	stop := s.learner()
	await := func(player string, n int) map[string]float64 {
		t.Helper()
		embeddedtest.WaitFor(t, "the style of "+player, func() bool { return len(s.ratings()[player]) == n })
		return s.ratings()[player][n-1]
	}
	if got := await("homely-1", 1); !maps.Equal(got, map[string]float64{"lighthouse_style_1": 0, "lighthouse_style_2": 1}) {
		t.Errorf("a player of the rarer style has the traits %v", got)
	}

	// A restart logs nothing again. Then a new player begins as one style, and plays twice as the other.
	embeddedtest.WaitFor(t, "everyone's style", func() bool { return len(s.ratings()) == 70 })
	stop()
	s.learner()
	s.send(s.alike("new-", 1, "ask-around")...)
	if got := await("new-1", 1); got["lighthouse_style_2"] < 0.9 {
		t.Errorf("after one step the traits are %v", got)
	}
	again := s.alike("new-", 1, restless)
	for _, d := range slices.Clone(again) {
		d.Trace, d.ID = "third", "third"+d.ID
		again = append(again, d)
	}
	for i := range len(again) / 2 {
		again[i].Trace, again[i].ID = "second", "second"+again[i].ID
	}
	s.send(again...)
	embeddedtest.WaitFor(t, "the change of style", func() bool {
		all := s.ratings()["new-1"]
		return all[len(all)-1]["lighthouse_style_1"] > 0.9
	})
	if all := s.ratings(); len(all) != 71 || len(all["homely-1"]) != 1 {
		t.Errorf("%d players have styles, and one who has not played since has %v", len(all), all["homely-1"])
	}
	routine := must(training.TrainNow(t.Context(), s.story, trainer.Manual, trainer.Routine()))
	if slices.ContainsFunc(routine.Models, func(m trainer.Model) bool { return strings.Contains(m.Group, "lighthouse") }) {
		t.Error("players were grouped by the traits of their own styles")
	}
}

// Bold players seek danger in the story and take hunts; timid ones avoid it and gather. Of the simulated players, a third only ask
// for boards, a third play the story once first, and a third come with their kind as a trait.
func TestAStyleInAStoryImprovesFirstBoards(t *testing.T) {
	if os.Getenv("QUESTLOG_TEST_LONG") == "" {
		t.Skip("it plays 3,000 simulated players: set QUESTLOG_TEST_LONG=1")
	}
	const waves, wave = 20, 150
	catalog := "id,type,title\n"
	for i := range 24 {
		catalog += fmt.Sprintf("%s-%d,%[1]s,\n", []string{"hunt", "gather", "craft", "trade"}[i%4], i)
	}
	path := filepath.Join(t.TempDir(), "quests.csv")
	must(0, os.WriteFile(path, []byte(catalog), 0o600))
	cfg := apptest.Config(t, fmt.Sprintf("quests: %q\nstories: [lighthouse.yaml]\ntraining: {schedule: off, min_new_traces: 100000}\n", path))
	r := apptest.StartOn(t, embeddedtest.Start(t), cfg, app.AllParts...)
	s := &studio{Running: r, t: t, config: cfg, story: must(storyfile.Find(cfg.Stories[0].File, nil))}
	game := client.Dial(r.URL, "")
	game.Patience = time.Minute
	defer game.Close()

	rng := rand.New(rand.NewPCG(1, 0))
	playStory := func(player string, bold int) []events.Draft {
		taste := model.Model{Planner: model.Planner{Horizon: 1, Beta: 1, Gamma: 0.95, Reward: model.ProgressReward}, Weights: map[string]float64{"danger": float64(6*bold - 3)}}
		played := must(policy.New(t.Context(), s.story, taste)).Play(s.story.Openings()[0].State, 50, rng)
		played.Player, played.ID = player, "t"
		return storyplay.Drafts(s.story, storyplay.Records(s.story, played), time.Now().Add(-10*time.Minute), rng)
	}
	var playtest []events.Draft
	for i := range 300 {
		playtest = append(playtest, playStory(fmt.Sprint("tester-", i), i%2)...)
	}
	s.send(playtest...)
	must((&trainer.Trainer{Store: r.Store, IsStaff: cfg.IsStaff}).TrainNow(t.Context(), s.story, trainer.Manual, trainer.Settings{}))

	const untold, played, told = 0, 1, 2
	var accepted [3]float64 // the expected share of a first board's quests, in the later waves
	for w := range waves {
		name := func(i int) string { return fmt.Sprint("p", w, "-", i) }
		var before []events.Draft
		for i := range wave {
			switch bold := i / 3 % 2; i % 3 {
			case played:
				before = append(before, playStory(name(i), bold)...)
			case told:
				before = append(before, events.Draft{ID: "kind", Type: events.PlayerProfile, Time: time.Now(), Player: name(i), Traits: map[string]float64{"bold": float64(bold)}})
			}
		}
		s.send(before...)
		// A few playthroughs tell nothing, and so are not logged.
		embeddedtest.WaitFor(t, "the styles", func() bool {
			ratings, rated := s.ratings(), 0
			for i := played; i < wave; i += 3 {
				rated += len(ratings[name(i)])
			}
			return rated > wave/3*8/10
		})
		must(0, r.Log.Settle(t.Context(), pipeline.LearnerGroup))
		shares := make([]float64, wave)
		players, ctx := errgroup.WithContext(t.Context())
		for i := range wave {
			players.Go(func() error {
				board, err := game.Board(ctx, api.BoardRequest{Player: api.Name(name(i))})
				own, drafts := rand.New(rand.NewPCG(uint64(w), uint64(i))), []events.Draft(nil)
				for _, q := range board.Quests {
					chance := 0.15
					if strings.HasPrefix(q.ID, []string{"gather", "hunt"}[i/3%2]) {
						chance = 0.75
					}
					if shares[i] += chance / float64(len(board.Quests)); own.Float64() < chance {
						for _, kind := range []events.Type{events.QuestAccept, events.QuestSubmit} {
							drafts = append(drafts, events.Draft{ID: string(kind) + q.ID, Type: kind, Time: time.Now(), Player: name(i), Proposal: board.Proposal, Quest: q.ID})
						}
					}
				}
				// The next board tells that this one is over.
				if err == nil && drafts != nil {
					_, err = game.Send(ctx, drafts...)
				}
				if err == nil {
					_, err = game.Board(ctx, api.BoardRequest{Player: api.Name(name(i))})
				}
				return err
			})
		}
		must(0, players.Wait())
		for i := 0; w >= waves/2 && i < wave; i++ {
			accepted[i%3] += shares[i] / float64((waves-waves/2)*wave/3)
		}
	}
	gained := (accepted[played] - accepted[untold]) / (accepted[told] - accepted[untold])
	t.Logf("first boards: %.1f%% of quests are accepted with nothing known, %.1f%% after the story and %.1f%% with the kind told: %.0f%% of the gain",
		100*accepted[untold], 100*accepted[played], 100*accepted[told], 100*gained)
	if accepted[told] < accepted[untold]+0.03 || gained < 0.5 {
		t.Error("want half of a clear gain")
	}
}
