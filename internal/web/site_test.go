package web_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/person"
)

const twoDirectors = `
quests: quests.csv
board: {max_active: 2}
experiments: [{id: test, variants: [{name: old, director: random}, {name: new, director: adaptive}]}]`

func emptySite(b *browser) {
	t := b.t
	r := apptest.Start(t, "")
	for path, advice := range map[string]string{
		"/explore": "No event has arrived yet", "/explore?show=retention": "No event has arrived yet", "/explore?show=funnel": "Pick two or more steps",
		"/experiment": "No experiment yet", "/quests": "No board has been shown yet", "/player": "No player has sent an event yet",
		"/player?id=nobody": "No player has this id", "/story": "No story yet", "/board": "There are no quests to show",
	} {
		b.open(r.URL + path)
		b.shows("main", advice)
	}

	b.open(r.URL)
	b.shows("#first-event code", r.URL+"/v1/events")
	_, body, _ := strings.Cut(b.text("#first-event code"), "-d ")
	body = strings.NewReplacer("$(date +%s)", fmt.Sprint(time.Now().Unix()), "'", "").Replace(body)
	apptest.Post[api.Receipt](r, "/v1/events", body+"\n"+`{"id":"2","type":"feedback","player":"p2"}`)
	b.waitFor("#tail", "session_start")
	b.waitFor("#rejects", `"time"`)
	b.waitFor("#event-types td", "session_start | 1")
	if left := b.text("#first-event"); left != "" {
		t.Errorf("the page still says %q", left)
	}
	var perMinute float64
	embeddedtest.WaitFor(t, "the event to be drawn", func() bool {
		perMinute = slices.Max(b.drawn("#events-per-minute canvas")["Events"])
		return perMinute > 0
	})
	if b.check(); perMinute != 1 {
		t.Errorf("one event is drawn as %v", perMinute)
	}

	// A panel that is scrolled and has its SQL open stays so, and goes on changing.
	s := script{start: time.Now().Add(-time.Minute)}
	for i := range 30 {
		s.add("p1", events.Type(fmt.Sprint("kind_", i)), events.Draft{})
	}
	s.send(t, r)
	b.waitFor("#event-types td", "kind_29 | 1")
	b.waitFor("#playing dd", "1")
	b.press("#event-types summary")
	const chosen = `(() => { const p = document.getElementById("event-types"); return [p.querySelector(".scroll").scrollTop, +p.querySelector("details").open] })()`
	evaluate[int](b, `document.querySelector("#event-types .scroll").scrollTop = 100`)
	s = script{start: s.start}
	s.add("p1", "kind_29", events.Draft{})
	s.send(t, r)
	b.waitFor("#event-types td", "kind_29 | 2")
	if got := evaluate[[]int](b, chosen); got[0] == 0 || got[1] != 1 {
		t.Errorf("after an update, the scroll and whether the SQL is open are %v", got)
	}
	b.shows("#live", "Live")
}

