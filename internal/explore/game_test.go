package explore_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/explore"
	"github.com/questlog/questlog/internal/report"
)

const gameConfig = `
staff: [tester, lab-tablet]
excluded: ["loadtest-*"]
currencies: {USD: 1, JPY: 0.0067, EUR: 1.1}
metrics:
  revenue: {event: purchase, field: price, where: event.store != "test", once_per: receipt}
  bought: {event: purchase, aggregate: any, where: event.store != "test"}
  arppu: {ratio: [revenue, bought]}
  first_week: {event: purchase, field: price, where: event.store != "test", once_per: receipt, window: 7d}
  slow: {event: level_complete, field: seconds, percentile: 90}
  levels: {sql: "countIf(type = 'level_complete')"}
  levels_a_session: {ratio: [levels, sessions]}
  best: {aggregate: max}
funnels:
  onboarding: [session_start, {event: level_complete, where: event.level == 1}, {event: level_complete, where: event.level == 2},
    {event: level_complete, where: event.level == 3}, {event: level_complete, where: event.level == 4}]
experiments: [{id: everyone, primary: onboarding, variants: [{name: a}, {name: b}]}]`

// The export is cut off at noon on its 51st day, and lacks the 31st.
var (
	cut    = opening.Add(50*day + 12*time.Hour)
	outage = opening.Add(30 * day)
)

func exported(at time.Time) bool { return at.Before(cut) && !at.Truncate(day).Equal(outage) }

// A simulated player is what the game itself knows of someone, as far as the export goes.
type simulated struct {
	// plays has the times of all their play, and levels that of finishing each.
	plays     []act
	purchases []act
	levels    []time.Time
}

type act struct {
	at      time.Time
	context map[string]string
	dollars float64
}

// game simulates players, of whom many on android give up at level 3, and gives their events the faults of a real export.
type game struct {
	*rand.Rand
	players []*simulated
	lines   []string
}

func (g *game) play(id, guest string) *simulated {
	p := new(simulated)
	home, country := []string{"ios", "android", "pc"}[g.IntN(3)], fmt.Sprint("c", int(8*g.ExpFloat64()))
	zone, crosses := time.FixedZone("", (g.IntN(25)-12)*3600), g.IntN(8) == 0
	at, sender, stuck := opening.Add(time.Duration(g.Int64N(int64(cut.Sub(opening))))).Truncate(time.Second), id, false
	for !exported(at) {
		at = at.Add(-day)
	}
	if guest != "" {
		sender = guest
	}
	var context map[string]string
	log := func(kind, fields string, args ...any) bool {
		if exported(at) {
			g.lines = append(g.lines, line(sender, at.In(zone), kind, fields, args...))
		}
		return exported(at)
	}
	buy := func(session string) {
		price := []struct {
			amount, worth float64
			currency      string
		}{{4.99, 1, "USD"}, {600, 0.0067, "JPY"}, {19.99, 1.1, "eur"}}[g.IntN(3)]
		store, receipt := []string{"shop", "shop", "shop", "test"}[g.IntN(4)], g.Uint64()
		for again := range 1 + g.IntN(5)/4 { // a receipt may be sent again, as another event
			if log("purchase", "'session':%q,'price':%v,'currency':%q,'store':%q,'receipt':'%x'", session, price.amount, price.currency, store, receipt) && store != "test" && again == 0 {
				p.purchases = append(p.purchases, act{at, context, price.amount * price.worth})
			}
		}
	}
	for n := 0; at.Before(cut); n++ {
		for !exported(at) && at.Before(cut) {
			at = at.Add(day)
		}
		session, platform, version := fmt.Sprint("s", n), home, "1.0"
		if crosses && g.IntN(2) == 0 {
			platform = "pc"
		}
		if at.Sub(opening) > 25*day {
			version = "1.1"
		}
		context = map[string]string{"platform": platform, "country": country, "version": version}
		played := func(kind, fields string, args ...any) bool {
			logged := log(kind, "'session':'"+session+"'"+fields, args...)
			if logged {
				p.plays = append(p.plays, act{at: at, context: context})
			}
			return logged
		}
		played("session_start", ",'context':{'platform':%q,'country':%q,'version':%q,'device':'%x'}", platform, country, version, g.Uint64())
		if n == 0 {
			log("assignment", "'experiment':'everyone','variant':'%c'", 'a'+g.IntN(2))
		}
		for try := 0; try < 3 && !stuck && len(p.levels) < 4; try++ {
			at = at.Add(time.Duration(60+g.IntN(400)) * time.Second)
			chance := 0.9
			if home == "android" && len(p.levels) == 2 {
				chance = 0.35
			}
			if stuck = g.Float64() > chance || !played("level_complete", ",'level':%d,'seconds':%d", len(p.levels)+1, 30+g.IntN(300)); !stuck {
				p.levels = append(p.levels, at)
			}
		}
		if g.IntN(5) == 0 && exported(at) {
			buy(session)
			p.plays = append(p.plays, act{at: at, context: context})
		}
		log("metric", "'session':%q,'name':'best','value':%d", session, g.IntN(100))
		log("metric", "'session':%q,'name':'crashed','value':%t", session, g.IntN(10) == 0)
		at = at.Add(time.Duration(10+g.IntN(900)) * time.Second)
		if played("session_end", ""); sender != id && g.IntN(2) == 0 && exported(at) {
			sender = id
			log("alias", "'previous':%q", guest)
		}
		if g.Float64() > map[string]float64{"ios": 0.8, "android": 0.6, "pc": 0.85}[home] {
			break
		}
		at = at.Add(time.Duration(2+g.ExpFloat64()*40) * time.Hour)
	}
	if at = at.Add(20 * day); g.IntN(10) == 0 { // a server renews a subscription
		buy("")
	}
	return p
}

