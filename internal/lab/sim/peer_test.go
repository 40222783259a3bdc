package sim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
)

// runVW plays Vowpal Wabbit on a game, and returns the number that testdata/vw.py prints.
func runVW(tb testing.TB, mode, options string, world *World, players, boards int) float64 {
	python := os.Getenv("QUESTLOG_TEST_VW")
	if python == "" {
		tb.Skip("set QUESTLOG_TEST_VW to a Python that has the package vowpalwabbit")
	}
	var quests, people []map[string]any
	for _, q := range world.quests {
		quests = append(quests, map[string]any{"id": q.ID, "type": q.Type, "traits": []string{string(q.Type), q.Tags["zone"], q.Tags["difficulty"], q.Rewards[0].Item}})
	}
	for i := range players {
		p := world.Player(i)
		var accept []float64
		for _, taste := range p.tastes {
			accept = append(accept, taste.Accept)
		}
		people = append(people, map[string]any{"context": slices.Collect(maps.Values(p.Context)), "accept": accept})
	}
	command := exec.CommandContext(tb.Context(), python, "testdata/vw.py", mode, options)
	command.Stdin, command.Stderr = bytes.NewReader(must(json.Marshal(map[string]any{"quests": quests, "players": people, "boards": boards}))), os.Stderr
	return must(strconv.ParseFloat(strings.TrimSpace(string(must(command.Output()))), 64))
}

func TestAdaptiveIsNoWorseThanVowpalWabbitAtItsBest(t *testing.T) {
	settings := []string{"--softmax --lambda 60 -l 0.2", "--softmax --lambda 60 -l 0.05", "--softmax --lambda 25 -l 0.2", "--softmax --lambda 25 -l 0.5", "--softmax --lambda 12 -l 0.2", "--softmax --lambda 150 -l 0.05"}
	for _, c := range []struct {
		name            string
		game            Variety
		players, boards int
	}{
		{"varied", Varied, 400, 20},
		{"small", Variety{40, 3, 3, 2, 4, 2, -1.5, 0.3, 0.7, 1.3, 0.2, 0.3, 0.4, 0.8}, 200, 30},
		{"large", Variety{300, 8, 12, 4, 15, 5, -2.8, 1.1, 0.3, 0.4, 0.8, 0.4, 0.6, 1.6}, 400, 10},
		{"rare", Variety{80, 5, 4, 3, 6, 4, -4, 0.6, 0.5, 0.5, 0.3, 1, 1.3, 0.5}, 1600, 4},
	} {
		t.Run(c.name, func(t *testing.T) {
			pop, best := c.game.Population(), 0.0
			for _, options := range settings {
				got := runVW(t, "play", options, pop.World(nil, 1), c.players, c.boards)
				best = max(best, got)
				t.Logf("%s: %.3f", options, got)
			}
			spans := lastSpans(t, Plan{Directors: []string{bandit.Random, bandit.Adaptive}, Populations: []Population{pop}, Players: c.players, Boards: c.boards, Seed: 1})
			adaptive := spans[bandit.Adaptive].Acceptance.Value
			t.Logf("random %.3f, Vowpal Wabbit %.3f, adaptive %.3f, oracle %.3f", spans[bandit.Random].Acceptance.Value, best, adaptive, spans["oracle"].Acceptance.Value)
			if adaptive < best {
				t.Error("adaptive is worse")
			}
		})
	}
}

// BenchmarkChoose draws a board, with its chances and reasons, for a player who has seen ten. With
// QUESTLOG_TEST_VW it also gives Vowpal Wabbit's time to score the same quests, as a multiple of that.
func BenchmarkChoose(b *testing.B) {
	for _, quests := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint("quests=", quests), func(b *testing.B) {
			game := Varied
			game.Quests = quests
			world := game.Population().World(nil, 1)
			census, players := bandit.NewCensus(nil), make([]bandit.Player, 300)
			logger := Game{World: world, Director: must(bandit.NewDirector(bandit.Random, bandit.Rules{}, world.Catalog))}
			must(0, logger.Play(b.Context(), len(players), 10, func(turn *Turn) {
				for _, e := range turn.Events {
					census.Apply(&players[turn.Player], e)
				}
			}, nil))
			director, model := must(bandit.NewDirector(bandit.Adaptive, bandit.Rules{}, world.Catalog)), bandit.NewModel(census.Tally())
			request, rng := bandit.Request{Context: world.Player(0).Context}, rand.New(rand.NewPCG(1, 1))
			before := embeddedtest.CPU(b)
			for b.Loop() {
				must(director.Propose(&players[0], model, request, rng))
			}
			ours := (embeddedtest.CPU(b) - before).Seconds() / float64(b.N)
			b.ReportMetric(1e6*ours, "cpu-µs/op")
			if os.Getenv("QUESTLOG_TEST_VW") != "" {
				for _, mode := range []string{"text", "parsed"} {
					b.ReportMetric(runVW(b, mode, "--softmax --lambda 60 -l 0.2", world, 5, 10)/ours, "vw-"+mode+"/ours")
				}
			}
		})
	}
}
