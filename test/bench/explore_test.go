package bench

import (
	"bytes"
	"fmt"
	"net/url"
	"slices"
	"testing"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/explore"
)

const exploreConfig = `
metrics:
  revenue: {event: purchase, field: price, where: event.store != "test", once_per: receipt}
  large: {event: purchase, field: price, percentile: 95}
funnels: {shop: [session_start, quest_accept, {event: quest_submit, where: event.quest != "kill-01"}, {event: purchase, where: event.price > 18}]}`

// withContext is withShop, with a context on each session_start.
func withContext(players int) func(n int, line []byte) []byte {
	shop := withShop(players)
	return func(n int, line []byte) []byte {
		if before, after, starts := bytes.Cut(line, []byte(`"session_start"`)); starts {
			number := n % players
			return fmt.Appendf(nil, `%s"session_start","context":{"platform":%q,"version":"1.%d","city":"city-%d"}%s`,
				before, []string{"ios", "android", "pc"}[number%3], n/players/200, number*number%2003, after)
		}
		return shop(n, line)
	}
}

// explore returns each of Explore's kinds of query on January 2026, by name.
// With first, each goes to a new service, which must also find how far the data reach.
func (d *database) explore(players int, first bool) map[string]func() {
	c, err := config.Parse([]byte(exploreConfig), "bench.yaml")
	d.must(err)
	newService := func() *explore.Service { return explore.NewService(d.store, func() *config.Config { return c }) }
	queries, running := map[string]func(){}, newService()
	for name, asked := range map[string][2]string{
		"playtime": {"playtime_minutes", ""}, "revenue": {"revenue", "by=platform"}, "percentile": {"large", "by=version&only=platform=ios&only=platform=pc&only=platform=android"},
		"cities": {"revenue", "by=city"}, "retention": {"", "by=platform"}, "funnel": {"shop", "by=platform"},
	} {
		parameters, _ := url.ParseQuery(asked[1] + "&from=2026-01-01&to=2026-02-01")
		q, err := explore.ParseQuery(parameters)
		d.must(err)
		queries[name] = func() {
			s := running
			if first {
				s = newService()
			}
			var counted int
			switch name {
			case "retention":
				r, err := s.Retention(d.Context(), q)
				d.must(err)
				counted = r.All.Players
			case "funnel":
				f, err := s.Funnel(d.Context(), asked[0], q)
				d.must(err)
				counted = f.All.Steps[0].Players
			default:
				m, err := s.Metric(d.Context(), asked[0], q)
				d.must(err)
				counted = m.All.Players
			}
			if counted > players || counted < players/2 {
				d.Fatalf("%s counts %d players of %d", name, counted, players)
			}
		}
	}
	return queries
}

// reportRatios reports the CPU time of each query over its peer's, and the highest of those.
func (d *database) reportRatios(unit string, turns int, queries map[string]func(), peer func(name string) func()) {
	var ratios []float64
	for name, query := range queries {
		ratio := d.inTurns(name, turns, d.timer(query), d.timer(peer(name)))
		ratios = append(ratios, ratio)
		d.ReportMetric(ratio, name+"-"+unit)
	}
	d.ReportMetric(slices.Max(ratios), "worst-"+unit)
}

// BenchmarkExplore times its queries on 10 million events of players with 500 each.
func BenchmarkExplore(b *testing.B) {
	count := Scaled(10_000_000)
	for b.Loop() {
		d, players := newDatabase(b), count/500
		d.insert(telemetry(count, players, withContext(players)))
		d.settle()
		d.reportRatios("x-scan", 7, d.explore(players, true), func(string) func() { return d.query(scan) })
	}
}

// BenchmarkOtherDays times them with and without other days that hold 10 times more: five earlier
// months of other players, whose ids lie among the month's own, and five later months of the same ones.
func BenchmarkOtherDays(b *testing.B) {
	const each = 200
	players := Scaled(5000)
	for b.Loop() {
		add := func(d *database, month, id string) {
			rewrite := withContext(players)
			d.insert(telemetry(players*each, players, func(n int, line []byte) []byte {
				line = bytes.Replace(rewrite(n, line), []byte(`"time":"2026-01`), []byte(`"time":"`+month), 1)
				return bytes.Replace(line, []byte(`","session":"`), []byte(id+`","session":"`+month), 1)
			}))
		}
		alone, crowded := newDatabase(b), newDatabase(b)
		add(alone, "2026-01", "")
		add(crowded, "2026-01", "")
		for month := 4; month <= 8; month++ {
			add(crowded, fmt.Sprint("2025-0", month), fmt.Sprint("-", month))
			add(crowded, fmt.Sprint("2026-0", month), "")
		}
		alone.settle()
		crowded.settle()
		for unit, first := range map[string]bool{"x-alone": false, "first-x-alone": true} {
			peers := repeated(alone.explore(players, first))
			crowded.reportRatios(unit, 5, repeated(crowded.explore(players, first)), func(name string) func() { return peers[name] })
		}
	}
}

// repeated has each query run several times over, as ClickHouse's time is counted only in hundredths of a second.
func repeated(queries map[string]func()) map[string]func() {
	for name, query := range queries {
		queries[name] = func() {
			for range 6 {
				query()
			}
		}
	}
	return queries
}