func (w *world) simulate(seed uint64, players int) *game {
	g := &game{Rand: rand.New(rand.NewPCG(seed, 1))}
	for i := range players {
		guest := ""
		if i%3 == 0 {
			guest = fmt.Sprint("guest-", i)
		}
		g.players = append(g.players, g.play(fmt.Sprint("p", i), guest))
	}
	for id, guest := range map[string]string{"staff:qa": "guest-of-qa", "tester": "", "at-home": "lab-tablet", "loadtest-1": "", "loadtest-2": ""} {
		uncounted := &game{Rand: rand.New(rand.NewPCG(seed, uint64(len(id))))}
		uncounted.play(id, guest)
		g.lines = append(g.lines, uncounted.lines...)
		g.lines = append(g.lines, line(id, opening.Add(40*day), "purchase", "'session':'x','price':5000"))
		if guest != "" {
			g.lines = append(g.lines, line(id, opening.Add(40*day), "alias", "'previous':%q", guest))
		}
	}
	const wrong = "'session':'wrong','context':{'platform':'ios'}"
	g.lines = append(g.lines,
		line("in-november", opening.AddDate(0, 8, 0), "session_start", wrong), line("p1", opening.AddDate(0, 8, 3), "session_start", wrong),
		line("in-1970", time.Unix(90, 0), "session_start", wrong), line("p2", time.Unix(3600, 0), "session_start", wrong))

	// Some events come twice, and some in a later import.
	var late []string
	for _, l := range g.lines {
		if g.IntN(20) > 0 {
			w.receive(l, imported)
		} else {
			late = append(late, l)
		}
		if g.IntN(20) == 0 {
			late = append(late, l)
		}
	}
	w.flush()
	for _, l := range late {
		w.receive(l, imported)
	}
	w.flush()
	return g
}

func within(at time.Time, s explore.Scope) bool { return !at.Before(s.From) && at.Before(s.To) }