// hostileText checks that text stays text on every page, in every CSV file and in every query.
func hostileText(b *browser) {
	t := b.t
	const hostile = `=1+1;@A1 '"\</script><img src=x onerror=console.error(1)>{player:String} ../#?&%`
	named := func(what string) string { return hostile + what }
	catalog := filepath.Join(t.TempDir(), "hostile.csv")
	field := func(what string) string { return `"` + strings.ReplaceAll(named(what), `"`, `""`) + `"` }
	if err := os.WriteFile(catalog, fmt.Appendf(nil, "id,type,title\n%s,%s,%s\n", field("quest"), field("type"), field("title")), 0o600); err != nil {
		t.Fatal(err)
	}
	r := apptest.Start(t, fmt.Sprintf("quests: %s\nboard: {size: 1}\nexperiments: [{id: %s, variants: [{name: a, director: random}, {name: %s, director: adaptive}]}]",
		quoted(catalog), quoted(named("experiment")), quoted(named("variant"))))
	var s script
	for i, variant := range []string{named("variant"), "a", named("variant"), "a"} {
		player := named(fmt.Sprint("player", i))
		s.add(player, events.SessionStart, events.Draft{Context: person.Context{"=1+1;<img src=x>'": person.TextValue(named("platform"))}})
		s.add(player, events.Assignment, events.Draft{Experiment: named("experiment"), Variant: variant})
		s.offer(player, events.Offer{ID: named("quest"), Type: named("type")}, events.QuestAccept)
		s.add(player, events.Metric, events.Draft{Name: named("metric"), Value: json.RawMessage(fmt.Sprint(-i))})
		s.add(player, events.SurveyResponse, events.Draft{Question: named("question"), Value: json.RawMessage("4")})
		s.add(player, events.Feedback, events.Draft{Text: named("feedback") + "\x1b[2J\n\t-2+3"})
		s.add(player, events.Type(named("event")), events.Draft{})
	}
	s.send(t, r)
	apptest.Post[api.Receipt](r, "/v1/events", `{"player":`+quoted(named("reject"))+"}")
	r.Settle()

	playerPage := "/player?id=" + url.QueryEscape(named("player0"))
	experimentPage := "/experiment?id=" + url.QueryEscape(named("experiment"))
	expected := map[string][]string{
		"/": {"experiment", "player", "reject"}, experimentPage: {"experiment", "variant", "metric", "question", "feedback", "type", "player0"},
		"/quests?type=" + url.QueryEscape(named("type")): {"quest", "title", "type"}, "/player": {"player0"}, playerPage: {"player0", "variant", "title", "type"}, "/board": {"variant"}, "/story": nil,
		"/explore?" + url.Values{"metric": {named("metric")}, "by": {"=1+1;<img src=x>'"}}.Encode():               {"metric", "platform"},
		"/explore?" + url.Values{"step": {"session_start", named("event")}, "by": {"=1+1;<img src=x>'"}}.Encode(): {"event", "platform"},
	}
	t.Run("CSV", func(t *testing.T) {
		// A spreadsheet may cut cells at any of these, whatever the quotes say.
		pieces, defused := regexp.MustCompile("[;\t\n]"), 0
		distinct := regexp.MustCompile(`csv=(other-metrics|survey|feedback-2)&`)
		number := regexp.MustCompile(`^-[\d.e+-]+$`)
		for path := range expected {
			for _, file := range downloads(t, r, path) {
				if !long && path == experimentPage && !distinct.MatchString(file) {
					continue // each costs a report
				}
				for _, cell := range slices.Concat(download(t, r, file)...) {
					defused += strings.Count(cell, "'=1+1;'@A1 '\"\\</script>")
					for _, piece := range pieces.Split(cell, -1) {
						if strings.IndexAny(strings.TrimSpace(piece), "=+-@") == 0 && !number.MatchString(cell) {
							t.Errorf("%s: a spreadsheet would calculate %q", file, piece)
						}
					}
				}
			}
		}
		if defused < 50 {
			t.Errorf("the text is in only %d cells", defused)
		}
	})
	b.run("pages", func(b *browser) {
		b.onPhone()
		for path, names := range expected {
			b.open(r.URL + path)
			for _, name := range names {
				b.shows("main", named(name))
			}
			if long || path != experimentPage {
				b.checkSQL(r)
			}
		}
		b.open(mail(t, r, named("experiment")))
		b.shows("main", named("feedback"))
		if text := evaluate[string](b, `document.querySelector("[id^=feedback-]").textContent`); strings.Contains(text, named("player0")) || !strings.Contains(text, "A player") {
			b.t.Errorf("the mailed report says who wrote the feedback: %s", text)
		}

		b.open(r.URL + "/player")
		b.open(evaluate[string](b, `document.querySelector("#players td a").href`))
		b.shows("h1", named("player0"))

		b.open(r.URL + "/board")
		b.press("li:last-child button[name=start]")
		b.shows(".offer", named("title"))
		b.check()
	})
}

