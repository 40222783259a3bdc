package trainer_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/internal/storylog"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
	"github.com/questlog/questlog/pipeline"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// studio is ingest and the models' route on the lighthouse story, with a clock that the test moves.
type studio struct {
	*apptest.Running
	t      *testing.T
	config *config.Config
	story  *story.Story
	clock  atomic.Int64
	looks  atomic.Int64 // at the clock, by any service
}

func newStudio(t *testing.T, training string, parts ...app.Part) *studio {
	t.Parallel()
	s := &studio{t: t, config: apptest.Config(t, "stories: [lighthouse.yaml]\nstaff: [dev-1]\ntraining: "+training)}
	s.Running = apptest.StartOn(t, embeddedtest.Start(t), s.config, append(parts, app.Ingest, app.Models, app.Forecasts)...)
	s.story = must(storyfile.Find(s.config.Stories[0].File, nil))
	s.clock.Store(time.Now().UnixNano())
	return s
}

func (s *studio) now() time.Time { return time.Unix(0, s.clock.Load()) }

func (s *studio) send(drafts ...events.Draft) {
	s.t.Helper()
	var entries []pipeline.Entry
	for _, d := range drafts {
		entries = append(entries, must(pipeline.Drafted(d)))
	}
	if err := s.Log.Append(s.t.Context(), entries...); err != nil {
		s.t.Fatal(err)
	}
	if err := s.Log.Settle(s.t.Context(), pipeline.IngestGroup); err != nil {
		s.t.Fatal(err)
	}
}

// scripted returns the finished games of n simulated players.
func (s *studio) scripted(prefix string, n int) (drafts []events.Draft) {
	rng := rand.New(rand.NewPCG(1, uint64(n)))
	for _, p := range storyplay.Population(s.story, prefix, n, rng) {
		drafts = append(drafts, p.Events(s.story, "t", time.Now(), rng)...)
	}
	return drafts
}

// alike returns the traces of n players who all make the same choices.
func (s *studio) alike(prefix string, n int, choices string) (drafts []events.Draft) {
	for i := range n {
		for step, choice := range strings.Fields(choices) {
			drafts = append(drafts, events.Draft{
				ID: fmt.Sprint(step), Type: events.StoryAction, Time: time.Now(), Player: fmt.Sprint(prefix, i+1),
				Story: s.story.ID, Trace: "t", Step: &step, Verb: "choose", Args: []string{choice},
			})
		}
	}
	return drafts
}

const (
	daring   = "borrow-a-boat row-to-the-cave carry-her-out"
	sociable = "ask-around buy-a-round raise-the-village"
	// No one taste explains both of these, as each turns down what the other goes back for.
	restless = "borrow-a-boat turn-back borrow-a-boat turn-back borrow-a-boat row-to-the-cave carry-her-out"
	homely   = "ask-around leave ask-around leave ask-around buy-a-round raise-the-village"
)