// checkRevenue holds each figure of a metric to the game's books. group gives nothing for what is filtered out.
func (g *game) checkRevenue(w *world, m *explore.Metric, group func(map[string]string) string) {
	w.Helper()
	type key struct{ group, day string }
	dollars, active, payers := map[key]float64{}, map[key]map[int]bool{}, map[key]map[int]bool{}
	note := func(who map[key]map[int]bool, player int, a act) {
		if own, on := group(a.context), a.at.Format(time.DateOnly); within(a.at, m.Scope) && own != "" {
			for _, k := range []key{{"", ""}, {"", on}, {own, ""}, {own, on}} {
				if who[k] == nil {
					who[k] = map[int]bool{}
				}
				who[k][player], dollars[k] = true, dollars[k]+a.dollars
			}
		}
	}
	for i, p := range g.players {
		for _, a := range p.plays {
			note(active, i, a)
		}
		for _, a := range p.purchases {
			note(payers, i, a)
		}
	}
	check := func(k key, f explore.Figure) {
		w.Helper()
		w.same(fmt.Sprint(k, " players and payers"), []int{f.Players, f.Nonzero}, []int{len(active[k]), len(payers[k])})
		w.near(fmt.Sprint(k, " revenue"), f.Total, dollars[k])
		if f.Players > 0 {
			w.near(fmt.Sprint(k, " revenue a player"), f.Value, dollars[k]/float64(f.Players))
		}
		delete(dollars, k)
	}
	for _, s := range append(m.Groups, m.All) {
		check(key{s.Group, ""}, s.Figure)
		for _, d := range s.Days {
			check(key{s.Group, d.Day}, d.Figure)
		}
	}
	if len(dollars) > 0 && m.By != "" {
		w.Errorf("it lacks %v", dollars)
	}
}

// retained counts those of a platform, or of any, who began in some days: for whom the nth day is over, and who played on it.
func (g *game) retained(s explore.Scope, platform, cohort string, n int) (known, played int) {
	for _, p := range g.players {
		first := p.plays[0]
		from := first.at.Add(time.Duration(n) * day)
		if !within(first.at, s) || platform != "" && first.context["platform"] != platform || !strings.HasPrefix(first.at.Format(time.DateOnly), cohort) || from.Add(day).After(s.DataUntil) {
			continue
		}
		if known++; slices.ContainsFunc(p.plays, func(a act) bool { return within(a.at, explore.Scope{From: from, To: from.Add(day)}) }) {
			played++
		}
	}
	return known, played
}

func field(name string) func(map[string]string) string {
	return func(context map[string]string) string { return context[name] }
}

