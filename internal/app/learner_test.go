package app_test

import (
	"bytes"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/privacy"
	"github.com/questlog/questlog/pipeline"
)

func TestLateOrEarlyAcceptIsCreditedOnceToItsBoard(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	for id, order := range map[string][]int{"late": {0, 1, 2}, "early": {2, 0, 1}, "twice": {2, 0, 2, 1, 2}} {
		story := []events.Draft{shown(id, "A", 0, "kill-a", "craft-b"), shown(id, "B", 10, "kill-a", "build-c"), did(id, events.QuestAccept, 20, "kill-a", "A")}
		for _, i := range order {
			send(t, r, story[i])
		}
		got := player(r, id)
		if kill := belief(got, "kill"); got.Boards != 2 || got.Accepted != 1 || kill.Shown != 2 || kill.Accepted != 1 || fmt.Sprint(got.Active) != "[kill-a]" {
			t.Errorf("%s: %+v", id, got)
		}
	}
	r.Settle()
	wantCount(t, r, "quest_offers WHERE fate != 'ignored'", 3)
	wantCount(t, r, "quest_offers WHERE fate = 'active' AND proposal = 'A'", 3)
}

func TestSendingEverythingAgainChangesNothing(t *testing.T) {
	t.Parallel()
	r, all := start(t, ""), history(2, 3, 300)
	send(t, r, all...)
	r.Settle()
	want, stored := states(r, 3), count(t, r, "events")
	send(t, r, all...)
	r.Settle()
	wantStates(t, r, want)
	wantCount(t, r, "events", stored)
}

func TestPlayerGoesOnLearningAfterAClockYearsAhead(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	send(t, r, shown("p1", "future", 40*365*86400, "build-x"))
	for i := range 300 {
		proposal := fmt.Sprint(i)
		send(t, r, shown("p1", proposal, 10*i, "kill-a", "craft-b"), did("p1", events.QuestAccept, 10*i+1, "kill-a", proposal), did("p1", events.QuestSubmit, 10*i+2, "kill-a", ""))
	}
	if got := player(r, "p1"); got.Boards != 301 || got.Accepted != 300 || belief(got, "kill").Mean < 0.8 {
		t.Errorf("%+v", got)
	}
}

func TestFirstCMABBoardsSpreadOverAllArms(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := start(t, "quests: quests.csv\ndirector: cmab")
	arms := map[string]int{}
	for i := range 1000 {
		var types []string
		for _, quest := range board(r, fmt.Sprintf(`{"player":%d}`, i)).Quests {
			types = append(types, quest.Type)
		}
		slices.Sort(types)
		arms[strings.Join(types, " ")]++
	}
	if len(arms) != 20 {
		t.Errorf("%d arms: %v", len(arms), arms)
	}
}

