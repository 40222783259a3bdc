package web_test

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/report"
)

const twoDirectors = `
quests: quests.csv
board: {max_active: 2}
experiments: [{id: test, variants: [{name: old, director: random}, {name: new, director: adaptive}]}]`

func TestEmptySiteShowsTheRequestToSendAndThenTheEvent(t *testing.T) {
	t.Parallel()
	b, r := newBrowser(t), apptest.Start(t, "")
	for path, advice := range map[string]string{
		"/experiment": "No experiment yet", "/quests": "No board has been shown yet", "/player": "No player has sent an event yet",
		"/player?id=nobody": "No player has this id", "/story": "No model has been trained yet", "/board": "There are no quests to show",
	} {
		b.open(r.URL + path)
		b.shows("main", advice)
	}

	b.open(r.URL)
	b.shows("#first-event code", r.URL+"/v1/events")
	_, body, _ := strings.Cut(b.text("#first-event code"), "-d ")
	body = strings.NewReplacer("$(date +%s)", "1800000000", "'", "").Replace(body)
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
}

func TestHostileTextStaysTextOnEveryPageAndInEveryCSV(t *testing.T) {
	t.Parallel()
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
	expected := map[string][]string{
		"/": {"experiment", "player", "reject"}, "/experiment": {"experiment", "variant", "metric", "question", "feedback", "type", "player0"},
		"/quests": {"quest", "title", "type"}, "/player": {"player0"}, playerPage: {"player0", "variant", "title", "type"}, "/board": {"variant"}, "/story": nil,
	}
	t.Run("CSV and SQL", func(t *testing.T) {
		// A spreadsheet may cut cells at any of these, whatever the quotes say.
		pieces, defused := regexp.MustCompile("[;\t\n]"), 0
		number := regexp.MustCompile(`^-[\d.e+-]+$`)
		for path := range expected {
			for _, file := range downloads(t, r, path) {
				if strings.Contains(file, "csv=distribution-") && !strings.Contains(file, "csv=distribution-1&") {
					continue // one table, for each metric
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
		offers := unescaped(sqlBlock, get(t, r, playerPage))[0]
		if n := embeddedtest.Value[uint64](t, r.Store, "SELECT count() FROM (\n"+offers+"\n)"); n != 1 {
			t.Errorf("%d rows from %s", n, offers)
		}
	})
	t.Run("pages", func(t *testing.T) {
		b := newBrowser(t)
		for path, names := range expected {
			b.open(r.URL + path)
			for _, name := range names {
				b.shows("main", named(name))
			}
		}
		b.open(mail(t, r, named("experiment")))
		b.shows("main", named("feedback"))

		b.open(r.URL + "/player")
		b.open(evaluate[string](b, `document.querySelector("#players td a").href`))
		b.shows("h1", named("player0"))

		b.open(r.URL + "/board")
		b.press("li:last-child button[name=start]")
		b.shows(".offer", named("title"))
		b.check()
	})
}

func TestJobBoardIsPlayedByKeyboardAndCountsAsStaff(t *testing.T) {
	t.Parallel()
	b, r := newBrowser(t), apptest.Start(t, twoDirectors)
	b.open(r.URL + "/board")
	b.press("button[name=start][value=new]")
	b.shows("#play header", "adaptive chooses")
	player := evaluate[string](b, `new URLSearchParams(location.search).get("player")`)
	before, title := b.text("#beliefs tbody"), b.texts(".offer b")[0]

	b.press("button[name=accept]")
	b.shows(".held", title)
	if focus := evaluate[string](b, "document.activeElement.name"); focus != "accept" || b.text("#beliefs tbody") == before {
		t.Errorf("after an accept the focus is on %q and the beliefs are %s", focus, before)
	}
	b.press("button[name=accept]")
	b.shows("#play", "Your hands are full")
	b.press("button[name=abandon]")
	b.press("button[name=submit]")
	b.shows("#play h2", "Board 3")
	b.press("button[name=next]")
	b.check()

	r.Settle()
	view := apptest.Get[api.Player](r, "/v1/players/"+player)
	if view.Variant != "new" || view.Boards != 4 || view.Accepted != 2 || len(view.Active) != 0 {
		t.Errorf("the learner has %+v", view)
	}
	if got := apptest.Get[report.Report](r, "/v1/experiments/test"); got.Excluded.Staff != 1 || got.Players["new"] != 0 {
		t.Errorf("the report counts %v and leaves out %+v", got.Players, got.Excluded)
	}
	b.open(r.URL + "/quests")
	b.shows("main", "No board has been shown yet")
	b.open(r.URL + "/experiment")
	b.shows("#health", "1 staff")
}

var formField = regexp.MustCompile(`name="(player|board|accept)" value="([^"]*)"`)

func TestReportServiceAlonePlaysThroughALearnerWithTheVisitorsKey(t *testing.T) {
	t.Parallel()
	const key = "admin-0123456789abcdef"
	stack, access := embeddedtest.Start(t), httpapi.Access{AdminKeys: []string{key}, RateLimit: 1000}
	site := apptest.StartWith(t, stack, apptest.Config(t, twoDirectors), access, app.ReportParts...)
	post := func(form url.Values) (int, string) {
		status, page := site.Do(http.MethodPost, "/board", []byte(form.Encode()), "Authorization", "Bearer "+key, "Content-Type", "application/x-www-form-urlencoded")
		return status, string(page)
	}
	for _, path := range append(slices.Clone(pages), "/static/site.js", "/?csv=events-per-minute") {
		if status, _ := site.Do(http.MethodGet, path, nil); status != http.StatusUnauthorized {
			t.Errorf("%s without a key: %d", path, status)
		}
	}
	if status, page := post(url.Values{"start": {"new"}}); status != http.StatusServiceUnavailable || !strings.Contains(page, "no learner is running") {
		t.Errorf("with no learner: %d: %s", status, page)
	}

	apptest.StartWith(t, stack, apptest.Config(t, twoDirectors), access, app.Declare, app.Learner)
	var page string
	embeddedtest.WaitFor(t, "a board", func() bool {
		var status int
		status, page = post(url.Values{"start": {"new"}})
		return status == http.StatusOK
	})
	form := url.Values{}
	for _, match := range formField.FindAllStringSubmatch(page, -1) {
		form.Set(match[1], html.UnescapeString(match[2]))
	}
	if status, page := post(form); status != http.StatusOK || !strings.Contains(page, `name="submit" value="`+form.Get("accept")+`"`) {
		t.Errorf("after accepting %s: %d: %s", form.Get("accept"), status, page)
	}
	form.Set("player", "a-real-player")
	if status, _ := post(form); status != http.StatusBadRequest {
		t.Errorf("playing as a real player: %d", status)
	}
}

func TestFailedQueryShowsAMessageInItsPlace(t *testing.T) {
	t.Parallel()
	r := apptest.Start(t, twoDirectors)
	var s script
	s.offer("p1", events.Offer{ID: "q", Type: "t"})
	s.send(t, r)
	for _, view := range []string{"arrivals", "quest_offers", "training_runs"} {
		if err := r.Store.Exec(t.Context(), "DROP VIEW "+view); err != nil {
			t.Fatal(err)
		}
	}
	for path, want := range map[string]struct {
		status      int
		cause, rest string
	}{
		"/":                       {http.StatusOK, "arrivals", "quest_proposal"},
		"/player?id=p1":           {http.StatusOK, "quest_offers", "What is believed now"},
		"/quests":                 {http.StatusServiceUnavailable, "quest_offers", "Job board"},
		"/story":                  {http.StatusServiceUnavailable, "training_runs", "Job board"},
		"/experiment?id=other":    {http.StatusNotFound, "the known ones are", `<option value="test"`},
		"/experiment?from=Monday": {http.StatusBadRequest, "write a date", "Options"},
	} {
		status, body := r.Do(http.MethodGet, path, nil)
		message := regexp.MustCompile(`This could not be shown.*` + want.cause)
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
