package bench

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline"
)

// scatter is a prime. Multiplying by it mixes veterans, who have the lowest numbers, among the rest.
const scatter = 7919

// learnerOf returns a learner that has caught up on players like a live game's. All have played a round,
// those with odd numbers as guests who then logged in, and the first are veterans.
func learnerOf(b *testing.B, stack *embeddedtest.Stack, cfg *config.Config, players, veterans int, parts ...app.Part) *apptest.Running {
	fill(b, stack.Log, func(yield func(string, []byte) bool) {
		rng := rand.New(rand.NewPCG(1, 1))
		for number := range players {
			account := fmt.Sprintf("player-%07d", number)
			first := account
			if number%2 == 1 {
				first = strings.Replace(account, "player", "guest", 1)
				yield(account, eventAt(rng, account, first, number, 9))
			}
			for turn := 1; turn < 9; turn++ {
				yield(first, eventAt(rng, first, "", number, turn))
			}
		}
	})
	fill(b, stack.Log, QuestRounds(veterans, 1, VeteranRounds))
	r := apptest.StartOn(b, stack, cfg, append(parts, app.Learner)...)
	awaitLearner(b, r)
	return r
}

func awaitLearner(b *testing.B, r *apptest.Running) {
	for !ready(r) || lag(b, r.Log, pipeline.LearnerGroup) > 0 {
		time.Sleep(5 * time.Millisecond)
	}
}

var boardsAsked atomic.Int64

// askBoard asks for a new board, with an id and a context.
func askBoard(b *testing.B, r *apptest.Running, number int) {
	post(b, r, "/v1/proposals", fmt.Appendf(nil, `{"player":"player-%07d","id":"b%d","context":{"level":%d,"platform":%q}}`,
		number, boardsAsked.Add(1), 1+number%40, []string{"phone", "pc", "console"}[number%3]))
}

// BenchmarkLoggedIn asks for the boards, and the assignments, of players who have logged in, and of as many who have not.
// The sides take many short turns, in random order. A collection or a snapshot may fall in either's, so the median ratio is reported.
func BenchmarkLoggedIn(b *testing.B) {
	const clients, turns, calls, players = 64, 31, 2000, 4000
	cfg := apptest.Config(b, "quests: "+largeCatalog(b)+"\n"+manyExperiments())
	r := learnerOf(b, embeddedtest.Start(b), cfg, players, players/10)
	paths := map[string]func(number int){
		"boards": func(number int) { askBoard(b, r, number) },
		"assignments": func(number int) {
			post(b, r, "/v1/assignments", fmt.Appendf(nil, `{"player":"player-%07d","context":{"platform":"phone","level":3}}`, number))
		},
	}
	for b.Loop() {
		for _, name := range []string{"boards", "assignments"} {
			drive(clients, players, paths[name])
			awaitLearner(b, r)
			var ratios []float64
			for range turns {
				var p99s [2]float64
				for _, loggedIn := range rand.Perm(2) {
					_, p99s[loggedIn] = drive(clients, calls, func(i int) { paths[name](2*i*scatter%players + loggedIn) })
				}
				ratios = append(ratios, p99s[1]/p99s[0])
			}
			b.ReportMetric(median(ratios), name+"-x-p99")
		}
	}
}

// BenchmarkSizing gives a learner the mix of docs/operations.md: boards from 1,000 quests, with 12 other events for each, from players of
// whom half are veterans, too many to stay in memory. It reports the cores that 8,300 boards a second take, the broker and the clients included.
func BenchmarkSizing(b *testing.B) {
	const clients, players, boards, eventsPerBoard, sentTogether = 64, 6000, 24_000, 12, 20
	r := learnerOf(b, embeddedtest.Start(b), apptest.Config(b, "quests: "+largeCatalog(b)), players, players/2)
	next, stop := iter.Pull2(someTurns(players, VeteranRounds, 1<<20, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10))
	defer stop()
	for b.Loop() {
		batches := make([][]pipeline.Entry, boards/sentTogether)
		for i := range boards * eventsPerBoard {
			player, data, _ := next()
			batch := &batches[i/eventsPerBoard/sentTogether]
			*batch = append(*batch, pipeline.Valid(player, data))
		}
		before := embeddedtest.CPU(b)
		drive(clients, boards, func(i int) {
			if askBoard(b, r, i*scatter%players); i%sentTogether == 0 {
				if err := r.Log.Append(b.Context(), batches[i/sentTogether]...); err != nil {
					b.Error(err)
				}
			}
		})
		awaitLearner(b, r)
		perBoard := (embeddedtest.CPU(b) - before).Seconds() / boards
		b.ReportMetric(1e6*perBoard, "cpu-us/board")
		b.ReportMetric(8300*perBoard, "cores")
	}
}
