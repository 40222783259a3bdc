package trainer_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/policy"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

func (s *studio) forecast(body string) (f api.Forecast) {
	s.t.Helper()
	status, answer := s.Do(http.MethodPost, "/v1/stories/"+s.story.ID+"/forecast", []byte(body))
	if err := json.Unmarshal(answer, &f); err != nil || status != http.StatusOK {
		s.t.Fatalf("%s got %d %s", body, status, answer)
	}
	return f
}

// planted returns the events of n players who played yesterday with the given weights, one step ahead.
func (s *studio) planted(n int, weights map[string]float64) (drafts []events.Draft) {
	model := model.Model{Planner: model.Planner{Horizon: 1, Beta: 1, Reward: model.ProgressReward}, Weights: weights}
	policy, rng := must(policy.New(s.t.Context(), s.story, model)), rand.New(rand.NewPCG(1, 2))
	start, _ := s.story.Start("")
	for i := range n {
		trace := policy.Play(start, 100, rng)
		trace.Player, trace.ID = fmt.Sprint("p", i), "t"
		drafts = append(drafts, storyplay.Drafts(s.story, storyplay.Records(s.story, trace), time.Now().Add(-24*time.Hour), rng)...)
	}
	return drafts
}

func TestForecastGivesWhatPlayersWentOnToDo(t *testing.T) {
	s := newStudio(t, "{}")
	s.send(slices.Concat(s.alike("d", 90, daring), s.alike("gone", 60, "borrow-a-boat row-to-the-cave"), s.alike("s", 50, sociable))...)
	if status, body := s.Do(http.MethodPost, "/v1/stories/lighthouse/forecast", []byte("{}")); status != http.StatusNotFound {
		t.Errorf("before training: %d %s", status, body)
	}
	s.train(irl.Settings{})

	near := func(what string, got, want float64) {
		t.Helper()
		if math.Abs(got-want) > 0.05 {
			t.Errorf("%s is %.3f, want %g", what, got, want)
		}
	}
	start := s.forecast(`{"player":"new","actions":[]}`)
	near("quitting", start.Quit, 0.3)
	near("the rescue", start.Endings["rescue"], 0.45)
	near("borrowing a boat", start.Choices[2].Probability, 0.75)
	near("quitting after that", start.Choices[2].Quit, 0.4)
	near("the bonfire after asking around", start.Choices[0].Endings["bonfire"], 1)

	cave := s.forecast(`{"actions":[{"verb":"choose","args":["borrow-a-boat"]},{"verb":"choose","args":["row-to-the-cave"]}]}`)
	if near("quitting in the cave", cave.QuitNow, 0.4); cave.Place != "cave" || cave.Runs != 0 || len(cave.Warnings) > 0 {
		t.Errorf("in the cave: %+v", cave)
	}
	for _, short := range []string{`["borrow-a-boat","row-to-the-cave"]`, `[2,{"index":0}]`} {
		if got := s.forecast(`{"actions":` + short + `}`); fmt.Sprint(got) != fmt.Sprint(cave) {
			t.Errorf("%s gives %+v", short, got)
		}
	}
	if end := s.forecast(`{"actions":[2,0,0]}`); end.Endings["rescue"] != 1 || len(end.Choices) != 0 || end.QuitNow != 0 {
		t.Errorf("at an ending: %+v", end)
	}

	for body, want := range map[string]string{
		`{"actions":["ask-around","fly"]}`:                     `422 actions[1], \"choose fly\", is not possible`,
		`{"actions":[7]}`:                                      "422 actions[0]",
		`{"actions":[null]}`:                                   "422 actions[0]",
		`{"actions":[{"at":"nowhere","args":["ask-around"]}]}`: "422 actions[0]",
		`{"actions":[],"at":"nowhere"}`:                        "422 the story has no passage",
		`{"actions":"run"}`:                                    "400 actions cannot be a JSON string",
		`{"actions":[true]}`:                                   "400 cannot be a JSON bool",
		``:                                                     "400 the body must be like",
		`{"actions":[` + strings.Repeat("0,", 2000) + `0]}`: "400 the limit is 2000",
	} {
		status, answer := s.Do(http.MethodPost, "/v1/stories/lighthouse/forecast", []byte(body))
		if code, text, _ := strings.Cut(want, " "); fmt.Sprint(status) != code || !strings.Contains(string(answer), text) {
			t.Errorf("%.60s got %d %s, want %s", body, status, answer, want)
		}
	}

	s.send(s.alike("later", 400, sociable)...)
	s.train(irl.Settings{})
	embeddedtest.WaitFor(t, "the newer model to be served", func() bool { return s.forecast("{}").Endings["bonfire"] > 0.7 })
}

