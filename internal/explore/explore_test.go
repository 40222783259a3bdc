package explore_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/explore"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/report"
)

func (w *world) start(player string, after time.Duration, session, platform string) {
	w.send(player, after, "session_start", "'session':%q,'context':{'platform':%q}", session, platform)
}

func TestAnImportThatEndsAtNoonLosesNobodyToWrongClocks(t *testing.T) {
	w := newWorld(t, "")
	// Everyone plays each day at their own hour, and three in four do so after noon.
	for i := range 200 {
		for at := time.Duration(i%3)*day + time.Duration(6*(1+i%4)-1)*time.Hour; at < 3*day+12*time.Hour; at += day {
			w.start(fmt.Sprint("p", i), at, at.String(), "pc")
		}
	}
	w.start("november", 260*day, "s", "pc")
	w.receive(line("p0", time.Unix(60, 0), "session_start", "'session':'reset'"), imported)
	w.receive(line("only-1970", time.Unix(60, 0), "session_start", "'session':'reset'"), imported)

	o := w.overview()
	players := 0
	for _, d := range o.Days {
		players += d.Last
	}
	w.same("the last day, and the players in 30", []any{o.Days[29].Day, players, len(o.Cohorts.Days)}, "[2025-03-04 200 3]")
	w.near("day 1", o.Cohorts.Figures[0].Value, 1)
	w.same("those who have had it", o.Cohorts.Figures[0].Players, 67+34)
}

func TestALiveGameReachesToNow(t *testing.T) {
	w := newWorld(t, "")
	for i := range 3 {
		at := time.Now().Add(-4 * day)
		w.receive(line(fmt.Sprint("p", i), at, "session_start", ""), at.Add(time.Minute))
	}
	if m := w.metric("retention_day_1", ""); m.All.Players != 3 || *m.All.Value != 0 || time.Since(m.DataUntil) > time.Minute {
		t.Errorf("three have stayed away for days: %+v", m)
	}
}

func TestALongExportKeepsItsLastWeeks(t *testing.T) {
	w := newWorld(t, "")
	for i := range 2000 {
		w.start(fmt.Sprint("launch-", i), time.Hour, "s", "pc")
	}
	for i := range 60 {
		w.start(fmt.Sprint("later-", i), time.Duration(i)*day+time.Hour, "s", "pc")
	}
	m := w.metric("sessions", "")
	w.same("its end", []time.Time{m.DataUntil, m.To}, []time.Time{opening.Add(58 * day), opening.Add(60 * day)})
}

func TestThoseWhoPayWhileAwayAreNotAmongThoseWhoPlayed(t *testing.T) {
	w := newWorld(t, `metrics:
  revenue: {event: buy, field: n, once_per: receipt}
  bought: {event: buy, aggregate: any, once_per: receipt}
  arppu: {ratio: [revenue, bought]}`)
	// On the tenth day 20 play. A server renews for 10 of them and for 40 others, and sends an old receipt again for the other 10.
	for i := range 60 {
		player := fmt.Sprint("p", i)
		w.start(player, time.Hour, "first", "pc")
		w.send(player, 2*time.Hour, "buy", "'session':'first','n':10,'receipt':1")
		if i < 20 {
			w.start(player, 9*day+time.Hour, "second", "pc")
		}
		w.send(player, 9*day+2*time.Hour, "buy", "'n':10,'receipt':%d", 1+min(i/10, 1))
	}
	const tenth = "from=2025-03-10&to=2025-03-11"
	revenue, bought, arppu := w.metric("revenue", tenth), w.metric("bought", tenth), w.metric("arppu", tenth)
	w.same("the players", []int{revenue.All.Players, bought.All.Players}, []int{20, 20})
	w.near("revenue for each who played", revenue.All.Value, 25)
	w.near("the share of them who bought", bought.All.Value, 0.5)
	w.near("revenue for each payer", arppu.All.Value, 10)
	// By the delta method, the standard error is at least sqrt(10*25^2 + 10*15^2 + 40*10^2) / 20 = 5.59.
	if interval := revenue.All.Interval; interval[1]-interval[0] < 2*1.96*5.59 {
		t.Errorf("the interval of revenue is %v", interval)
	}
	for _, m := range []*explore.Metric{revenue, bought, arppu} {
		w.says(m.Notes, "40 players who did not play")
	}
}

