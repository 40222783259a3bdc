package app_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/privacy"
	"github.com/questlog/questlog/pipeline"
)

func startWithPrivacy(t *testing.T) *apptest.Running {
	t.Helper()
	return apptest.StartOn(t, embeddedtest.Start(t), apptest.Config(t, "quests: quests.csv"), append(slices.Clip(core), app.Privacy)...)
}

func erase(t *testing.T, r *apptest.Running, player string) (erased privacy.Erased) {
	t.Helper()
	status, answer := r.Do("DELETE", "/v1/players/"+player, nil)
	if err := json.Unmarshal(answer, &erased); err != nil || status != http.StatusOK {
		t.Errorf("%d %s", status, answer)
	}
	return erased
}

// refusedBodies are the ways in which a game gets it wrong, each with a word that only this player sent.
func refusedBodies(player string) []string {
	event := func(secret string) string {
		return fmt.Sprintf(`{"id":"r","type":"x","time":1,"note":"%s-%s","player":%q}`, secret, player, player)
	}
	twice, _ := json.Marshal(event("encoded"))
	padding := `{"note":"oversized-` + player + `","pad":"` + strings.Repeat("x", 70_000)
	return []string{
		strings.Replace(event("unmapped"), `"player"`, `"user_id"`, 1),
		string(twice),
		strings.TrimSuffix(event("broken"), `"}`),
		padding + `","player":"` + player + `"}`,
		"2027-01-01," + player + ",row-" + player,
	}
}

func TestAPersonsRejectsAreExportedAndErasedAndNoOneElses(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := startWithPrivacy(t)
	for _, player := range []string{"ann", "ann-2"} {
		send(t, r, shown(player, "board-"+player, 0, "kill-a"))
		for _, body := range refusedBodies(player) {
			r.Do("POST", "/v1/events", []byte(body))
		}
	}
	r.Do("POST", "/v1/events", []byte(`[{"player":"bo","note":"bos-own"} {"player":"ann","note":"batch-ann"}`))
	r.Do("POST", "/v1/events", []byte(`{"player":"bo","friend":"ann"}`))

	status, export := r.Do("GET", "/v1/players/ann/export", nil)
	lines := slices.Collect(strings.Lines(string(export)))
	if status != http.StatusOK || len(lines) != 7 || slices.ContainsFunc(lines, func(line string) bool { return !json.Valid([]byte(line)) }) {
		t.Fatalf("%d, %d lines: %.2000s", status, len(lines), export)
	}
	for _, word := range []string{"board", "unmapped", "encoded", "broken", "oversized", "row", "batch"} {
		if !strings.Contains(string(export), word+"-ann") {
			t.Errorf("the export lacks %s-ann", word)
		}
	}
	if strings.Contains(string(export), "ann-2") || strings.Contains(string(export), "bos-own") {
		t.Errorf("the export has another player's data: %.2000s", export)
	}

	if got := erase(t, r, "ann"); got.Events != 1 || got.Rejects != 6 {
		t.Errorf("%+v", got)
	}
	check := func(r *apptest.Running) {
		t.Helper()
		wantCount(t, r, "rejects WHERE raw LIKE '%-ann-2%'", 5)
		wantCount(t, r, "rejects WHERE raw NOT LIKE '%bos-own%'", 6)
		wantCount(t, r, "events", 1)
	}
	check(r)
	wantCount(t, r, `rejects WHERE player = 'bo' AND raw = '{"player":"bo","note":"bos-own"}'`, 1)
	for _, path := range []string{"/v1/players/ann", "/v1/players/ann/export"} {
		if status, _ := r.Do("GET", path, nil); status != http.StatusNotFound {
			t.Errorf("%s: %d", path, status)
		}
	}

	// Neither sending them again nor a replay into a new database brings them back.
	for _, body := range refusedBodies("ann") {
		r.Do("POST", "/v1/events", []byte(body))
	}
	r.Settle()
	check(r)
	_ = r.Stop()
	for partition := range r.Stack.Log.Homes() {
		if err := r.Stack.Log.Events.Mark(t.Context(), pipeline.IngestGroup, partition, 0); err != nil {
			t.Fatal(err)
		}
	}
	r = apptest.StartOn(t, embeddedtest.Connect(t, r.Stack.Kafka, embeddedtest.ClickHouse(t)), r.Config.Current(), core...)
	r.Settle()
	check(r)
}