func rewrite(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// reload changes a file and waits for the process to take it up.
func reload(t *testing.T, r *apptest.Running, path, content string) {
	t.Helper()
	before := r.Config.Current()
	rewrite(t, path, content)
	embeddedtest.WaitFor(t, "the reload", func() bool { return r.Config.Current() != before })
}

func TestRetiredTypeIsNeverShownAndNewTypeIsExplored(t *testing.T) {
	t.Parallel()
	r := start(t, "quests: quests.csv")
	for i := range 10 {
		proposal := fmt.Sprint(i)
		send(t, r, shown("p1", proposal, 10*i, "kill-a", "craft-b", "build-c"), did("p1", events.QuestAccept, 10*i+1, "kill-a", proposal), did("p1", events.QuestSubmit, 10*i+2, "kill-a", ""))
	}
	before, catalog := player(r, "p1"), r.Config.Current().Quests.Path

	rewrite(t, catalog, "id,type,title\nk1,kill,K\nk1,kill,Again\n")
	embeddedtest.WaitFor(t, "the refusal", func() bool { return apptest.Get[app.Status](r, "/v1/status").ConfigRefused })
	if got := board(r, `{"player":"p2"}`); len(got.Quests) != 3 || r.Config.Current().Catalog.Len() != 101 {
		t.Errorf("after a bad catalog: %+v", got)
	}

	reload(t, r, catalog, "id,type,title,enabled\nk1,kill,K,\nk2,kill,K,\nc1,craft,C,\nc2,craft,C,\nb1,build,B,false\nf1,fish,F,\nf2,fish,F,\n")
	if after := player(r, "p1"); belief(after, "kill").Count != belief(before, "kill").Count || belief(after, "kill").Mean <= belief(after, "fish").Mean || belief(after, "kill").Accepted != 10 {
		t.Errorf("before %+v\nafter %+v", before, after)
	}
	seen := map[string]int{}
	for range 20 {
		for _, quest := range board(r, `{"player":"p1"}`).Quests {
			seen[quest.Type]++
		}
	}
	if seen["build"] > 0 || seen["fish"] == 0 || apptest.Get[app.Status](r, "/v1/status").ConfigRefused {
		t.Errorf("shown %v", seen)
	}
}

func TestAssignmentOutlivesWeightsAndRestartsAndEndsWithItsExperiment(t *testing.T) {
	t.Parallel()
	const experiment = "quests: quests.csv\nexperiments: [{id: x, %s variants: [{name: a, director: random, weight: %d}, {name: b, director: cmab, weight: %d}]}]"
	r := start(t, fmt.Sprintf(experiment, "", 1, 1))
	variants := func(from, to int) (got []string) {
		for i := from; i < to; i++ {
			b := board(r, fmt.Sprintf(`{"player":"p%d"}`, i))
			got = append(got, b.Variant+":"+b.Director)
		}
		return got
	}
	first := variants(0, 200)
	reload(t, r, r.Config.Current().Path, fmt.Sprintf(experiment, "", 1, 9))
	variants(200, 400)
	_ = r.Stop()
	r = apptest.StartOn(t, r.Stack, r.Config.Current(), app.AllParts...)
	if again := variants(0, 200); !slices.Equal(again, first) || !slices.Contains(first, "a:random") || !slices.Contains(first, "b:cmab") {
		t.Errorf("first %v\nagain %v", first, again)
	}
	r.Settle()
	wantCount(t, r, "events WHERE type = 'assignment'", 400)
	report := apptest.Get[struct {
		Players     map[string]int
		SampleRatio struct{ Mismatch *bool } `json:"sample_ratio"`
	}](r, "/v1/experiments/x")
	if report.Players["b"] < 250 || report.SampleRatio.Mismatch == nil || *report.SampleRatio.Mismatch {
		t.Errorf("%+v", report)
	}

	reload(t, r, r.Config.Current().Path, fmt.Sprintf(experiment, "end: 2020-01-01,", 1, 9))
	if got := variants(0, 1); got[0] != ":adaptive" {
		t.Errorf("after the end: %v", got)
	}
}

func TestRetriedRequestLogsOneBoardAndExpiryFreesTheSlots(t *testing.T) {
	t.Parallel()
	r := start(t, "quests: quests.csv\nexperiments: [{id: x, variants: [{name: a}, {name: b}]}]")
	boards := make([]api.Board, 8)
	var retries sync.WaitGroup
	for i := range boards {
		retries.Go(func() { boards[i] = board(r, `{"player":"p1","id":"b1"}`) })
	}
	retries.Wait()
	for _, b := range boards {
		if !reflect.DeepEqual(b, boards[0]) || b.Proposal != "b1" || b.Quests[0].Title == "" {
			t.Fatalf("%+v, then %+v", boards[0], b)
		}
	}
	r.Settle()
	wantCount(t, r, "events", 2) // the assignment and the board

	act := func(kind events.Type, quest, proposal string) {
		send(t, r, events.Draft{ID: string(kind) + quest, Type: kind, Time: time.Now(), Player: "p1", Quest: quest, Proposal: proposal})
	}
	var held []string
	for len(held) < 5 {
		b := board(r, `{"player":"p1"}`)
		if slices.ContainsFunc(b.Quests, func(q api.Quest) bool { return slices.Contains(held, q.ID) }) {
			t.Fatalf("%v is held, and %+v was shown", held, b)
		}
		held = append(held, b.Quests[0].ID)
		act(events.QuestAccept, b.Quests[0].ID, b.Proposal)
	}
	taught := func() (quests int) {
		for _, b := range player(r, "p1").Beliefs {
			quests += b.Shown
		}
		return quests
	}
	// Events within one millisecond have no order.
	nextMillisecond := func() { time.Sleep(2 * time.Millisecond) }
	before := taught()
	nextMillisecond()
	if board(r, `{"player":"p1"}`); taught() != before {
		t.Error("a board shown to a player with no room was learned from")
	}
	nextMillisecond()
	for _, quest := range held {
		act(events.QuestExpire, quest, "")
	}
	nextMillisecond()
	if board(r, `{"player":"p1"}`); taught() != before+3 || len(player(r, "p1").Active) != 0 {
		t.Errorf("after expiry: %+v", player(r, "p1"))
	}
}

func TestBoardRequestsAreNarrowedOrRefusedClearly(t *testing.T) {
	t.Parallel()
	r := start(t, "quests: quests.csv")
	short := board(r, `{"player":"a/b c","eligible":["kill-01","kill-02","kill-03","nope"],"exclude":["kill-01"],"active":["kill-02"]}`)
	if len(short.Quests) != 1 || short.Quests[0].ID != "kill-03" || short.Propensity != 1 || fmt.Sprint(player(r, "a/b c").Active) != "[kill-02]" {
		t.Errorf("%+v, %+v", short, player(r, "a/b c"))
	}
	for request, want := range map[string]string{
		`{}`:                           `\"player\" is missing`,
		`{"player":"p"} {}`:            "one JSON object",
		`{"player":"p","exlude":[]}`:   "exlude",
		`{"player":"p","exclude":"q"}`: `\"exclude\" cannot be a JSON string`,
		`{"player":"p","eligible":[]}`: "no quest can be shown",
		"{\"player\":\"p\xff\"}":       "UTF-8",
	} {
		if status, answer := r.Do("POST", "/v1/proposals", []byte(request)); status/100 != 4 || !bytes.Contains(answer, []byte(want)) {
			t.Errorf("%s: %d %s", request, status, answer)
		}
	}
	if status, _ := r.Do("GET", "/v1/players/p", nil); status != http.StatusNotFound {
		t.Errorf("a player who was only refused: %d", status)
	}
}

func TestStaffTeachThePopulationNothing(t *testing.T) {
	t.Parallel()
	r := start(t, "quests: quests.csv\nstaff: [dev]")
	send(t, r, shown("new", "A", 0, "other-a"))
	for i := range 50 {
		for _, id := range []string{"dev", fmt.Sprint("staff:", i)} {
			send(t, r, shown(id, fmt.Sprint(i), 10*i, "kill-a", "craft-b"), did(id, events.QuestAccept, 10*i+1, "kill-a", ""), did(id, events.QuestSubmit, 10*i+2, "kill-a", ""))
		}
		send(t, r, shown(fmt.Sprint("p", i), "A", 0, "build-a"), did(fmt.Sprint("p", i), events.QuestAccept, 1, "build-a", ""))
	}
	embeddedtest.WaitFor(t, "the players to be counted", func() bool {
		_, metrics := r.Do("GET", "/metrics", nil)
		return bytes.Contains(metrics, []byte("questlog_players 102\n"))
	})
	embeddedtest.WaitFor(t, "the others to be learned from", func() bool {
		got := player(r, "new")
		return belief(got, "build").Mean > belief(got, "craft").Mean+0.05
	})
	if got := player(r, "new"); math.Abs(belief(got, "kill").Mean-belief(got, "craft").Mean) > 1e-9 {
		t.Errorf("%+v", got)
	}
}

func TestRestartResumesFromASnapshotWithoutTheLogOrTheDatabase(t *testing.T) {
	t.Parallel()
	broker := embeddedtest.StartBroker(t)
	stack, cfg := embeddedtest.Connect(t, broker.Config(), embeddedtest.ClickHouse(t)), apptest.Config(t, "")
	r := apptest.StartOn(t, stack, cfg, core...)
	send(t, r, history(3, 20, 30)[:500]...)
	r.Settle()
	_ = r.Stop() // which writes a snapshot for the next to replace
	r = apptest.StartOn(t, stack, cfg, core...)
	send(t, r, history(3, 20, 30)[500:]...)
	r.Settle()
	want := states(r, 20)
	_ = r.Stop()
	broker.Trim(1)
	if bounds, _ := stack.Log.Events.PartitionBounds(t.Context(), 0); bounds.End-bounds.Start != 1 {
		t.Fatalf("the log still holds %+v", bounds)
	}
	if bounds, _ := stack.Log.Snapshots.PartitionBounds(t.Context(), 0); bounds.Start == 0 {
		t.Errorf("the first snapshot is still there: %+v", bounds)
	}

	alone := *stack
	alone.ClickHouse.DSN = "http://127.0.0.1:1/none"
	r = apptest.StartOn(t, &alone, cfg, app.Learner)
	wantStates(t, r, want)
	_ = r.Stop()

	// Snapshots of another lineage, as after an upgrade, are of no use, and the log is gone: ClickHouse has it.
	if err := stack.Log.PostEpoch(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	wantStates(t, apptest.StartOn(t, stack, cfg, core...), want)
}

func TestRebuildEqualsTheLiveState(t *testing.T) {
	t.Parallel()
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := start(t, "")
			players := 2 + int(seed)*5
			all := history(seed, players, 1000/players)
			send(t, r, all...)
			r.Settle()
			live, stored := states(r, players), count(t, r, "events")
			if done := rebuild(t, r); done.Players != int64(players) || done.Events != int64(stored) {
				t.Fatalf("%+v", done)
			}
			wantStates(t, r, live)
		})
	}
}