func TestAMessyExportGivesTheSimulationsOwnCounts(t *testing.T) {
	w := newWorld(t, gameConfig)
	g := w.simulate(1, 900)

	w.run("the latest days", func(w *world) {
		m := w.metric("revenue", "")
		w.same("its days", []time.Time{m.From, m.To}, []time.Time{opening.Add(21 * day), opening.Add(51 * day)})
		if m.DataUntil.After(cut) || m.DataUntil.Before(cut.Add(-12*time.Hour)) {
			w.Errorf("the data reach %v, and were cut at %v", m.DataUntil, cut)
		}
		w.same("the last two are partial", []bool{m.All.Days[28].Partial, m.All.Days[29].Partial}, "[false true]")
		w.says(m.Notes[0], "players who did not play in these days") // whose subscriptions were renewed
		w.same("its notes", m.Notes[1:], "[Nobody played on 2025-03-31. If events are missing there, retention across it is too low.]")
	})

	w.run("revenue", func(w *world) {
		for _, days := range []string{"", "&from=2025-03-01", "&from=2025-04-03&to=2025-04-04", "&from=2025-03-20T06:00:00Z&to=2025-04-08T18:30:00+02:00"} {
			g.checkRevenue(w, w.metric("revenue", "by=platform"+days), field("platform"))
		}
		g.checkRevenue(w, w.metric("revenue", "by=context.version&only=platform=ios, platform=pc&from=2025-03-10"), func(context map[string]string) string {
			return map[string]string{"ios": context["version"], "pc": context["version"]}[context["platform"]]
		})
	})

	w.run("a field with many values", func(w *world) {
		m := w.metric("revenue", "by=country&from=2025-03-01")
		sizes := map[string]int{}
		for _, p := range g.players {
			sizes[p.plays[0].context["country"]]++
		}
		shown, fewest := map[string]bool{}, math.MaxInt
		for _, s := range m.Groups[:explore.MaxGroups] {
			shown[s.Group], fewest = true, min(fewest, sizes[s.Group])
		}
		for country, size := range sizes {
			if !shown[country] && size > fewest {
				w.Errorf("%s has %d players, and is not among %v", country, size, shown)
			}
		}
		w.same("its values", m.Values, len(sizes))
		g.checkRevenue(w, m, func(context map[string]string) string {
			return map[bool]string{true: context["country"], false: explore.Other}[shown[context["country"]]]
		})
		m = w.metric("sessions", "by=device&from=2025-03-01")
		if rest := m.Groups[len(m.Groups)-1]; m.Values < 3000 || len(m.Groups) != 13 || rest.Group != explore.Other || *rest.Total != *m.All.Total-12 {
			w.Errorf("%d devices have the sessions %s", m.Values, totals(m))
		}
	})

	w.run("retention", func(w *world) {
		for _, n := range []int{1, 7, 30} {
			m := w.metric(fmt.Sprint("retention_day_", n), "by=platform&from=2025-03-01")
			w.same("its groups", len(m.Groups), 3)
			for _, s := range append(m.Groups, m.All) {
				for _, d := range append(s.Days, explore.Day{Figure: s.Figure}) {
					known, played := g.retained(m.Scope, s.Group, d.Day, n)
					w.same(fmt.Sprint(m.Metric, " ", s.Group, " ", d.Day), []int{d.Players, d.Nonzero}, []int{known, played})
				}
			}
		}
		r, err := w.explorer.Retention(w.Context(), w.query("only=platform=android&from=2025-03-08&to=2025-04-15"))
		w.must(err)
		w.same("its cohorts", []any{len(r.All.Days), r.All.Weeks[0].Name, len(r.All.Weeks)}, "[37 2025-04-14 7]")
		for _, c := range append(r.All.Days, r.All.Cohort) {
			for i, n := range explore.RetentionDays {
				known, played := g.retained(r.Scope, "android", c.Name, n)
				w.same(fmt.Sprint(c.Name, " day ", n), []int{c.Figures[i].Players, c.Figures[i].Nonzero}, []int{known, played})
			}
		}
	})

	w.run("the funnel", func(w *world) {
		f := w.funnel("onboarding", "by=platform&from=2025-03-05")
		want := map[string][]int{"": make([]int, 5), "ios": make([]int, 5), "android": make([]int, 5), "pc": make([]int, 5)}
		for _, p := range g.players {
			for step := 0; step <= len(p.levels) && within(p.plays[0].at, f.Scope); step++ {
				want[""][step]++
				want[p.plays[0].context["platform"]][step]++
			}
		}
		var worse []string
		for _, flow := range append(f.Groups, f.All) {
			w.same(flow.Group, players(flow), want[flow.Group])
			for i, step := range flow.Steps {
				if step.Elsewhere != nil {
					worse = append(worse, fmt.Sprint(flow.Group, " ", step.Where, " ", step.LosesMost))
				}
				var sum int
				for _, d := range flow.Days {
					sum += d.Players[i]
				}
				w.same("the sum of its days", sum, step.Players)
			}
		}
		// Level 4 takes a second session, for which fewer come back on android.
		w.same("what is worse in one group", worse, "[android event.level == 3 true android event.level == 4 false]")
		w.same("its notes", f.Notes, "[]")

		// ClickHouse's own function, on the events themselves.
		var counts []uint64
		w.must(report.NewService(w.Store, nil, embeddedtest.Logger(w)).RefreshLeftOut(w.Context()))
		w.must(w.QueryRow(w.Context(), `
			SELECT [countIf(steps >= 1), countIf(steps >= 2), countIf(steps >= 3)] FROM (
				SELECT windowFunnel(1000000000)(time::DateTime, type = 'level_complete' AND JSONExtractInt(extra, 'seconds') > 200, type = 'session_start', type = 'purchase') AS steps
				FROM events GLOBAL JOIN people ON events.player = people.id
				WHERE time >= '2025-03-10' AND time < '2025-04-10' AND people.player GLOBAL NOT IN (SELECT player FROM left_out)
				GROUP BY people.player)`).Scan(&counts))
		w.same("picked steps", players(w.funnel("picked", "players=all&from=2025-03-10&to=2025-04-10&step=level_complete where event.seconds > 200&step=session_start&step=purchase").All), counts)
	})

	w.run("the overview", func(w *world) {
		o := w.overview()
		g.checkRevenue(w, &explore.Metric{Scope: o.Scope, All: o.Revenue.All}, func(map[string]string) string { return "all" })
		began := map[string]int{}
		for _, p := range g.players {
			began[p.plays[0].at.Format(time.DateOnly)]++
		}
		for i, d := range o.Days {
			w.same(d.Day, []int{d.Players, d.New}, []int{o.Revenue.All.Days[i].Players, began[d.Day]})
		}
		cohorts := map[string]int{}
		for _, c := range o.Cohorts.Days {
			cohorts[c.Name] = c.Players
		}
		if !maps.Equal(cohorts, began) || len(cohorts) != 50 {
			w.Errorf("the cohorts are %v, want %v", cohorts, began)
		}
	})

	w.run("each figure is the report's", func(w *world) {
		for _, to := range []time.Time{opening.Add(51 * day), opening.Add(27 * day)} {
			r, err := report.NewService(w.Store, nil, embeddedtest.Logger(w)).Report(w.Context(), nil, "everyone", report.Options{To: to})
			w.must(err)
			pooled := func(name string) (n int, sum float64) {
				for _, s := range r.Metrics[name].Variants {
					n, sum = n+s.N, sum+s.Sum
				}
				return n, sum
			}
			days := "from=2025-03-01&to=" + to.Format(time.DateOnly)
			names := []string{"revenue", "bought", "sessions", "playtime_minutes", "levels", "best", "crashed", "onboarding"}
			if to.After(cut) { // a report stops following its players at its end, and Explore does not
				names = append(names, "retention_day_1", "retention_day_7", "first_week")
			}
			for _, name := range names {
				n, sum := pooled(name)
				m := w.metric(name, days)
				w.same(name+" players", m.All.Players, n)
				w.near(name, m.All.Value, sum/float64(n))
			}
			for name, parts := range map[string][2]string{"arppu": {"revenue", "bought"}, "levels_a_session": {"levels", "sessions"}} {
				_, part := pooled(parts[0])
				_, whole := pooled(parts[1])
				w.near(name, w.metric(name, days).All.Value, part/whole)
			}
		}
	})

	w.run("every kind by day and by platform", func(w *world) {
		var p90 float64
		w.must(w.QueryRow(w.Context(), `SELECT toFloat64(arraySort(groupArray(JSONExtractInt(extra, 'seconds')))[toUInt64(ceil(0.9 * count()))]) FROM events
			WHERE type = 'level_complete' AND toDate(time) = '2025-04-02' AND match(player, '^(p|guest-)[0-9]')`).Scan(&p90))
		w.near("a percentile", w.metric("slow", "from=2025-04-01").All.Days[1].Value, p90)

		// The same count, from the facts and from SQL.
		w.configure(strings.Replace(gameConfig, "  best:", "  counted: {event: level_complete}\n  best:", 1))
		inSQL, counted := w.metric("levels", "by=platform"), w.metric("counted", "by=platform")
		for i, s := range counted.Groups {
			for j, d := range s.Days {
				w.near(s.Group+" "+d.Day, inSQL.Groups[i].Days[j].Total, *d.Total)
			}
		}
		for _, name := range []string{"sessions", "playtime_minutes"} {
			m, sum := w.metric(name, "by=platform"), 0.0
			for _, s := range m.Groups {
				for _, d := range s.Days {
					sum += *d.Total
				}
			}
			w.near(name+" of all groups and days", m.All.Total, sum)
		}
	})
}
