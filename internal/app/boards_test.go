package app_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/privacy"
	"github.com/questlog/questlog/person"
)

const ruledCatalog = `id,type,title,tags.zone,rewards,board,when,requires,once,data.icon
kill-a,kill,A,marsh,iron:2|map,default,,,true,wolf.png
kill-b,kill,B,hills,gold:10,default,,kill-a,,
kill-c,kill,C,hills,gold:10,default,context.level >= 5,,,
build-a,build,D,marsh,gold:10,default,,,,
build-b,build,E,hills,gold:10,daily,,,,
build-c,build,F,hills,gold:10,daily,,,,
craft-a,craft,G,hills,gold:10,daily,,,,
`

func ruledConfig(t *testing.T, yaml string) *config.Config {
	path := filepath.Join(t.TempDir(), "quests.csv")
	if err := os.WriteFile(path, []byte(ruledCatalog), 0o600); err != nil {
		t.Fatal(err)
	}
	return apptest.Config(t, fmt.Sprintf("quests: %q\nboards:\n  daily: {size: 2, max_active: 1, refresh: 24h}\n%s", path, yaml))
}

// startRuled serves ruledCatalog on a clock that the test moves, in seconds from epoch.
func startRuled(t *testing.T, yaml string) (*apptest.Running, *atomic.Int64) {
	clock := new(atomic.Int64)
	setClock := func(p *app.Process) error {
		p.Clock = func(string) time.Time { return at(int(clock.Add(1))) }
		return nil
	}
	return apptest.StartOn(t, embeddedtest.Start(t), ruledConfig(t, yaml), append([]app.Part{setClock}, core...)...), clock
}

