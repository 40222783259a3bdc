package app_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline"
)

const tutorial = `
experiments:
  - id: tutorial
    when: context.platform == "phone" && context.level < 5
    variants:
      - {name: long, params: {steps: 9, hint: "<b>", skip: false, gain: 1.5}, weight: %d}
      - {name: short, params: {steps: 3, hint: 2027-01-08, skip: true, gain: 2.5}, weight: %d}
`

func assigned(r *apptest.Running, player string) map[string]api.Assignment {
	return apptest.Post[api.Assignments](r, "/v1/assignments", fmt.Sprintf(`{"player":%q,"context":{"platform":"phone","level":2}}`, player)).Assignments
}

func logLength(t *testing.T, r *apptest.Running) (records int64) {
	t.Helper()
	bounds, err := r.Log.Events.Bounds(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, b := range bounds {
		records += b.End
	}
	return records
}

func TestOnlyANewEnrolmentIsLoggedAndItSticks(t *testing.T) {
	t.Parallel()
	many := func(long, short int) string {
		text := fmt.Sprintf(tutorial, long, short)
		for i := range 49 {
			text += fmt.Sprintf("  - {id: x%d, enrol: request, variants: [{name: a, weight: %d}, {name: b, weight: %d}]}\n", i, long, short)
		}
		return text
	}
	r := start(t, many(0, 1))
	if got := apptest.Post[json.RawMessage](r, "/v1/assignments", `{"player":"p","experiments":["tutorial"]}`); !bytes.Contains(got, []byte(`"enrolled":false,"reason":"when"`)) {
		t.Errorf("with no context: %s", got)
	}
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { assigned(r, "p") })
	}
	callers.Wait()
	for i := range 20 {
		send(t, r, events.Draft{ID: fmt.Sprint(i), Type: events.Assignment, Time: time.Now(), Player: "p", Experiment: fmt.Sprint("own", i), Variant: "v"})
	}
	reload(t, r, r.Config.Current().Path, many(1, 0))
	embeddedtest.WaitFor(t, "the config to be logged", func() bool { return count(t, r, "configs") == 2 })
	r.Settle()

	before, got := logLength(t, r), assigned(r, "p")
	text, _ := json.Marshal(got["tutorial"])
	if len(got) != 50 || got["x0"].Variant != "b" || string(text) != `{"variant":"short","params":{"gain":2.5,"hint":"2027-01-08","skip":true,"steps":3},"enrolled":true,"reason":"split"}` {
		t.Errorf("%d assignments: %s", len(got), text)
	}
	if after := logLength(t, r); after != before {
		t.Errorf("answering a known player logged %d records", after-before)
	}
	wantCount(t, r, "events WHERE type = 'assignment' AND JSONExtractString(extra, 'context', 'platform') = 'phone'", 50)
}

func TestBadAssignmentRequestsAreRefusedClearly(t *testing.T) {
	t.Parallel()
	r := start(t, fmt.Sprintf(tutorial, 1, 1))
	for request, want := range map[string]string{
		`{"player":"p","experiments":["tutorail"]}`:                         "the config has tutorial",
		`{"player":"undefined"}`:                                            "give each guest an id",
		`{"player":"p","contxt":{}}`:                                        "contxt",
		`{"player":"p","context":{"bag":[1]}}`:                              "context.bag",
		`{"player":"p","context":{"a":"` + strings.Repeat("x", 300) + `"}}`: "the limit is 256",
	} {
		if status, answer := r.Do("POST", "/v1/assignments", []byte(request)); status/100 != 4 || !bytes.Contains(answer, []byte(want)) {
			t.Errorf("%.60s: %d %s", request, status, answer)
		}
	}
}

func alias(guest, account string) events.Draft {
	return events.Draft{ID: "login-" + guest, Type: events.Alias, Time: time.Now(), Player: account, Previous: guest}
}

// twoLearners runs a second learner beside a process, and waits until each has its half.
func twoLearners(t *testing.T, r *apptest.Running, access httpapi.Access) *apptest.Running {
	second := apptest.StartWith(t, r.Stack, r.Config.Current(), access, app.Learner)
	embeddedtest.WaitFor(t, "the partitions to move", func() bool {
		positions, _ := r.Log.Events.Positions(t.Context(), pipeline.LearnerGroup)
		return strings.Count(fmt.Sprint(positions), second.URL+"}") == 2 && strings.Count(fmt.Sprint(positions), r.URL+"}") == 2
	})
	return second
}

