package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/quest"
)

// vw is a running testdata/vw.py.
type vw struct {
	world *World
	in    *json.Encoder
	out   *json.Decoder
}

func startVW(tb testing.TB, options string, world *World) (peer *vw, stop func()) {
	python := os.Getenv("QUESTLOG_TEST_VW")
	if python == "" {
		tb.Skip("set QUESTLOG_TEST_VW to a Python that has the package vowpalwabbit")
	}
	var quests []map[string]any
	for _, q := range world.quests {
		attributes := slices.Concat([]string{string(q.Type)}, slices.Sorted(maps.Values(q.Tags)), q.RewardItems())
		quests = append(quests, map[string]any{"id": q.ID, "type": q.Type, "attributes": attributes})
	}
	command := exec.CommandContext(tb.Context(), python, "testdata/vw.py", options)
	command.Stderr = os.Stderr
	in := must(command.StdinPipe())
	peer = &vw{world, json.NewEncoder(in), json.NewDecoder(must(command.StdoutPipe()))}
	must(0, errors.Join(command.Start(), peer.in.Encode(quests)))
	return peer, func() { must(0, errors.Join(in.Close(), command.Wait())) }
}

func (v *vw) send(do string, number int, p *Player, quests []int, rewards []float64) {
	context := []string{}
	for _, field := range slices.Sorted(maps.Keys(p.Context)) {
		context = append(context, p.Context[field].Text)
	}
	must(0, v.in.Encode(map[string]any{"do": do, "player": number, "context": context, "quests": quests, "rewards": rewards}))
}

// ask sends the quests that the player may be shown, and reads the answer.
func (v *vw) ask(do string, number int, p *Player, answer any) {
	var allowed []int
	for i, q := range v.world.quests {
		if !slices.Contains(p.Exclude(), q.ID) {
			allowed = append(allowed, i)
		}
	}
	v.send(do, number, p, allowed, nil)
	must(0, v.out.Decode(answer))
}

// play has the peer direct a game, and be rewarded for each accept or, if players have moods, for another board.
// It returns the share of quests accepted, and how long the later half of the players stayed.
func (v *vw) play(players, boards int) (acceptance, stay *Estimate) {
	var accepted, stayed abtest.Ratio
	for first := 0; first < players; first += v.world.Wave() {
		wave := make([]*Player, min(v.world.Wave(), players-first))
		for i := range wave {
			wave[i] = v.world.Player(first + i)
		}
		for range boards {
			for i, p := range wave {
				if p == nil {
					continue
				}
				var (
					places  []int
					board   []quest.ID
					rewards []float64
				)
				v.ask("choose", first+i, p, &places)
				for _, place := range places {
					board = append(board, v.world.quests[place].ID)
				}
				response := p.Respond(board, bandit.DefaultMaxActive)
				for _, id := range board {
					good := p.habits.Mood == nil && slices.Contains(response.Accepted, id) || p.habits.Mood != nil && !response.Leaves
					rewards = append(rewards, map[bool]float64{true: 1}[good])
				}
				v.send("learn", first+i, p, places, rewards)
				if accepted.Add(float64(len(response.Accepted)), float64(len(board))); response.Leaves || p.boards == boards {
					if wave[i] = nil; first+i >= players/2 {
						stayed.Add(float64(p.boards), 1)
					}
				}
			}
		}
	}
	return EstimateOf(&accepted), EstimateOf(&stayed)
}

func playVW(t *testing.T, options string, world *World, players, boards int) (acceptance, stay *Estimate) {
	peer, stop := startVW(t, options, world)
	defer stop()
	return peer.play(players, boards)
}

func TestPlayersStayAsLongAsUnderVowpalWabbitAtItsBest(t *testing.T) {
	settings := []string{"--softmax --lambda 60 -l 0.05", "--softmax --lambda 150 -l 0.05", "--softmax --lambda 150 -l 0.01", "--softmax --lambda 400 -l 0.01", "--softmax --lambda 60 -l 0.01", "--softmax --lambda 25 -l 0.2"}
	for _, pop := range append(heldOut(), mustFind(t, "lasting")) {
		t.Run(pop.Name, func(t *testing.T) {
			best := new(Estimate)
			for _, options := range settings {
				_, got := playVW(t, options, pop.World(nil, 1), 3000, 60)
				if t.Logf("%s: %.1f", options, got.Value); got.Value > best.Value {
					best = got
				}
			}
			results := resultsOf(t, Plan{Directors: []string{bandit.Random, bandit.Adaptive}, Populations: []Population{pop}, Players: 3000, Boards: 60, Seed: 1})
			adaptive := results[bandit.Adaptive].Stay
			t.Logf("random %.1f, Vowpal Wabbit %.1f, adaptive %.1f, oracle %.1f", *results[bandit.Random].Stay, *best, *adaptive, results["oracle"].Stay.Value)
			if adaptive.CI[1] < best.CI[0] {
				t.Error("adaptive is worse")
			}
		})
	}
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
				got, _ := playVW(t, options, pop.World(nil, 1), c.players, c.boards)
				best = max(best, got.Value)
				t.Logf("%s: %.3f", options, got.Value)
			}
			spans := lastSpans(t, Plan{Directors: []string{bandit.Random, bandit.Adaptive, "oracle"}, Populations: []Population{pop}, Players: c.players, Boards: c.boards, Seed: 1})
			adaptive := spans[bandit.Adaptive].Acceptance.Value
			t.Logf("random %.3f, Vowpal Wabbit %.3f, adaptive %.3f, oracle %.3f", spans[bandit.Random].Acceptance.Value, best, adaptive, spans["oracle"].Acceptance.Value)
			if adaptive < best {
				t.Error("adaptive is worse")
			}
		})
	}
}

// BenchmarkChoose draws a board, with its chances and reasons, for a player who has seen ten, while the goal steers. With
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
			request.Effects = &goal.Effects{Goal: goal.Goal{Name: goal.Stay}, Quests: map[quest.ID]goal.Effect{}, Usual: 0.02, Repeated: -0.01, Sated: -0.01, Belief: 1, Exploration: 0.1}
			for _, q := range world.Catalog.Quests() {
				request.Effects.Quests[q.ID] = goal.Effect{Mean: 0.02 + 0.02*rng.NormFloat64(), Variance: 1e-4, VarianceApart: 1e-4}
			}
			before := embeddedtest.CPU(b)
			for b.Loop() {
				must(director.Propose(&players[0], model, request, rng))
			}
			ours := (embeddedtest.CPU(b) - before).Seconds() / float64(b.N)
			b.ReportMetric(1e6*ours, "cpu-µs/op")
			if os.Getenv("QUESTLOG_TEST_VW") != "" {
				peer, stop := startVW(b, "--softmax --lambda 60 -l 0.2", world)
				defer stop()
				peer.play(5, 10)
				for _, mode := range []string{"text", "parsed"} {
					var seconds float64
					peer.ask(mode, 0, world.Player(0), &seconds)
					b.ReportMetric(seconds/ours, "vw-"+mode+"/ours")
				}
			}
		})
	}
}