func TestErasedEventsStayGoneWhateverTheirDateAndAReturnIsStored(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := startWithPrivacy(t)
	dated := func(id string, ago time.Duration) events.Draft {
		return events.Draft{ID: id, Type: "x", Player: "ann", Time: time.Now().Add(-ago)}
	}
	const day = 24 * time.Hour
	old := []events.Draft{dated("year", 365*day), dated("minute", time.Minute), dated("ahead", -400*day)}
	send(t, r, old...)
	erase(t, r, "ann")
	queued := dated("queued", time.Hour)
	queued.SentAt = time.Now()
	slowYear := dated("slow-year", 365*day)
	slowYear.SentAt = slowYear.Time
	back := []events.Draft{dated("slow-hour", time.Hour), dated("fast", -time.Hour), slowYear, dated("unset", time.Hour)}
	back[3].SentAt = time.Unix(0, 0)
	send(t, r, slices.Concat(old, back, []events.Draft{queued, dated("never-seen", 30*day)})...)
	r.Settle()
	if got := embeddedtest.Value[[]string](t, r.Stack.Store, "SELECT arraySort(groupArray(id)) FROM events"); fmt.Sprint(got) != "[fast slow-hour slow-year unset]" {
		t.Errorf("stored %v", got)
	}

	erase(t, r, "ann")
	send(t, r, slices.Concat(old, back[:2])...)
	r.Settle()
	wantCount(t, r, "events", 0)
}

func TestThousandsAreErasedAtOnceAndDeletesShareARewrite(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := startWithPrivacy(t)
	var players []string
	var drafts []events.Draft
	for i := range 5021 {
		players = append(players, fmt.Sprintf("%036d", i))
		drafts = append(drafts, events.Draft{ID: "e", Type: "x", Player: players[i], Time: time.Now()})
	}
	send(t, r, drafts...)
	var all []privacy.Request
	for _, player := range players[:5000] {
		all = append(all, privacy.Request{Player: player})
	}
	erased, err := r.People().Forget(t.Context(), all...)
	if err != nil || erased[0].Events != 1 || erased[4999].Events != 1 {
		t.Fatal(err, len(erased))
	}
	wantCount(t, r, "events", 21)

	var requests sync.WaitGroup
	for _, player := range players[5000:5020] {
		requests.Go(func() {
			if got := erase(t, r, player); got.Events != 1 {
				t.Errorf("%+v", got)
			}
		})
	}
	requests.Wait()
	wantCount(t, r, "events", 1)
	if rounds := r.Log.Notices().Finished - 1; rounds > 10 {
		t.Errorf("20 requests took %d erasures", rounds)
	}
}

func TestExportAndErasureFollowAPersonFromAnyOfTheirIDs(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := startWithPrivacy(t)
	ids := []string{"ann", "guest-1", "guest-2"}
	for _, id := range append(ids, "bo") {
		send(t, r, shown(id, "board-"+id, 0, "kill-a"), events.Draft{ID: "a", Type: events.Assignment, Time: at(0), Player: id, Experiment: "x", Variant: "v"})
	}
	for _, guest := range ids[1:] {
		send(t, r, events.Draft{ID: guest, Type: events.Alias, Time: at(5), Player: "ann", Previous: guest})
	}
	r.Do("POST", "/v1/events", []byte(`{"user":"guest-2"}`))

	_, export := r.Do("GET", "/v1/players/guest-1/export", nil)
	if text := string(export); strings.Count(text, "\n") != 9 || !strings.Contains(text, "board-guest-2") || strings.Contains(text, "board-bo") {
		t.Errorf("exported %s", export)
	}
	if got := erase(t, r, "guest-1"); !slices.Equal(got.IDs, ids) || got.Events != 8 || got.Rejects != 1 {
		t.Errorf("%+v", got)
	}
	for _, id := range ids {
		if status, _ := r.Do("GET", "/v1/players/"+id, nil); status != http.StatusNotFound {
			t.Errorf("the learner answers %d for %s", status, id)
		}
	}
	// Every table, so that one added later is not missed.
	tables := embeddedtest.Value[[]string](t, r.Stack.Store, "SELECT groupArray(name) FROM system.tables WHERE database = currentDatabase() AND engine LIKE '%MergeTree'")
	others := 0
	for _, table := range tables {
		wantCount(t, r, table+` WHERE match(toString(tuple(*)), 'guest-|\\bann\\b')`, 0)
		others += count(t, r, table+` WHERE match(toString(tuple(*)), '\\bbo\\b')`)
	}
	if others < 4 {
		t.Errorf("the other player has %d rows in %v", others, tables)
	}
}

func TestARejectIsErasedWithOnePersonWhileAnotherThatItMentionsIsInDoubt(t *testing.T) {
	t.Parallel()
	r := startWithPrivacy(t)
	r.Do("POST", "/v1/events", []byte(`alice-0001 traded with bob-00002`))
	r.Do("POST", "/v1/events", []byte(`{"friend":"alice-0001"}`))
	r.Settle()
	erased, err := r.People().Forget(t.Context(), privacy.Request{Player: "alice-0001"}, privacy.Request{Player: "bob-00002"})
	if err != nil || erased[0].Unsettled == nil || erased[1].Unsettled != nil || erased[1].Rejects != 1 {
		t.Fatalf("%+v, %v", erased, err)
	}
	wantCount(t, r, "rejects WHERE raw LIKE '%bob%'", 0)
}