// learner runs a training service until the function returned is called.
func (s *studio) learner(adjust ...func(context.Context, *trainer.Service)) (stop func()) {
	l := trainer.NewService(s.Log, s.Store, config.NewLive(s.config), embeddedtest.Logger(s.t))
	l.Poll = 2 * time.Millisecond
	l.Now = func() time.Time {
		defer s.looks.Add(1)
		return s.now()
	}
	ctx, cancel := context.WithCancel(context.Background())
	for _, f := range adjust {
		f(ctx, l)
	}
	var running sync.WaitGroup
	running.Go(func() {
		if err := l.Run(ctx); err != nil && ctx.Err() == nil {
			s.t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	s.t.Cleanup(stop)
	return stop
}

// runs waits until a service has had a whole look at what is due, and returns the jobs, oldest first.
func (s *studio) runs() []trainer.Run {
	s.t.Helper()
	from := s.looks.Load()
	embeddedtest.WaitFor(s.t, "the scheduler to look", func() bool { return s.looks.Load() >= from+3 })
	runs := must(trainer.Runs(s.t.Context(), s.Store, s.story.ID, 100))
	slices.Reverse(runs)
	return runs
}

func (s *studio) train(settings irl.Settings) *trainer.Outcome {
	tr := trainer.Trainer{Store: s.Store, IsStaff: s.config.IsStaff}
	return must(tr.TrainNow(s.t.Context(), s.story, trainer.Manual, trainer.Settings{Settings: settings}))
}

func (s *studio) count(query string) uint64 { return embeddedtest.Value[uint64](s.t, s.Store, query) }

func (s *studio) edit(old, new string) {
	path := s.config.Stories[0].File
	if err := os.WriteFile(path, []byte(strings.Replace(string(must(os.ReadFile(path))), old, new, 1)), 0o600); err != nil {
		s.t.Fatal(err)
	}
	s.story = must(storyfile.Find(path, nil))
}

func TestJobIsQueuedWhenEnoughTracesHaveEndedOrGoneIdle(t *testing.T) {
	s := newStudio(t, "{schedule: 'off', min_new_traces: 20}")
	s.learner()
	s.send(slices.Concat(s.scripted("a", 19), s.alike("playing", 10, "ask-around"))...)
	if runs := s.runs(); len(runs) != 0 {
		t.Fatalf("19 ended traces started %+v", runs)
	}
	s.send(s.scripted("b", 1)...)
	if runs := s.runs(); len(runs) != 1 || runs[0].Trigger != "count" || runs[0].Traces != 30 || runs[0].Promoted == 0 {
		t.Fatalf("20 ended traces started %+v, want one job on the unfinished ones too", runs)
	}
	s.send(s.alike("gone", 20, "borrow-a-boat")...)
	if runs := s.runs(); len(runs) != 1 {
		t.Fatalf("traces still in play started %+v", runs[1:])
	}
	s.clock.Add(int64(storylog.IdleAfter + 5*time.Minute))
	if runs := s.runs(); len(runs) != 2 || runs[1].Traces != 50 {
		t.Fatalf("after they went idle: %+v", runs)
	}
}

func TestNightlyJobRunsOnceAcrossLearnersAndRestarts(t *testing.T) {
	s := newStudio(t, "{schedule: '0 3 * * *'}")
	night := time.Date(2031, 5, 6, 3, 0, 0, 0, time.UTC)
	s.clock.Store(night.Add(-time.Minute).UnixNano())
	s.send(s.scripted("a", 20)...)
	stopFirst, stopSecond := s.learner(), s.learner()
	if runs := s.runs(); len(runs) != 0 {
		t.Fatalf("before its time: %+v", runs)
	}
	s.clock.Store(night.Add(time.Minute).UnixNano())
	if runs := s.runs(); len(runs) != 1 || !runs[0].DueAt.Equal(night) || runs[0].Trigger != "schedule" {
		t.Fatalf("the first night: %+v", runs)
	}
	stopFirst()
	stopSecond()

	s.clock.Store(night.Add(3*24*time.Hour + time.Hour).UnixNano())
	s.learner()
	if runs := s.runs(); len(runs) != 2 || !runs[1].DueAt.Equal(night.AddDate(0, 0, 3)) {
		t.Fatalf("three missed nights gave %+v, want one job more", runs)
	}
}

func TestJobKilledMidwayIsRunAgainAndStoresOneModel(t *testing.T) {
	s := newStudio(t, "{schedule: 'off', min_new_traces: 20}")
	s.send(s.scripted("a", 20)...)
	midway := make(chan struct{})
	stop := s.learner(func(ctx context.Context, l *trainer.Service) {
		hang := sync.OnceFunc(func() { close(midway); <-ctx.Done() })
		l.Trainer.Progress = func(_ string, done float64) {
			if done > 0.2 {
				hang()
			}
		}
	})
	<-midway
	stop()
	s.send(s.scripted("later", 5)...)
	if n := s.count("SELECT count() FROM training_log"); n != 0 {
		t.Fatalf("the killed job stored %d rows", n)
	}

	// A second copy of the job is what a crash between storing and committing leaves.
	var job pipeline.Record
	if err := s.Log.Jobs.Scan(t.Context(), 0, func(b *pipeline.Batch) error { job.Value = slices.Clone(b.Records[0].Value); return nil }); err != nil {
		t.Fatal(err)
	}
	must(s.Log.Jobs.Produce(t.Context(), 0, pipeline.Record{Value: []byte("not a job")}, job))
	s.learner()
	if runs := s.runs(); len(runs) != 1 || runs[0].Traces != 20 {
		t.Fatalf("got %+v, want one run on the 20 traces that the job named", runs)
	}
	if rows, models := s.count("SELECT count() FROM training_log"), s.count("SELECT count() FROM models WHERE `group` = 'all'"); rows != 1 || models != 1 {
		t.Errorf("%d rows and %d models of all players, want one of each", rows, models)
	}
}

func TestModelIsPromotedUnlessItIsWorse(t *testing.T) {
	s := newStudio(t, "{}")
	s.send(slices.Concat(s.planted(60, map[string]float64{"danger": -2, "lore": 2}), s.alike("dev-", 1, sociable), s.alike("staff:", 2, sociable))...)
	good := s.train(irl.Settings{})
	if m := good.Models[0]; !m.Promoted || m.Contest != nil || m.Traces != 60 || good.Staff != 3 {
		t.Fatalf("the first model: promoted %v, on %d traces, without %d of staff", m.Promoted, m.Traces, good.Staff)
	}
	few := must((&trainer.Trainer{Store: s.Store, IsStaff: s.config.IsStaff}).TrainNow(t.Context(), s.story, trainer.Manual, trainer.Settings{MaxTraces: 12}))
	if worse := few.Models[0]; worse.Promoted || !strings.Contains(worse.Reason, "fewer traces") {
		t.Errorf("a model of a few of the same traces: promoted %v after %+v", worse.Promoted, worse.Contest)
	}
	s.train(irl.Settings{Paper: true})
	s.train(irl.Settings{})
	current, _, err := trainer.Current(t.Context(), s.Store, s.story.ID)
	if err != nil || len(current) != 1 || current[0].Job != good.Job.ID {
		t.Errorf("current models: %+v (%v)", current, err)
	}
	if n := s.count("SELECT count() FROM models WHERE NOT paper AND held_out < 0 AND mapContains(weights, 'lore') AND notEmpty(offsets)"); n != 2 {
		t.Errorf("the view has %d models, want 2: the repeated job replaces itself", n)
	}

	s.send(s.alike("q", 200, sociable)...)
	if better := s.train(irl.Settings{}).Models[0]; !better.Promoted || s.count("SELECT traces FROM models WHERE current AND `group` = 'all'") != 260 {
		t.Errorf("after players changed their ways: promoted %v after %+v", better.Promoted, better.Contest)
	}
}

func TestStoryEditedBetweenTwoNights(t *testing.T) {
	s := newStudio(t, "{schedule: '0 3 * * *'}")
	s.send(s.scripted("old", 30)...)
	s.learner()
	s.runs()
	s.clock.Add(int64(24 * time.Hour))
	first := s.runs()[0]

	s.edit("climb: lamp, call-out: tower", "climb: lamp")
	s.send(slices.Concat(s.scripted("new", 12), s.alike("unversioned", 2, daring))...)
	s.clock.Add(int64(24 * time.Hour))
	second := s.runs()[1]
	if second.Traces != 44 || second.LeftOut != 0 || second.StoryVersion == first.StoryVersion {
		t.Errorf("the second night, on the old traces too: %+v", second)
	}
	answer := apptest.Get[trainer.Answer](s.Running, "/v1/models/lighthouse")
	for _, m := range answer.Models {
		if m.StoryVersion != s.story.Version || m.Contest != nil {
			t.Errorf("%s is of version %s, and was compared across versions: %+v", m.Group, m.StoryVersion, m.Contest)
		}
	}
}

func TestModelsRouteGivesAPlayersStyle(t *testing.T) {
	s := newStudio(t, "{}", app.Training)
	if status, body := s.Do(http.MethodGet, "/v1/models/lighthouse", nil); status != http.StatusNotFound {
		t.Errorf("before training: %d %s", status, body)
	}
	s.send(slices.Concat(s.alike("d", 25, restless), s.alike("s", 15, homely))...)
	stored := s.train(irl.Settings{GroupBy: []irl.GroupBy{irl.ByStyle}})

	const odd = "o'Brien\\\t<script>"
	s.send(s.alike(odd, 1, "ask-around buy-a-round")...)
	for player, want := range map[string]string{"d1": `"style-1"`, odd + "1": `"style-2"`, "stranger": "null"} {
		answer := apptest.Get[trainer.Answer](s.Running, "/v1/models/lighthouse?player="+url.QueryEscape(player))
		if got := string(must(json.Marshal(answer.Style))); got != want || (want == "null") != (len(answer.Warnings) > 0) {
			t.Errorf("%q has style %s with warnings %v, want %s", player, got, answer.Warnings, want)
		}
		if string(must(json.Marshal(answer.Models))) != string(must(json.Marshal(stored.Models))) {
			t.Error("the models served differ from those trained")
		}
	}
	if _, body := s.Do(http.MethodGet, "/metrics", nil); !strings.Contains(string(body), `questlog_model_age_seconds{story="lighthouse"}`) {
		t.Error("the age of the model is not among the metrics")
	}
}

func TestTracesArriveFromClickHouseAsTheyWereSent(t *testing.T) {
	s := newStudio(t, "{}")
	drafts := s.alike("p", 6, "run fly climb")
	for i := range drafts {
		if *drafts[i].Step == 0 {
			drafts[i].At = "causeway"
		}
	}
	twice := drafts[0]
	twice.ID = "again"
	slices.Reverse(drafts)
	s.send(slices.Concat(drafts, drafts, []events.Draft{twice}, s.alike("broken", 1, "fly"))...)
	o := s.train(irl.Settings{})
	want := trace.Faults{Impossible: 7, Repeated: 1, OutOfOrder: 12}
	if in := o.Intake; in.Faults != want || in.Steps != 12 || in.LeftOut[0].Player != "broken1" || o.Models[0].Playthrough.Start != "causeway" {
		t.Errorf("intake is %+v, want faults %+v", in, want)
	}
	if n := s.count("SELECT count() FROM training_log WHERE position(toString(tuple(*)), 'broken1') > 0"); n > 0 {
		t.Error("a player's id was stored with the models")
	}
}

func TestPlayerWhoSignsInDuringAPlaythroughHasNotQuitIt(t *testing.T) {
	s := newStudio(t, "{}")
	midway := s.alike("guest-a", 1, daring)
	midway[2].Player = "ann"
	twice := slices.Concat(s.alike("guest-b", 1, daring), s.alike("bo", 1, sociable))
	alias := func(account, guest string) events.Draft {
		return events.Draft{ID: "alias", Type: events.Alias, Time: time.Now(), Player: account, Previous: guest}
	}
	s.send(slices.Concat(midway, twice, s.alike("guest-c", 1, daring), []events.Draft{alias("ann", "guest-a1"), alias("bo1", "guest-b1"), alias("dev-1", "guest-c1")})...)
	if err := s.Log.Settle(t.Context(), pipeline.FactsGroup); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, trace := range must((&trainer.Trainer{Store: s.Store, IsStaff: s.config.IsStaff}).Logged(t.Context(), s.story)).Replay(s.story) {
		got = append(got, trace.Player+" "+s.story.Ending(trace.Last()))
	}
	if want := "[ann rescue bo1 bonfire bo1 rescue]"; fmt.Sprint(got) != want {
		t.Errorf("the traces are %v, want %s", got, want)
	}
}