func TestRebuildRestoresPlayersOnANewLog(t *testing.T) {
	t.Parallel()
	old := start(t, "")
	send(t, old, history(4, 10, 10)...)
	old.Settle()
	r := apptest.StartOn(t, embeddedtest.Connect(t, embeddedtest.Kafka(t), old.Stack.ClickHouse), old.Config.Current(), core...)
	r.Settle()
	if status, _ := r.Do("GET", "/v1/players/p0", nil); status != http.StatusNotFound {
		t.Fatalf("before the rebuild: %d", status)
	}
	rebuild(t, r)
	wantStates(t, r, states(old, 10))
}

func TestAssignmentCoversItsWholeSecondButNeverPredatesItsConfig(t *testing.T) {
	t.Parallel()
	r := start(t, "quests: quests.csv\nexperiments: [{id: x, variants: [{name: a}, {name: b}]}]")
	board(r, `{"player":"first"}`)
	time.Sleep(time.Second)
	board(r, `{"player":"later"}`)
	r.Settle()
	wantCount(t, r, "assignments WHERE assigned_at >= (SELECT min(logged_at) FROM configs)", 2)
	wantCount(t, r, "assignments WHERE player = 'later' AND assigned_at = toStartOfSecond(assigned_at)", 1)
}

func TestForgottenPlayerStaysGoneThroughReplayAndResend(t *testing.T) {
	t.Parallel()
	const gone = `it's "gone"\.*`
	r := start(t, "quests: quests.csv")
	past := []events.Draft{shown(gone, "A", 0, "kill-a"), did(gone, events.QuestAccept, 1, "kill-a", "A"), shown("p0", "A", 0, "kill-a")}
	send(t, r, past...)
	r.Do("POST", "/v1/events", encode(events.Draft{ID: "bad", Type: events.QuestAccept, Time: at(2), Player: gone}))
	r.Do("POST", "/v1/events", []byte("["+plain("a")+" "+string(encode(past[0]))))
	r.Do("POST", "/v1/events", []byte(`{"player":"p0"}`))
	r.Do("POST", "/v1/events", []byte(`[{"player":77},{"id":1,"type":"x","time":1,"player":77}]`))
	r.Settle()
	_ = r.Stop() // which leaves the player in a snapshot
	r = apptest.StartOn(t, r.Stack, r.Config.Current(), core...)

	erased, err := r.People().Forget(t.Context(), privacy.Request{Player: gone}, privacy.Request{Player: "77"}, privacy.Request{Player: "absent"})
	if err != nil || !reflect.DeepEqual(erased, []privacy.Erased{{IDs: []string{gone}, Events: 2, Rejects: 2}, {IDs: []string{"77"}, Events: 1, Rejects: 1}, {IDs: []string{"absent"}}}) {
		t.Fatalf("%+v, %v", erased, err)
	}
	check := func(r *apptest.Running) {
		t.Helper()
		r.Settle()
		wantCount(t, r, "event_log WHERE player LIKE '%gone%'", 0)
		wantCount(t, r, "reject_log WHERE player LIKE '%gone%'", 0)
		wantCount(t, r, "rejects WHERE player = 'p0'", 1)
		if status, _ := r.Do("GET", "/v1/players/"+url.PathEscape(gone), nil); status != http.StatusNotFound || player(r, "p0").Boards != 1 {
			t.Errorf("the learner answers %d", status)
		}
	}
	check(r)
	wantCount(t, r, "system.mutations WHERE database = currentDatabase() AND command LIKE '%gone%'", 0)
	send(t, r, past...)
	check(r)
	_ = r.Stop()
	live := map[string][]byte{}
	_ = r.Stack.Log.Snapshots.Scan(t.Context(), r.Stack.Log.Home(gone), func(batch *pipeline.Batch) error {
		for _, record := range batch.Records {
			live[string(record.Key)] = bytes.Clone(record.Value)
		}
		return nil
	})
	if len(live) == 0 || strings.Contains(fmt.Sprintf("%s", live), gone) {
		t.Errorf("snapshots: %q", live)
	}

	// A replay of the whole log into a new database, by a learner that cannot use the snapshots.
	for partition := range r.Stack.Log.Homes() {
		if err := r.Stack.Log.Events.Mark(t.Context(), pipeline.IngestGroup, partition, 0); err != nil {
			t.Fatal(err)
		}
	}
	r = apptest.StartOn(t, embeddedtest.Connect(t, r.Stack.Kafka, embeddedtest.ClickHouse(t)), apptest.Config(t, "quests: quests.csv\nboard: {max_active: 4}"), core...)
	check(r)

	board(r, fmt.Sprintf(`{"player":%q}`, gone))
	if back := player(r, gone); back.Boards != 1 || back.Accepted != 0 {
		t.Errorf("a player who returns does not start afresh: %+v", back)
	}
}
