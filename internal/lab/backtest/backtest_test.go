package backtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/lab/sim"
)

var catalog = sim.NightingaleCatalog()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// loggedPlayer is a simulated player and what was logged of them.
type loggedPlayer struct {
	player *sim.Player
	events []Logged
}

// playtest logs a director's boards for players with a favourite type, who stay for 2 to 15 boards.
func playtest(director string, players int, seed uint64) []loggedPlayer {
	pop, rng := must(sim.FindPopulation("favourite")), rand.New(rand.NewPCG(seed, 0))
	pop.Stays = []int{2, 5, 10, 15}
	game := sim.Game{Director: must(bandit.NewDirector(director, bandit.Rules{}, catalog))}
	log := make([]loggedPlayer, players)
	for i := range log {
		p := &log[i]
		p.player = pop.NewPlayer(catalog.Types(), rng)
		must(0, game.Play(p.player, 15, rng, func(turn sim.Turn) {
			for _, e := range turn.Events {
				p.events = append(p.events, Logged{Player: fmt.Sprintf("%s-%04d", director, i), Event: e, Available: turn.Board.Available})
			}
		}))
	}
	return log
}

func judge(director string, rules bandit.Rules, log []loggedPlayer, edit func(*Logged)) *Result {
	b := must(New(director, rules, catalog))
	for _, p := range log {
		for _, e := range p.events {
			if edit != nil {
				edit(&e)
			}
			b.Observe(e)
		}
	}
	return b.Result()
}

// truth puts the director in the logger's place before each board, and asks the
// simulated player what share of its quests they would accept. It uses no propensity.
func truth(name string, log []loggedPlayer, rng *rand.Rand) float64 {
	director := must(bandit.NewDirector(name, bandit.Rules{}, catalog))
	var earlier bandit.Population
	var accepted, shown float64
	for _, p := range log {
		var state bandit.Player
		for _, e := range p.events {
			if e.Kind == bandit.Proposed {
				types := typesOf(must(director.Propose(&state, &earlier, bandit.Request{}, rng)).Offers())
				expected, _ := p.player.Expected(types)
				accepted, shown = accepted+expected, shown+float64(len(types))
			}
			state.Apply(bandit.Rules{}, e.Event)
		}
		earlier.Add(&state)
	}
	return accepted / shown
}

func TestIntervalCoversTheTruth95TimesIn100(t *testing.T) {
	runs, tested := 80, []string{bandit.Adaptive}
	if os.Getenv("QUESTLOG_TEST_LONG") == "1" {
		runs, tested = 1000, bandit.Names()
	}
	for _, director := range tested {
		var estimates []*sim.Estimate
		want, rng := 0.0, rand.New(rand.NewPCG(1, 1))
		for run := range runs {
			log := playtest(bandit.Random, 150, uint64(run))
			want += truth(director, log, rng) / float64(runs)
			if e := judge(director, bandit.Rules{}, log, nil).Logs[0].Estimate; e != nil {
				estimates = append(estimates, e)
			}
		}
		var covered, squaredError, margin float64
		n := float64(len(estimates))
		for _, e := range estimates {
			if e.CI[0] <= want && want <= e.CI[1] {
				covered++
			}
			squaredError += (e.Value - want) * (e.Value - want) / n
			margin += (e.CI[1] - e.Value) / n
		}
		t.Logf("%s from random's boards: truth %.3f, covered by %v of %v intervals; %v logs declined", director, want, covered, n, float64(runs)-n)
		if n < 0.5*float64(runs) || math.Abs(covered/n-0.95) > 3*math.Sqrt(0.95*0.05/n) {
			t.Error("want about 95%")
		}
		if width := margin / (1.96 * math.Sqrt(squaredError)); width < 0.75 || width > 1.3 {
			t.Errorf("intervals are %.2f times as wide as the errors call for", width)
		}
	}
}

func TestDirectorJudgedByItsOwnLogGetsWhatWasLogged(t *testing.T) {
	for _, director := range bandit.Names() {
		log := judge(director, bandit.Rules{}, playtest(director, 100, 1), nil).Logs[0]
		if log.Estimate == nil || math.Abs(log.Estimate.Value-log.Logged.Value) > 1e-9 || math.Abs(log.EffectiveSampleSize-float64(log.Boards)) > 1e-6 {
			t.Errorf("%s: %+v", director, log)
		}
	}
}

func TestReusedProposalIDsAndLongHistoriesAreScored(t *testing.T) {
	log := playtest(bandit.Random, 1200, 1)
	want := judge(bandit.Random, bandit.Rules{}, log, nil).Logs[0]
	// Thirty players become one, who counts boards from 1 again in each session.
	events := int64(0)
	got := judge(bandit.Random, bandit.Rules{}, log, func(e *Logged) {
		var number int
		must(fmt.Sscanf(e.Player, "random-%d", &number))
		events++
		e.Player, e.Key, e.Time = fmt.Sprint(number/30), uint64(events), events
	}).Logs[0]
	if got.Players != 40 || got.Boards != want.Boards || got.Logged.Value != want.Logged.Value {
		t.Errorf("got %+v, want %+v", got.Logged, want.Logged)
	}
}

func TestDeclinesWithTheReason(t *testing.T) {
	for _, c := range []struct {
		logger, director string
		players          int
		rules            bandit.Rules
		edit             func(*Logged)
		want             string
	}{
		{logger: bandit.Random, director: bandit.Adaptive, players: 0, want: "no quest boards are stored"},
		{logger: bandit.Random, director: bandit.Adaptive, players: 10, want: "needs 20 players, and these boards have 10"},
		{logger: bandit.Random, director: bandit.Adaptive, players: 25, want: "an estimate needs 50 from 20"},
		{logger: bandit.Random, director: bandit.Adaptive, players: 50, rules: bandit.Rules{Size: 4}, want: "check that board.size"},
		{logger: bandit.Adaptive, director: bandit.Random, players: 300, want: "would have 3 quests of their commonest type"},
		{logger: bandit.CMAB, director: bandit.Adaptive, players: 1000, want: "had no chance of being shown"},
		{logger: bandit.Random, director: bandit.Random, players: 100, edit: func(e *Logged) { e.Propensity /= 9 }, want: "the weights average 9"},
		{logger: bandit.Random, director: bandit.Random, players: 100, edit: func(e *Logged) { e.Propensity = 0 }, want: "has a propensity"},
	} {
		result := judge(c.director, c.rules, playtest(c.logger, c.players, 1), c.edit)
		said := strings.Join(strings.Fields(fmt.Sprint(result.Text(), result.Err())), " ")
		if result.Err() == nil || !strings.Contains(said, c.want) {
			t.Errorf("want %q in: %s", c.want, said)
		}
	}
}

func TestLoggedNameStaysTextInATerminal(t *testing.T) {
	text := judge(bandit.Random, bandit.Rules{}, playtest(bandit.Random, 5, 1), func(e *Logged) { e.Director = "\x1b[2Jboo" }).Text()
	if strings.Contains(text, "\x1b") || !strings.Contains(text, "boo") {
		t.Errorf("got %q", text)
	}
}