func TestForecastKnowsAPlayersStyleFromTheirEarlierPlaythroughs(t *testing.T) {
	s := newStudio(t, "{}")
	s.send(slices.Concat(s.alike("d", 25, restless), s.alike("s", 25, homely))...)
	s.train(irl.Settings{GroupBy: irl.Groupings})
	for player, want := range map[string]float64{"d1": 0, "s1": 1, "stranger": 0.5} {
		var f api.Forecast
		embeddedtest.WaitFor(t, "their traces to be read in time", func() bool {
			f = s.forecast(`{"player":"` + player + `"}`)
			return len(f.Warnings) == 0
		})
		if math.Abs(f.Endings["bonfire"]-want) > 0.15 || len(f.Styles) != 2 {
			t.Errorf("%s: %+v", player, f)
		}
	}
}

func TestRandomPlayIsNotPromotedAndItsForecastSaysSo(t *testing.T) {
	s := newStudio(t, "{}")
	s.send(s.planted(40, nil)...)
	if m := s.train(irl.Settings{}).Models[0]; m.Promoted || len(m.Preferences)+len(m.TopWeights) > 0 {
		t.Errorf("promoted is %v, as %s; it states %+v", m.Promoted, m.Reason, m.Preferences)
	}
	if status, body := s.Do(http.MethodGet, "/v1/models/lighthouse", nil); status != http.StatusNotFound || !strings.Contains(string(body), "promoted") {
		t.Errorf("the models' route gives %d %s", status, body)
	}
	if f := s.forecast("{}"); len(f.Warnings) != 1 || math.Abs(f.Choices[0].Probability-1.0/3) > 1e-6 {
		t.Errorf("the forecast is %+v", f)
	}
}

// The row and the job are as the first release wrote them, with shorter lists.
func TestModelsAndJobsOfVersion1StillOpen(t *testing.T) {
	s := newStudio(t, "{schedule: 'off', min_new_traces: 100000}")
	const body = `{"format":1,"group_by":"none","group":"all","about":"all players","traces":100,"players":100,"share":1,"paper":false,
		"horizon":1,"beta":1,"gamma":0.95,"reward":"progress","weights":{"company":0,"danger":-2,"duty":0,"lore":2},"stopped":"converged",
		"held_out":{"traces":20,"steps":240,"log_likelihood_per_step":-0.78,"uniform":-0.96},
		"playthrough":{"ending":null,"steps":0,"plot_points":[],"start":"quay","actions":[]},"jaccard":null,
		"jaccard_baselines":{"sampled":null,"random":null,"shortest_path":null,"players":null},
		"top_weights":[{"feature":"lore","weight":2,"effect":2,"words":"seeks passages with lore"}],
		"sampled":{"runs":200,"limit":100,"finished":200,"endings":[],"plot_points":[],"stuck":[]},"convergence":[],
		"job":"old","story_version":"v","trained_at":"2026-12-01T00:00:00Z","promoted":true,"contest":null}`
	type file struct {
		Story  string `ch:"story"`
		Digest string `ch:"digest"`
		Source string `ch:"source"`
	}
	if err := warehouse.Insert(t.Context(), s.Store, "story_files", []*file{{"lighthouse", s.story.Digest, string(s.story.Source)}}); err != nil {
		t.Fatal(err)
	}
	if err := s.Store.Exec(t.Context(), `INSERT INTO training_log (story, job, digest, trigger, trained_at, groupings, group_names, promotions, bodies)
		SELECT 'lighthouse', 'old', '`+s.story.Digest+`', 'manual', '2026-12-01', ['none'], ['all'], [true], ['`+body+`']`); err != nil {
		t.Fatal(err)
	}
	if m := apptest.Get[trainer.Answer](s.Running, "/v1/models/lighthouse").Models[0]; m.Format != 1 || !m.Promoted || m.Weights["lore"] != 2 || m.Preferences != nil {
		t.Errorf("the model is served as %+v", m)
	}
	// By hand: 1 / (1 + e⁻¹ + e⁻²).
	if f := s.forecast("{}"); math.Abs(f.Choices[0].Probability-0.665241) > 1e-6 || len(f.Warnings) != 1 {
		t.Errorf("its forecast is %+v", f)
	}

	s.send(s.planted(100, map[string]float64{"danger": -2, "lore": 2})...)
	job := `{"format":1,"id":"j1","story":"lighthouse","digest":"` + s.story.Digest + `","trigger":"count","due_at":"2026-12-02T00:00:00Z",
		"offsets":[` + strings.Repeat("99999,", 255) + `99999],"settings":{"group_by":["none"],"paper":false,"horizon":0,"beta":1,"gamma":0.95,
		"reward":"progress","styles":0,"runs":200,"seed":0,"max_traces":10000}}`
	must(s.Log.Jobs.Produce(t.Context(), 0, pipeline.Record{Value: []byte(job)}))
	s.learner()
	s.runs()
	if m := apptest.Get[trainer.Answer](s.Running, "/v1/models/lighthouse").Models[0]; m.Job != "j1" || m.Contest == nil || len(m.Preferences) < 2 {
		t.Errorf("after the job, the model is of job %s, with %+v", m.Job, m.Preferences)
	}
}