func TestAPersonsFirstAssignmentStandsUnderEveryID(t *testing.T) {
	t.Parallel()
	const people = 12
	r := start(t, fmt.Sprintf(tutorial, 0, 1))
	for i := range people {
		assigned(r, fmt.Sprint([]string{"guest", "account"}[i%2], i))
	}
	reload(t, r, r.Config.Current().Path, fmt.Sprintf(tutorial, 1, 0))
	second := twoLearners(t, r, httpapi.Access{RateLimit: 1e6})
	for i := range people {
		guest, account := fmt.Sprint("guest", i), fmt.Sprint("account", i)
		if i%3 == 0 { // both ids have met the experiment, under different variants
			assigned(r, guest)
			assigned(r, account)
		}
		if i%4 == 0 { // as a game server's own producer would
			produce(t, r.Log, 0, encode(alias(guest, account)))
		} else {
			send(t, r, alias(guest, account))
		}
	}
	check := func(r *apptest.Running) {
		t.Helper()
		r.Settle()
		for i := range people {
			for _, id := range []string{fmt.Sprint("guest", i), fmt.Sprint("account", i)} {
				if got := assigned(r, id)["tutorial"]; got.Variant != "short" || fmt.Sprint(player(r, id).IDs) != fmt.Sprintf("[account%d guest%[1]d]", i) {
					t.Fatalf("%s is served %+v as %v", id, got, player(r, id).IDs)
				}
			}
		}
	}
	check(second)
	wantCount(t, r, "events WHERE type = 'assignment'", people+people/3)
	wantCount(t, r, "events WHERE type = 'alias'", people)
	rebuild(t, r)
	check(r)
}

func TestTheFirstOfTwoAssignmentsInOneSecondStands(t *testing.T) {
	t.Parallel()
	r := start(t, fmt.Sprintf(tutorial, 1, 1))
	time.Sleep(time.Second) // so that assignments are dated from the start of their second
	for i := range 10 {
		guest, account := fmt.Sprint("guest", i), fmt.Sprint("account", i)
		first := assigned(r, guest)["tutorial"].Variant
		time.Sleep(2 * time.Millisecond)
		assigned(r, account)
		send(t, r, alias(guest, account))
		if a, g := assigned(r, account)["tutorial"].Variant, assigned(r, guest)["tutorial"].Variant; a != first || g != first {
			t.Errorf("%s had %s, and after logging in the account has %s and the guest %s", guest, first, a, g)
		}
	}
}

func TestAGameKeyCannotJoinAccountsOrTakeAGuest(t *testing.T) {
	t.Parallel()
	access := httpapi.Access{GameKeys: []string{gameKey}, AdminKeys: []string{adminKey}, RateLimit: 1e6}
	r := apptest.StartWith(t, embeddedtest.Start(t), apptest.Config(t, ""), access, core...)
	post := func(body []byte) string {
		time.Sleep(2 * time.Millisecond) // aliases within one millisecond have no order of receipt
		_, answer := r.Do("POST", "/v1/events", body, "Authorization", "Bearer "+gameKey)
		return string(answer)
	}
	post(encode(alias("guest", "ann")))
	for _, previous := range []string{"guest", "ann"} {
		backdated := alias(previous, "mallory")
		backdated.Time = epoch
		post(encode(backdated))
		if answer := post(events.Stamp(encode(backdated), epoch)); !strings.Contains(answer, "needs an admin key") {
			t.Errorf("with a forged time of receipt: %s", answer)
		}
	}
	r.Settle()
	for id, want := range map[string]string{"mallory": `"ids":["mallory"]`, "guest": `"ids":["ann","guest"]`} {
		if _, answer := r.Do("GET", "/v1/players/"+id, nil, "Authorization", "Bearer "+adminKey); !strings.Contains(string(answer), want) {
			t.Errorf("%s", answer)
		}
	}
	for _, path := range []string{"/peer/player?id=ann", "/peer/census/0"} {
		if status, _ := r.Do("GET", path, nil, "Authorization", "Bearer "+gameKey); status != http.StatusForbidden {
			t.Errorf("%s answers a game with %d", path, status)
		}
	}
}