func TestWhatHappensHasTheContextOfItsSession(t *testing.T) {
	w := newWorld(t, "metrics: {gold: {event: buy, field: n}}")
	// Two devices at once, and then a server, long after.
	w.start("ann", time.Hour, "a", "pc")
	w.start("ann", 2*time.Hour, "b", "ios")
	w.send("ann", 3*time.Hour, "buy", "'session':'a','n':1")
	w.send("ann", 4*time.Hour, "buy", "'session':'b','n':10")
	w.send("ann", 60*day, "buy", "'n':100")
	// A game that names no sessions, and logs something just before the first.
	w.send("bo", time.Hour-time.Second, "buy", "'n':1000")
	w.start("bo", time.Hour, "", "pc")
	w.send("bo", 60*day, "session_start", "")
	w.send("bo", 60*day+time.Minute, "buy", "'n':10000")
	w.send("cy", 60*day, "buy", "'n':100000")

	w.same("all", totals(w.metric("gold", "by=platform&from=2025-03-01")), "111111, pc 1001, ios 110, (not sent) 110000")
	w.same("weeks after the last session", totals(w.metric("gold", "by=platform&from=2025-04-28")), "110100, ios 100, (not sent) 110000")
	w.same("filtered", totals(w.metric("gold", "only=platform=(not sent)&from=2025-03-01")), "110000")
	var contexts []string
	w.must(w.QueryRow(t.Context(), "SELECT arraySort(groupArray(session || context)) FROM sessions WHERE player = 'ann'").Scan(&contexts))
	w.same("in SQL", contexts, `[a{"platform":"pc"} b{"platform":"ios"}]`)
}

func TestAFunnelWithinSomeTimeCountsOnlyThoseWhoHaveHadIt(t *testing.T) {
	w := newWorld(t, "funnels: {shop: [open, buy]}")
	for player, times := range map[string][2]time.Duration{"quick": {day - time.Minute, day + time.Minute}, "slow": {0, 3 * time.Hour}, "new": {5 * day, 5 * day}, "newer": {5 * day, 5 * day}} {
		w.send(player, times[0], "open", "")
		w.send(player, times[1], "buy", "")
	}
	w.same("until the end of the day", players(w.funnel("shop", "to=2025-03-02").All), "[2 1]")
	f := w.funnel("shop", "within=2h")
	w.same("within two hours", players(f.All), "[2 1]")
	w.near("the median", f.All.Steps[1].MedianSeconds, 120)
	w.says(f.Notes, "It leaves out 2 players")
}

func TestMistakesAreNamedWithWhatIsNearest(t *testing.T) {
	w := newWorld(t, `
metrics:
  revenue: {event: purchase, field: price, where: event.stoer != "test"}
  broken: {sql: "sum(nothing)"}
  saved: {story: ferry}
  unsent: {aggregate: max}
funnels:
  onboarding: [session_start, level_complet]
  typed: [session_start, {event: level_complete, where: event.level == "1"}]`)
	for i, price := range []string{"5,'currency':'USD'", "7,'currency':'USD'", "600,'currency':'JPY'", "'4,99'"} {
		player := fmt.Sprint("p", i)
		w.start(player, time.Hour, "s", "ios")
		w.send(player, time.Hour, "level_complete", "'session':'s','level':1")
		w.send(player, time.Hour, "metric", "'name':'gold_spent','value':1")
		w.send(player, time.Hour, "purchase", "'session':'s','price':"+price)
	}
	w.flush()
	for _, c := range []struct {
		metric, funnel, query string
		status                int
		says                  string
	}{
		{"revenuq", "", "", 404, "the nearest are revenue,"},
		{"Gold_Spent", "", "", 404, "the nearest are gold_spent,"},
		{"retention_day_0", "", "", 404, "the nearest are retention_day_1,"},
		{"broken", "", "", 422, "The SQL of metric broken failed"},
		{"saved", "", "", 422, `the story "ferry" is neither`},
		{"sessions", "", "by=platfxrm", 400, "the nearest are platform"},
		{"sessions", "", "only=os=ios", 400, `has the field "os"`},
		{"sessions", "", "only=ios", 400, "as in platform=ios"},
		{"sessions", "", "only=platform!=ios", 400, "as in platform=ios"},
		{"sessions", "", "from=yesterday", 400, "write a date"},
		{"sessions", "", "from=2025-03-02&to=2025-03-02", 400, "from must be before to"},
		{"sessions", "", "by=a&by=b", 400, "by is given twice"},
		{"sessions", "", "players=old", 400, "write new or all"},
		{"sessions", "", "platform=ios", 400, `there is no parameter "platform"`},
		{"sessions", "", "within=1d", 400, "are for a funnel"},
		{"", "onbxarding", "", 404, "the nearest are onboarding"},
		{"", "x", "step=session_start&step=purchas", 400, `step 2: no event has the type "purchas": the nearest are purchase`},
		{"", "x", "step=session_start", 400, "from 2 to 50 steps"},
		{"", "x", "step=a&step=b where level = 1", 400, "step 2: where: "},
		{"", "onboarding", "within=7", 400, "such as 30m"},
	} {
		q, err := parse(c.query)
		if err == nil && c.metric != "" {
			_, err = w.explorer.Metric(t.Context(), c.metric, q)
		} else if err == nil {
			_, err = w.explorer.Funnel(t.Context(), c.funnel, q)
		}
		if refused, ok := errors.AsType[*httpapi.Error](err); !ok || refused.Status != c.status {
			t.Errorf("%+v: got %v", c, err)
		}
		w.says(err, c.says)
	}

	revenue := w.metric("revenue", "")
	w.near("revenue in the commonest currency", revenue.All.Total, 12)
	for _, note := range []string{`not a number: "4,99"`, "Give USD, JPY each one under currencies", `reads "stoer", which no purchase event has`} {
		w.says(revenue.Notes, note)
	}
	w.says(w.metric("unsent", "").Notes, `No metric event of these days has the name "unsent"`)
	w.says(w.metric("sessions", "only=platform=iOS").Notes, `has the platform "iOS": the nearest are ios`)
	w.says(w.funnel("onboarding", "").Notes, "which is step 2: the nearest are level_complete")
	w.says(w.funnel("typed", "").Notes, "leaves out 4 step events of which its where cannot be decided")
	if m := w.metric("sessions", "by=platform&from=1970-01-01&to=2099-01-01"); *m.All.Total != 4 || len(m.All.Days) > int(time.Since(opening)/day)+8 {
		t.Errorf("all time has %d days, and %v sessions", len(m.All.Days), *m.All.Total)
	}
	w.same("days with nobody", w.metric("sessions", "by=platform&from=2024-01-01&to=2024-02-01").All.Players, 0)
}