func TestNightlyJobLearnsAnInkStoryAndItIsForecast(t *testing.T) {
	s := newStudio(t, "{schedule: '0 3 * * *'}")
	s.config.Stories[0].File = filepath.Join(filepath.Dir(s.config.Stories[0].File), "ferry.ink.json")
	s.story = must(storyfile.Find(s.config.Stories[0].File, nil))
	drafts := s.planted(400, map[string]float64{"label:Lie": -2, "tag:lore": 2})
	// This game gave a player the trust that they need to be hidden, and logs which choice they took but not its text.
	for step, index := range []int{4, 1, 1, 0} {
		drafts = append(drafts, events.Draft{
			ID: fmt.Sprint(step), Type: events.StoryAction, Time: time.Now(), Player: "favoured", Story: s.story.ID, Trace: "t", Step: &step, Verb: "choose",
			Choice: events.Choice{Index: &index, Variables: map[string]json.RawMessage{"trust": []byte("5")}, Seed: new(int64(7))},
		})
	}
	s.send(drafts...)
	s.learner()
	s.runs()
	s.clock.Add(int64(24 * time.Hour))
	if runs := s.runs(); runs[len(runs)-1].Traces != 401 || runs[len(runs)-1].Error != "" {
		t.Fatalf("the jobs are %+v", runs)
	}
	if all := apptest.Get[trainer.Answer](s.Running, "/v1/models/"+s.story.ID).Models[0]; all.Flow.Finished != 401 {
		t.Errorf("%d finished", all.Flow.Finished)
	}
	// By hand: e² / (e² + 4).
	if notices := s.forecast("{}").Choices[2]; notices.Args[0] != "Read the notices" || math.Abs(notices.Probability-0.649) > 0.06 {
		t.Errorf("at the start: %+v", notices)
	}
	if n := s.count("SELECT count() FROM story_actions WHERE seed = 7 AND `index` = 1 AND variables = '{\"trust\":5}' AND empty(offered)"); n != 2 {
		t.Errorf("the view has %d such steps, want 2", n)
	}

	f := s.forecast(`{"actions":["Go aboard",{"verb":"choose","args":["Lie"],"index":1},0]}`)
	if lie := f.Choices[1]; f.Place != "search" || lie.Args[0] != "Lie" || math.Abs(lie.Endings["delivered"]-1.0/3) > 1e-6 || f.Choices[0].Endings["burned"] != 1 {
		t.Errorf("before the sergeant, who believes one lie in three: %+v", f)
	}
	if f := s.forecast(`{"actions":["Go aboard","Lie",0],"variables":{"trust":3}}`); f.Choices[1].Endings["delivered"] != 1 {
		t.Errorf("with the ferrywoman's trust: %+v", f)
	}
}
