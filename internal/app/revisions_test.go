package app_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/revisions"
	"github.com/questlog/questlog/person"
)

const shop = "quests: quests.csv\nstaff: [tester]\nexperiments: [{id: shop, traffic: %s, owner: %s, variants: [{name: a, params: {n: 1}}, {name: b, params: {n: 2}}]}]"

const shopJSON = `{"traffic":%q,"owner":"ann","variants":[{"name":"a","params":{"n":1}},{"name":"b","params":{"n":2}}]}`

func edit(t *testing.T, r *apptest.Running, method, path, body string, headers ...string) (saved revisions.Saved) {
	t.Helper()
	status, answer := r.Do(method, "/v1/config/"+path, []byte(body), headers...)
	if err := json.Unmarshal(answer, &saved); err != nil || status != http.StatusOK {
		t.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
	return saved
}

func awaitRevision(t *testing.T, r *apptest.Running, number int) *config.Config {
	t.Helper()
	embeddedtest.WaitFor(t, fmt.Sprint("revision ", number), func() bool { return r.Config.Current().Revision.Number == number })
	return r.Config.Current()
}

func TestAnEditReachesServicesThatHaveNoFileAndCanBeRolledBack(t *testing.T) {
	t.Parallel()
	r := start(t, fmt.Sprintf(shop, "0%", "ann"))
	none, _ := config.Parse(nil, "")
	site := apptest.StartOn(t, r.Stack, none, app.Editing)
	send(t, r, events.Draft{ID: "s", Type: events.SessionStart, Time: time.Now(), Player: "p1", Context: person.Context{"country": person.TextValue("de")}}, shown("p2", "b", 0, "kill-a"))
	r.Settle()

	const flag = `{"value":false,"rules":[{"when":"context.country == 'de'","value":true},{"when":"context.contry == 'fr'","value":true}]}`
	if got := fmt.Sprint(edit(t, site, "PUT", "flags/double_xp?dry_run=true", flag).Effects); !strings.Contains(got, "matches 1 of 2 recent players") || !strings.Contains(got, `had the field "contry"`) {
		t.Errorf("the dry run says %s", got)
	}
	edit(t, site, "PUT", "flags/double_xp?reason=Weekend", flag, "If-Match", `"1"`)
	edit(t, site, "PUT", "experiments/shop", fmt.Sprintf(shopJSON, "100%"))
	edit(t, site, "PUT", "quests/kill-01", `{"type":"kill","title":"Retired","enabled":false}`)
	if saved := edit(t, site, "PUT", "flags/double_xp", flag); saved.Revision != 4 || len(saved.Changes) > 0 {
		t.Errorf("the same again: %+v", saved)
	}
	awaitRevision(t, r, 4)
	const request = `{"player":"p1","context":{"country":"de"}}`
	if got := apptest.Post[api.Assignments](r, "/v1/assignments", request); string(got.Flags["double_xp"]) != "true" || !got.Assignments["shop"].Enrolled {
		t.Errorf("%+v", got)
	}
	if _, got := r.Do("POST", "/ofrep/v1/evaluate/flags/double_xp", []byte(`{"context":{"targetingKey":"p1","country":"de"}}`)); !strings.Contains(string(got), `"value":true,"reason":"TARGETING_MATCH"`) {
		t.Errorf("%s", got)
	}
	if status, _ := r.Do("POST", "/v1/proposals", []byte(`{"player":"p1","eligible":["kill-01"]}`)); status != http.StatusUnprocessableEntity {
		t.Errorf("a board of the retired quest: %d", status)
	}

	for _, c := range []struct {
		method, path, body, ifMatch string
		want                        int
	}{
		{"PUT", "experiments/shop", fmt.Sprintf(shopJSON, "5%"), `"3"`, http.StatusPreconditionFailed},
		{"POST", "rollback", `{"revision":1}`, "nonsense", http.StatusPreconditionFailed},
		{"PUT", "experiments/shop", fmt.Sprintf(shopJSON, "500%"), "", http.StatusBadRequest},
		{"PUT", "experiments/shop", `{"id":"other"}`, "", http.StatusBadRequest},
		{"PUT", "flags/deep", `{"value":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}", "", http.StatusBadRequest},
		{"POST", "rollback", `{"revision":9}`, "", http.StatusBadRequest},
		{"DELETE", "flags/none", "", "", http.StatusNotFound},
		{"PUT", "stories/x", "{}", "", http.StatusNotFound},
	} {
		if status, answer := site.Do(c.method, "/v1/config/"+c.path, []byte(c.body), "If-Match", c.ifMatch); status != c.want {
			t.Errorf("%s %s: %d %s", c.method, c.path, status, answer)
		}
	}

	edit(t, site, "POST", "rollback", `{"revision":1}`)
	if changes := awaitRevision(t, r, 5).Document.ChangesTo(r.Revisions.History().At(1)); len(changes) > 0 {
		t.Errorf("after the rollback %s differ", changes)
	}
	history := apptest.Get[revisions.Page](site, "/v1/config/history").Revisions
	if len(history) != 5 || history[3].Author != "local" || history[3].Reason != "Weekend" || history[4].Author != "file test.yaml" || len(history[0].Changes) != 3 {
		t.Errorf("%+v", history[:4])
	}
	r.Settle()
	wantCount(t, r, "configs", 5)
}

func TestOfEditsAtOnceEachIsSavedOrTold(t *testing.T) {
	t.Parallel()
	first := apptest.StartOn(t, embeddedtest.Start(t), apptest.Config(t, "{}"), app.Declare, app.Editing)
	sites := []*apptest.Running{first, apptest.StartOn(t, first.Stack, apptest.Config(t, ""), app.Editing)}
	var (
		all    sync.WaitGroup
		mu     sync.Mutex
		winner []string
	)
	for i := range 10 {
		all.Go(func() {
			body := fmt.Sprintf(`{"value":%d}`, i)
			status, _ := sites[i%2].Do("PUT", "/v1/config/flags/same", []byte(body), "If-Match", `"1"`)
			mu.Lock()
			defer mu.Unlock()
			if status != http.StatusPreconditionFailed {
				winner = append(winner, body)
			}
		})
	}
	all.Wait()
	for i := range 10 {
		all.Go(func() { edit(t, sites[i%2], "PUT", fmt.Sprint("flags/own", i), `{"value":true}`) })
	}
	all.Wait()
	if got := awaitRevision(t, first, 12).Document; len(winner) != 1 || string(got.Get("flags/same")) != winner[0] || got.Len() != 11 {
		t.Errorf("%v were saved, and the config is\n%s", winner, got.YAML())
	}
}

func TestOldFilesUndoNothingAndAChangedOneOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	stack, older, newer := embeddedtest.Start(t), apptest.Config(t, fmt.Sprintf(shop, "1%", "ann")), apptest.Config(t, fmt.Sprintf(shop, "5%", "ann"))
	run := func(c *config.Config) *apptest.Running { return apptest.StartOn(t, stack, c, app.Declare, app.Editing) }
	_ = run(older).Stop()
	r := run(newer)
	edit(t, r, "PUT", "experiments/shop", fmt.Sprintf(shopJSON, "50%"))
	for _, c := range []*config.Config{older, newer, apptest.Config(t, fmt.Sprintf(shop, "1%", "ann"))} { // the last is on a new machine
		if got := run(c).Config.Current(); got.Revision.Number != 3 || got.Serving.Find("shop").Traffic != 0.5 {
			t.Fatalf("after a start with an old file, revision %d is\n%s", got.Revision.Number, got.Document.YAML())
		}
	}

	// Half a file is valid, and would end the experiment.
	file, err := os.Create(newer.Path)
	if err != nil {
		t.Fatal(err)
	}
	head, rest, _ := strings.Cut(fmt.Sprintf(shop, "5%", "bo"), "experiments")
	_, _ = file.WriteString(head)
	time.Sleep(1500 * time.Millisecond) // several polls
	_, _ = file.WriteString("experiments" + rest)
	if err := file.Close(); err != nil {
		t.Fatal(err)
	}
	embeddedtest.WaitFor(t, "the new owner", func() bool {
		return strings.Contains(string(r.Config.Current().Document.Get("experiments/shop")), "bo")
	})
	if got := r.Config.Current(); got.Revision.Number != 4 || got.Serving.Find("shop").Traffic != 0.5 {
		t.Errorf("revision %d is\n%s", got.Revision.Number, got.Document.YAML())
	}

	// Going back to what the file held before is a change like any other, and emptying it is not.
	for _, step := range []struct {
		text     string
		revision int
		refused  bool
	}{{fmt.Sprintf(shop, "5%", "ann"), 5, false}, {"# nothing\n", 5, true}, {"{}", 6, false}} {
		rewrite(t, newer.Path, step.text)
		err := r.Revisions.Reload(t.Context())
		if got := r.Config.Current().Revision.Number; got != step.revision || (err != nil) != step.refused || (r.Revisions.Refused() != nil) != step.refused {
			t.Errorf("after %q, revision %d is in force (%v)", step.text, got, err)
		}
	}
}

func TestRevisionsAndKeysComeBackFromClickHouseWhenKafkaIsLost(t *testing.T) {
	t.Parallel()
	cfg := apptest.Config(t, fmt.Sprintf(shop, "5%", "ann"))
	r := apptest.StartOn(t, embeddedtest.Start(t), cfg, app.Ingest, app.Declare, app.Learner, app.Editing)
	edit(t, r, "PUT", "experiments/shop", fmt.Sprintf(shopJSON, "50%"))
	if _, err := r.Keys.Add(t.Context(), "phones", httpapi.Game, "test"); err != nil {
		t.Fatal(err)
	}
	r.Settle()
	_ = r.Stop()

	r = apptest.StartOn(t, embeddedtest.Connect(t, embeddedtest.Kafka(t), r.Stack.ClickHouse), cfg, core...)
	if _, err := r.Rebuild(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := r.Config.Current(); got.Revision.Number != 2 || got.Serving.Find("shop").Traffic != 0.5 || len(r.Keys.List()) != 1 || !r.Keys.List()[0].Suspended {
		t.Errorf("the keys are %v, and revision %d is\n%s", r.Keys.List(), got.Revision.Number, got.Document.YAML())
	}
}

func TestARebuildWithNoConfigKnowsTheStaff(t *testing.T) {
	t.Parallel()
	r := start(t, fmt.Sprintf(shop, "5%", "ann"))
	for i := range 30 {
		send(t, r, shown("tester", fmt.Sprint(i), 10*i, "kill-01"), did("tester", events.QuestAccept, 10*i+1, "kill-01", ""), did("tester", events.QuestSubmit, 10*i+2, "kill-01", ""))
	}
	r.Settle()
	_, before := r.Do("GET", "/v1/quests", nil)
	none, _ := config.Parse(nil, "")
	if _, err := apptest.StartOn(t, r.Stack, none).Rebuild(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := r.Log.SettleNotices(t.Context()); err != nil {
		t.Fatal(err)
	}
	if after := apptest.Get[json.RawMessage](r, "/v1/quests"); string(after) != strings.TrimSpace(string(before)) {
		t.Errorf("the model has learned from the staff: %.300s", after)
	}
}