func questsOn(b api.Board) string {
	var ids []string
	for _, q := range b.Quests {
		ids = append(ids, q.ID)
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func TestCatalogRulesFollowAPersonAcrossALogin(t *testing.T) {
	r, clock := startRuled(t, "director: random\n")
	if got := questsOn(board(r, `{"player":"guest"}`)); got != "build-a kill-a" {
		t.Errorf("a new player is shown %s", got)
	}
	send(t, r, did("guest", events.QuestAccept, 5, "kill-a", ""), did("guest", events.QuestSubmit, 6, "kill-a", ""),
		events.Draft{ID: "login", Type: events.Alias, Time: at(7), Player: "account", Previous: "guest"})
	r.Settle()
	clock.Store(10)
	if got := questsOn(board(r, `{"player":"account","context":{"level":5}}`)); got != "build-a kill-b kill-c" {
		t.Errorf("after finishing kill-a and logging in, they are shown %s", got)
	}
	if view := player(r, "guest"); view.Boards != 2 || view.Accepted != 1 {
		t.Errorf("got %+v", view)
	}
}

func TestBoardComesWithItsTraitsAndIsLoggedWithItsReasons(t *testing.T) {
	r, _ := startRuled(t, "board: {size: 1}\n")
	// One board in 200 is drawn at random.
	var got api.Quest
	for i := 0; got.ID != "kill-a" && i < 3; i++ {
		got = board(r, fmt.Sprintf(`{"player":"p%d","goals":["iron"],"context":{"level":9}}`, i)).Quests[0]
	}
	want := api.Quest{
		ID: "kill-a", Type: "kill", Title: "A", Tags: map[string]string{"zone": "marsh"}, Data: map[string]string{"icon": "wolf.png"},
		Rewards: []api.Reward{{Item: "iron", Amount: 2}, {Item: "map"}}, Propensity: got.Propensity,
	}
	if !reflect.DeepEqual(got, want) || got.Propensity < 0.99 {
		t.Fatalf("got %+v", got)
	}
	r.Settle()
	e := events.Event{Type: events.QuestProposal}
	e.Extra = []byte(embeddedtest.Value[string](t, r.Stack.Store, "SELECT extra FROM event_log WHERE type = 'quest_proposal' ORDER BY time DESC LIMIT 1"))
	if err := e.DecodeExtra(); err != nil {
		t.Fatal(err)
	}
	offer := e.Offers()[0]
	reason := bandit.ParseReason(offer.Reason)
	if e.Board != "default" || e.Context()["level"] != person.NumberValue(9) || offer.Propensity != got.Propensity || offer.Tags["zone"] != "marsh" ||
		reason.Cause != bandit.CauseExplore && !strings.HasPrefix(reason.String(), "It pays iron") {
		t.Errorf("logged %s", e.Extra)
	}
}

func TestBoardStandsUntilItsRefreshAndCountsOnceOpened(t *testing.T) {
	r, clock := startRuled(t, "")
	first := board(r, `{"player":"p","board":"daily","id":"one","prefetch":true}`)
	if first.Board != "daily" || len(first.Quests) != 2 || !first.RefreshesAt.Equal(at(1).Add(24*time.Hour)) || player(r, "p").Boards != 0 {
		t.Fatalf("got %+v and %+v", first, player(r, "p"))
	}
	for _, request := range []string{`{"player":"p","board":"daily","id":"two"}`, `{"player":"p","board":"daily"}`} {
		if again := board(r, request); !reflect.DeepEqual(again, first) || player(r, "p").Boards != 1 {
			t.Errorf("got %+v and %+v", again, player(r, "p"))
		}
	}
	clock.Add(24 * 3600)
	if next := board(r, `{"player":"p","board":"daily","id":"three"}`); next.Proposal != "three" {
		t.Errorf("a day later, got %+v", next)
	}
	r.Settle()
	wantCount(t, r, "events WHERE type = 'quest_proposal'", 2)
	wantCount(t, r, "events WHERE type = 'board_view'", 1)

	status, body := r.Do(http.MethodPost, "/v1/proposals", []byte(`{"player":"p","board":"weekly"}`))
	if status != http.StatusBadRequest || !strings.Contains(string(body), "use daily, default") {
		t.Errorf("got %d %s", status, body)
	}
}

func TestStandingBoardLosesRetiredAndFinishedQuests(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const header = "id,type,title,enabled,once\n"
	write("quests.csv", header+"a,kill,A,true,true\nb,build,B,true,false\nc,craft,C,true,false\n")
	write("questlog.yaml", "quests: quests.csv\nboard: {resets_at: \"04:00 Europe/Berlin\"}\n")
	cfg, err := config.Load(filepath.Join(dir, "questlog.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	setClock := func(p *app.Process) error {
		p.Clock = func(string) time.Time { return at(0) }
		return nil
	}
	r := apptest.StartOn(t, embeddedtest.Start(t), cfg, append([]app.Part{setClock}, core...)...)
	first := board(r, `{"player":"p"}`)
	if board(r, `{"player":"idle"}`); !first.RefreshesAt.Equal(at(15 * 3600)) {
		t.Errorf("a board drawn at noon refreshes at %v", first.RefreshesAt)
	}
	send(t, r, did("p", events.QuestAccept, 1, "a", ""), did("p", events.QuestSubmit, 2, "a", ""))
	if again := board(r, `{"player":"p"}`); again.Proposal != first.Proposal || questsOn(again) != "b c" {
		t.Errorf("after finishing the once quest, got %+v", again)
	}

	write("quests.csv", header+"a,kill,A,false,true\nb,build,B,false,false\nd,kill,D,,\ne,build,E,,\nf,craft,F,,\n")
	if err := r.Revisions.Reload(t.Context()); err != nil {
		t.Fatal(err)
	}
	if again := board(r, `{"player":"p"}`); again.Proposal != first.Proposal || len(again.Quests) != 0 {
		t.Errorf("with the rest retired, got %+v", again)
	}
	if got := questsOn(board(r, `{"player":"idle"}`)); got != "d e f" {
		t.Errorf("a player who took nothing from the emptied board is shown %q", got)
	}
}

func TestAcceptDatedDecadesAheadEndsInReportsAsInTheLearner(t *testing.T) {
	r := start(t, "")
	hence := func(d time.Duration) int { return int(time.Since(epoch).Seconds() + d.Seconds()) }
	send(t, r, shown("p", "b", hence(-time.Minute), "kill-a"))
	r.Settle()
	send(t, r, did("p", events.QuestAccept, hence(70*365*24*time.Hour), "kill-a", "b"))
	r.Settle()
	send(t, r, did("p", events.QuestSubmit, hence(time.Minute), "kill-a", ""))
	r.Settle()
	wantCount(t, r, "quest_offers WHERE fate = 'submitted'", 1)
	if view := player(r, "p"); len(view.Active) != 0 || view.Accepted != 1 {
		t.Errorf("got %+v", view)
	}
}

func TestRequestIDReusedWithAnotherBodyIsAConflict(t *testing.T) {
	r, _ := startRuled(t, "")
	first := board(r, `{"player":"p","id":"r","eligible":["kill-a","build-a"],"context":{"a":1,"b":true}}`)
	if again := board(r, `{"context":{"b":true,"a":1.0},"eligible":["build-a","kill-a"],"board":"default","id":"r","player":"p"}`); !reflect.DeepEqual(again, first) {
		t.Errorf("the same request in other words got %+v", again)
	}
	for _, other := range []string{
		`"eligible":["kill-a"],"context":{"a":1,"b":true}`, `"eligible":["kill-a","build-a"]`, `"exclude":["kill-a","build-a"],"context":{"a":1,"b":true}`,
	} {
		if status, body := r.Do(http.MethodPost, "/v1/proposals", []byte(`{"player":"p","id":"r",`+other+`}`)); status != http.StatusConflict {
			t.Errorf("%s: got %d %s", other, status, body)
		}
	}
}

func TestPopulationIsLearnedFromPlayersLastBoardsAndUnlearnsThoseListedOrErased(t *testing.T) {
	t.Parallel()
	r, _ := startRuled(t, "")
	var drafts []events.Draft
	for i := range 200 {
		id, platform := fmt.Sprint("p", i), []string{"phone", "desk"}[i%2]
		b := shown(id, "b", 1, "kill-a", "build-a", "kill-c")
		b.Context = person.Context{"platform": person.TextValue(platform)}
		drafts = append(drafts, b, did(id, events.QuestAccept, 2, []string{"kill-a", "build-a"}[i%2], "b"))
	}
	send(t, r, drafts...)
	r.Settle()
	learned := func(r *apptest.Running) bool {
		byID := map[string]adminapi.Quality{}
		for _, q := range apptest.Get[adminapi.Qualities](r, "/v1/quests").Quests {
			byID[string(q.Quest)] = q
		}
		liked, refused := byID["build-a"], byID["kill-c"]
		return liked.Known && liked.Accept.Mean > 0.4 && liked.Accept.Mean < 0.6 && refused.Accept.High < 0.15 && !byID["craft-a"].Known &&
			len(liked.Suits) == 1 && liked.Suits[0].Value == "desk" && liked.Finish == nil
	}
	embeddedtest.WaitFor(t, "the quests to be learned", func() bool { return learned(r) })

	rebuild(t, r)
	r.Settle()
	embeddedtest.WaitFor(t, "the rebuild to give the same", func() bool { return learned(r) })

	unlearned := func() bool {
		return !slices.ContainsFunc(apptest.Get[adminapi.Qualities](r, "/v1/quests").Quests, func(q adminapi.Quality) bool { return q.Known })
	}
	var ids []string
	var requests []privacy.Request
	for i := range 200 {
		ids, requests = append(ids, fmt.Sprint("p", i)), append(requests, privacy.Request{Player: fmt.Sprint("p", i)})
	}
	_ = apptest.StartOn(t, r.Stack, ruledConfig(t, "excluded: ["+strings.Join(ids, ",")+"]"), app.Declare).Stop()
	embeddedtest.WaitFor(t, "the excluded to be unlearned", unlearned)
	_ = apptest.StartOn(t, r.Stack, ruledConfig(t, "excluded: [another]"), app.Declare).Stop()
	embeddedtest.WaitFor(t, "them to be learned again", func() bool { return learned(r) })
	if _, err := r.People().Forget(t.Context(), requests...); err != nil {
		t.Fatal(err)
	}
	embeddedtest.WaitFor(t, "the erased to be unlearned", unlearned)
}

func TestAPlayersTraitsReachRulesAndTheirFirstBoard(t *testing.T) {
	t.Parallel()
	r, _ := startRuled(t, "board: {size: 1}\nexperiments: [{id: x, when: traits.bold > 0.5, variants: [{name: a}, {name: b}]}]")
	profile := func(id string, bold float64) events.Draft {
		return events.Draft{ID: "profile", Type: events.PlayerProfile, Time: at(0), Player: id, Traits: map[string]float64{"bold": bold}}
	}
	var drafts []events.Draft
	for i := range 600 {
		id := fmt.Sprint("p", i)
		drafts = append(drafts, profile(id, float64(i%2)), shown(id, "b", 1, "kill-a", "build-a"), did(id, events.QuestAccept, 2, []string{"build-a", "kill-a"}[i%2], "b"))
	}
	for i := range 100 {
		guest := fmt.Sprint("guest", i)
		drafts = append(drafts, profile(guest, float64(i%2)), events.Draft{ID: "login", Type: events.Alias, Time: at(1), Player: fmt.Sprint("account", i), Previous: guest})
	}
	send(t, r, drafts...)
	r.Settle()
	embeddedtest.WaitFor(t, "the quests to be learned", func() bool {
		return slices.ContainsFunc(apptest.Get[adminapi.Qualities](r, "/v1/quests").Quests, func(q adminapi.Quality) bool { return len(q.Suits) > 0 })
	})
	suited := 0
	for i := range 100 {
		account := fmt.Sprint("account", i)
		got := board(r, fmt.Sprintf(`{"player":%q,"eligible":["kill-a","build-a"]}`, account))
		if (got.Experiment == "x") != (i%2 == 1) {
			t.Fatalf("%s is in the experiment %q", account, got.Experiment)
		}
		if got.Quests[0].ID == []string{"build-a", "kill-a"}[i%2] {
			suited++
		}
	}
	if suited < 75 || player(r, "account1").Traits["bold"] != 1 {
		t.Errorf("%d of 100 first boards had what players with that trait accept, and one has the traits %v", suited, player(r, "account1").Traits)
	}
}