func TestARangePastWhatIsKeptSaysHowFarItGoes(t *testing.T) {
	const kept = `
funnels: {onboarding: [session_start, {event: level, where: event.n == 1}]}
metrics:
  revenue: {event: buy, field: price}`
	w := newWorld(t, kept)
	for i := range 20 {
		player, at := fmt.Sprint("p", i), time.Duration(i)*day
		w.start(player, at, "s", []string{"ios", "pc"}[i%2])
		w.send(player, at, "level", "'session':'s','n':1,'stars':3")
		w.send(player, at, "buy", "'session':'s','price':2")
	}
	w.flush()
	needs, err := report.NewService(w.Store, nil, embeddedtest.Logger(t)).Needs(t.Context())
	w.must(err)
	sealed, err := facts.New(nil, w.Store, embeddedtest.Logger(t)).Seal(t.Context(), opening.Add(12*day), needs)
	w.must(err)
	w.must(w.Exec(t.Context(), "ALTER TABLE event_log DELETE WHERE "+sealed+" SETTINGS mutations_sync = 2"))
	w.configure(kept + "\n  stars: {event: level, field: stars}\n  events: {sql: count()}")

	revenue, funnel := w.metric("revenue", "by=platform"), w.funnel("onboarding", "by=platform")
	w.same("what the config read is whole", []any{totals(revenue), revenue.Notes, players(funnel.Groups[0]), funnel.Notes}, "[40, ios 20, pc 20 [] [10 10] []]")
	w.same("so are types alone", players(w.funnel("picked", "step=level&step=buy").All), "[20 20]")
	for _, name := range []string{"stars", "events"} {
		m := w.metric(name, "from=2025-03-01")
		w.same(name, []any{m.From, m.All.Players, *m.All.Total, len(m.All.Days)}, []any{opening.Add(12 * day), 8, 24, 8})
		w.says(m.Notes, "Events before 2025-03-13 have expired")
	}
	w.same("a step on a field that has gone", players(w.funnel("picked", "step=session_start&step=level where event.stars == 3").All), "[8 8]")
	_, err = w.explorer.Metric(t.Context(), "stars", w.query("to=2025-03-10"))
	w.says(err, "events before 2025-03-13 have expired")
}

func TestAStorysEndingIsAMetricByDay(t *testing.T) {
	file := filepath.Join(t.TempDir(), "cave.twee")
	if err := os.WriteFile(file, []byte(":: Start\n[[Out]]\n[[Deeper]]\n\n:: Deeper\n[[Out]]\n\n:: Out\nThe end.\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	w := newWorld(t, fmt.Sprintf("stories: [{id: cave, file: %q}]\nmetrics: {escaped: {story: cave}}", file))
	for i, to := range []string{"Out", "Deeper", "Out", "Out"} {
		w.send(fmt.Sprint("p", i), time.Duration(i/2)*day, "story_action", "'story':'cave','trace':'t','step':0,'verb':'choose','args':[%q]", to)
	}
	m := w.metric("escaped", "")
	w.near("in all", m.All.Value, 0.75)
	w.near("on the first day", m.All.Days[0].Value, 0.5)
}

func TestAReceiptFromBeforeTheDaysIsNotCountedAgain(t *testing.T) {
	w := newWorld(t, "metrics: {spent: {event: purchase, field: price, once_per: receipt}}")
	w.send("old", 0, "purchase", "'price':5,'receipt':'first'")
	w.send("old", 40*day, "purchase", "'price':5,'receipt':'first'")
	w.send("new", 40*day, "purchase", "'price':2,'receipt':'second'")
	w.near("the total", w.metric("spent", "from=2025-04-08&to=2025-04-12").All.Total, 2)
}