func TestPagesNeedTheAdminKeyAndUseItAtTheLearner(t *testing.T) {
	t.Parallel()
	const adminKey, gameKey = "admin-0123456789abcdef", "game-0123456789abcdef"
	stack, access := embeddedtest.Start(t), httpapi.Access{AdminKeys: []string{adminKey}, GameKeys: []string{gameKey}, RateLimit: 1000}
	site := apptest.StartWith(t, stack, apptest.Config(t, twoDirectors), access, app.ReportParts...)
	for _, path := range append(slices.Clone(pages), "/static/site.js", "/?csv=events-per-minute") {
		if status, _ := site.Do(http.MethodGet, path, nil); status != http.StatusUnauthorized {
			t.Errorf("%s without a key: %d", path, status)
		}
	}
	// A browser asks for another password only if it is challenged.
	typed, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, site.URL, nil)
	typed.SetBasicAuth("me", gameKey)
	answer, err := site.Client().Do(typed)
	if err != nil {
		t.Fatal(err)
	}
	if _ = answer.Body.Close(); answer.StatusCode != http.StatusUnauthorized || answer.Header.Get("WWW-Authenticate") == "" {
		t.Errorf("the game key at the login prompt: %d %v", answer.StatusCode, answer.Header)
	}

	if err := site.Store.Migrate(t.Context()); err != nil {
		t.Fatal(err)
	}
	post := func(path string) (int, string) {
		status, page := site.Do(http.MethodPost, path, []byte("start=new"), "Authorization", "Bearer "+adminKey, "Content-Type", "application/x-www-form-urlencoded")
		return status, string(page)
	}
	if status, page := post("/board"); status != http.StatusServiceUnavailable || !strings.Contains(page, "no learner is running") {
		t.Errorf("with no learner: %d: %s", status, page)
	}
	apptest.StartWith(t, stack, apptest.Config(t, twoDirectors), access, app.Declare, app.Learner)
	embeddedtest.WaitFor(t, "a board", func() bool {
		_, page := post("/board")
		return strings.Contains(page, `name="accept"`)
	})
	if status, _ := post("/board?player=a-real-player"); status != http.StatusBadRequest {
		t.Errorf("playing as a real player: %d", status)
	}
}

func TestFailedQuerySaysWhatHappenedAndWhatToDo(t *testing.T) {
	t.Parallel()
	r := apptest.StartOn(t, embeddedtest.Connect(t, embeddedtest.Kafka(t), embeddedtest.ClickHouse(t)), apptest.Config(t, twoDirectors), app.AllParts...)
	var s script
	s.offer("p1", events.Offer{ID: "q", Type: "t"})
	s.send(t, r)
	for _, view := range []string{"arrivals", "quest_offers", "quest_funnels", "training_runs"} {
		if err := r.Store.Exec(t.Context(), "DROP VIEW "+view); err != nil {
			t.Fatal(err)
		}
	}
	for path, want := range map[string]struct {
		status      int
		cause, rest string
	}{
		"/":             {http.StatusOK, "arrivals", "quest_proposal"},
		"/player?id=p1": {http.StatusOK, "quest_offers", "Latest events"},
		"/quests":       {http.StatusServiceUnavailable, "quest_funnels", "Job board"},
		"/story":        {http.StatusServiceUnavailable, "training_runs", "Job board"},
	} {
		status, body := r.Do(http.MethodGet, path, nil)
		message := regexp.MustCompile(`(?s)This could not be shown.*` + want.cause + `.*Reload the page`)
		if status != want.status || !message.Match(body) || !strings.Contains(string(body), want.rest) {
			t.Errorf("%s: status %d: %s", path, status, body)
		}
	}
	for path, want := range map[string]int{"/?csv=events-per-minute": 503, "/quests?csv=quests": 503, "/player?csv=nothing": 404} {
		if status, body := r.Do(http.MethodGet, path, nil); status != want {
			t.Errorf("%s: status %d: %s", path, status, body)
		}
	}
}
