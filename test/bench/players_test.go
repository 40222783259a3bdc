package bench

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline"
)

// manyExperiments is a config with 50 experiments and 200 flags.
func manyExperiments() string {
	yaml := "experiments:\n"
	for i := range 50 {
		yaml += fmt.Sprintf("  - {id: x%d, when: context.level > 1, variants: [{name: a, params: {n: 1}}, {name: b, params: {n: 2}}]}\n", i)
	}
	yaml += "flags:\n"
	for i := range 200 { // a quarter have a rule, each with a condition of its own
		rules := "[]"
		if i%4 == 0 {
			rules = fmt.Sprintf(`[{when: context.platform == "phone" && context.level >= %d, traffic: 50%%, value: true}]`, i/4)
		}
		yaml += fmt.Sprintf("  flag_%d: {value: false, rules: %s}\n", i, rules)
	}
	return yaml
}

// BenchmarkAssignments asks for known players' assignments in 50 experiments and 200 flags, and calls a handler that does nothing.
func BenchmarkAssignments(b *testing.B) {
	const clients, players = 64, 2000
	calls := Scaled(100_000) // enough for each side to meet several collections
	r := apptest.StartOn(b, embeddedtest.Start(b), apptest.Config(b, manyExperiments()), app.Learner, func(p *app.Process) error {
		p.Router.Handle("POST /nothing", func(_ http.ResponseWriter, r *http.Request) error {
			_, err := io.Copy(io.Discard, r.Body)
			return err
		})
		return nil
	})
	ask := func(path string, calls int) (rate, p99 float64) {
		return drive(clients, calls, func(i int) {
			n := i % players
			post(b, r, path, fmt.Appendf(nil, `{"player":"p%d","context":{"platform":%q,"level":%d,"device":"model-%[1]d"}}`, n, []string{"phone", "pc", "console"}[n%3], 2+n/3%60))
		})
	}
	apptest.Post[api.Assignments](r, "/v1/assignments", `{"player":"first"}`)
	ask("/v1/assignments", players)
	for b.Loop() {
		var rates, ratios []float64
		for range rounds {
			_, floor := ask("/nothing", calls)
			rate, p99 := ask("/v1/assignments", calls)
			rates, ratios = append(rates, rate), append(ratios, p99/floor)
		}
		b.ReportMetric(median(rates), "answers/s")
		b.ReportMetric(median(ratios), "x-p99")
	}
}

// BenchmarkPlayers has a learner fold a board for each of a million players, and another for ten million. It measures
// the heap, a restart with the disk, and boards for players who are not in memory against boards for the same players once they are.
func BenchmarkPlayers(b *testing.B) {
	for _, millions := range []int{1, 10} {
		b.Run(fmt.Sprint(millions, "M"), func(b *testing.B) {
			for b.Loop() {
				holdPlayers(b, Scaled(millions*1e6))
			}
		})
	}
}

func holdPlayers(b *testing.B, players int) {
	stack, cfg, folder := embeddedtest.Start(b), apptest.Config(b, "quests: quests.csv"), b.TempDir()
	var r *apptest.Running
	start := func() {
		r = apptest.StartOn(b, stack, cfg, app.StateIn(folder), app.Learner)
		awaitLearner(b, r)
	}
	logBoards(b, stack.Log, players)
	seconds, heap := measure(start)
	b.ReportMetric(float64(players)/seconds, "players/s")
	b.ReportMetric(heap, "heap-MB")
	b.ReportMetric(coldOverWarm(b, r, players), "x-p99-not-in-memory")

	var restarts []float64
	for range 5 {
		_ = r.Stop()
		seconds, _ := measure(start)
		restarts = append(restarts, seconds)
	}
	b.ReportMetric(median(restarts), "restart-s")
	_ = r.Stop()
}

func ready(r *apptest.Running) bool {
	status, _ := r.Do("GET", "/readyz", nil)
	return status == http.StatusOK
}

func logBoards(b *testing.B, log *pipeline.Log, players int) {
	var entries []pipeline.Entry
	for n := range players {
		player := fmt.Sprint("p", n)
		var quests []string
		for i, kind := range []string{"kill", "craft", "build"} {
			quests = append(quests, fmt.Sprintf(`{"id":"%s-%02d","type":%[1]q}`, kind, 1+(n+7*i)%20))
		}
		entries = append(entries, pipeline.Valid(player, fmt.Appendf(nil,
			`{"id":"b","type":"quest_proposal","time":%d,"player":%q,"proposal":"b","quests":[%s]}`, 1767225600+n/10, player, strings.Join(quests, ","))))
		if len(entries) == 4000 || n == players-1 {
			if err := log.Append(b.Context(), entries...); err != nil {
				b.Fatal(err)
			}
			entries = nil
		}
	}
}

// coldOverWarm asks twice for boards of the same scattered players. The first time reads them from disk.
func coldOverWarm(b *testing.B, r *apptest.Running, players int) float64 {
	const clients, calls = 64, 5000
	var ratios []float64
	for round := range 5 {
		ask := func(id string) float64 {
			_, p99 := drive(clients, calls, func(i int) {
				post(b, r, "/v1/proposals", fmt.Appendf(nil, `{"player":"p%d","id":%q}`, (round*calls+i)*scatter%players, id))
			})
			return p99
		}
		cold := ask("cold")
		ratios = append(ratios, cold/ask("warm"))
	}
	return median(ratios)
}
