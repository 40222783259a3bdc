package backtest

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/lab/sim"
	"github.com/questlog/questlog/internal/replay"
	"github.com/questlog/questlog/quest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// playtest is a director's log of players of a small game whose quests differ, who stay for 2 to 15 boards.
type playtest struct {
	world   *sim.World
	players [][]events.Draft
}

func newPlaytest(director string, players int, seed uint64) playtest {
	game := sim.Varied
	game.Quests = 30
	pop := game.Population()
	pop.Stays, pop.Habits.Excludes = []int{2, 5, 10, 15}, 1
	return playtestOf(pop, director, players, seed)
}

func playtestOf(pop sim.Population, director string, players int, seed uint64) playtest {
	log := playtest{pop.World(nil, seed), make([][]events.Draft, players)}
	g := sim.Game{World: log.world, Director: must(bandit.NewDirector(director, bandit.Rules{}, log.world.Catalog)), Start: time.Unix(1_700_000_000, 0)}
	must(0, g.Play(context.Background(), players, 15, func(turn *sim.Turn) {
		for _, e := range turn.Events {
			draft := events.Draft{
				ID: fmt.Sprint(e.Key), Type: e.Kind.Type(),
				Time: time.UnixMilli(e.Time), Player: fmt.Sprintf("%s-%04d", director, turn.Player), Proposal: string(e.Proposal), Quest: string(e.Quest),
			}
			if e.Kind == quest.Proposed {
				draft = g.Director.Draft(draft, turn.Request, turn.Board)
			}
			log.players[turn.Player] = append(log.players[turn.Player], draft)
		}
		if own := log.players[turn.Player]; turn.Response.Spent > 0 {
			paid := own[len(own)-1]
			log.players[turn.Player] = append(own, events.Draft{ID: paid.ID + "-paid", Type: events.Metric, Time: paid.Time, Player: paid.Player, Name: "revenue", Value: fmt.Append(nil, turn.Response.Spent)})
		}
	}, nil))
	return log
}

// stored returns the players as they would be read back. edit, unless nil, changes each event first.
func (log playtest) stored(edit func(*events.Draft)) (players []replay.Player) {
	for _, drafts := range log.players {
		p := replay.Player{ID: drafts[0].Player}
		for _, draft := range drafts {
			if edit != nil {
				edit(&draft)
			}
			e := must(events.Decode(must(draft.JSON()), draft.Time))
			p.Events = append(p.Events, replay.Event{Event: player.FromEvent(e, func(string) int { return bandit.DefaultMaxActive }), Logged: e})
		}
		players = append(players, p)
	}
	return players
}

func (log playtest) judge(director string, rules bandit.Rules, players []replay.Player) *Result {
	b := must(New(director, log.world.Catalog, rules))
	for _, p := range players {
		b.Observe(p)
	}
	return b.Result()
}

// truth puts the director in the logger's place before each board, and asks the
// simulated player what share of its quests they would accept. It uses no propensity.
func (log playtest) truth(name string, players []replay.Player) float64 {
	director, census, rng := must(bandit.NewDirector(name, bandit.Rules{}, log.world.Catalog)), bandit.NewCensus(nil), rand.New(rand.NewPCG(1, 1))
	var accepted, shown float64
	for i, p := range players {
		var state bandit.Player
		player := log.world.Player(i)
		for _, e := range p.Events {
			if e.Kind == quest.Proposed {
				request := bandit.Request{Context: e.Logged.Context(), Exclude: quest.IDs(e.Logged.BoardRequest().Exclude)}
				for _, pick := range must(director.Propose(&state, census.Model(), request, rng)).Picks {
					expected, _ := player.Expected([]quest.ID{pick.ID})
					accepted, shown = accepted+expected, shown+1
				}
			}
			census.Apply(&state, e.Event)
		}
		census.Settle()
	}
	return accepted / shown
}

func TestIntervalCoversTheTruth95TimesIn100(t *testing.T) {
	t.Parallel()
	runs, director := 15, bandit.Adaptive
	if long {
		runs = 200
	}
	var covered, meanError, squaredError, margin float64
	n := float64(runs)
	for run := range runs {
		log := newPlaytest(bandit.Random, 120, uint64(run))
		players := log.stored(nil)
		result := log.judge(director, bandit.Rules{}, players).Logs[0]
		e, want := result.Estimate, log.truth(director, players)
		if e == nil {
			t.Fatal(result.Declined)
		}
		if e.CI[0] <= want && want <= e.CI[1] {
			covered++
		}
		meanError += (e.Value - want) / n
		squaredError += (e.Value - want) * (e.Value - want) / n
		margin += (e.CI[1] - e.Value) / n
	}
	t.Logf("%s from random's boards: %v of %v intervals cover the truth; mean error %.4f, margin %.3f", director, covered, n, meanError, margin)
	if covered/n < 0.95-2.5*math.Sqrt(0.95*0.05/n) || math.Abs(meanError) > 3*math.Sqrt(squaredError/n) {
		t.Error("want about 95%, and no bias")
	}
	if width := margin / (1.96 * math.Sqrt(squaredError)); width > 1.7 {
		t.Errorf("intervals are %.2f times as wide as the errors call for", width)
	}
}

func TestDirectorJudgedByItsOwnLogGetsWhatWasLogged(t *testing.T) {
	// Boards from before each quest's chance was logged have only that of their mix.
	onlyMix := func(d *events.Draft) {
		d.Quests = append([]events.Offer(nil), d.Quests...)
		for i := range d.Quests {
			d.Quests[i].Propensity = 0
		}
	}
	for _, director := range []string{bandit.Random, bandit.CMAB} {
		log := newPlaytest(director, 100, 1)
		for _, edit := range []func(*events.Draft){nil, onlyMix} {
			got := log.judge(director, bandit.Rules{}, log.stored(edit)).Logs[0]
			if got.Estimate == nil || math.Abs(got.Estimate.Value-got.Logged.Value) > 0.01 || math.Abs(got.EffectiveSampleSize-float64(got.Boards)) > 1e-6 {
				t.Errorf("%s: %+v", director, got)
			}
		}
	}
}

func TestDeclinesWithTheReason(t *testing.T) {
	scale := func(by float64) func(*events.Draft) {
		return func(d *events.Draft) {
			d.Quests, d.Propensity = append([]events.Offer(nil), d.Quests...), by*d.Propensity
			for i := range d.Quests {
				d.Quests[i].Propensity *= by
			}
		}
	}
	for _, c := range []struct {
		logger, director string
		players          int
		rules            bandit.Rules
		edit             func(*events.Draft)
		want             string
	}{
		{logger: bandit.Random, director: bandit.Adaptive, players: 0, want: "no quest boards are stored"},
		{logger: bandit.Random, director: bandit.Adaptive, players: 10, want: "needs 20 players, and these boards have 10"},
		{logger: bandit.Random, director: bandit.Adaptive, players: 22, want: "an estimate needs 30 from 20"},
		{logger: bandit.Random, director: bandit.Adaptive, players: 50, rules: bandit.Rules{Size: 4}, want: "check that board.size"},
		{logger: bandit.Adaptive, director: bandit.Random, players: 200, want: "give some players the random director"},
		{logger: bandit.Random, director: bandit.Random, players: 50, edit: scale(1.0 / 9), want: "the weights average 9"},
		{logger: bandit.Random, director: bandit.Random, players: 50, edit: scale(0), want: "has a propensity"},
		{logger: bandit.Random, director: bandit.Random, players: 50, edit: func(d *events.Draft) { d.Available = map[string]int{"type-1": 3} }, want: "from other quests"},
	} {
		log := newPlaytest(c.logger, c.players, 1)
		result := log.judge(c.director, c.rules, log.stored(c.edit))
		said := strings.Join(strings.Fields(fmt.Sprint(result.Text(), result.Err())), " ")
		if result.Err() == nil || !strings.Contains(said, c.want) {
			t.Errorf("want %q in: %s", c.want, said)
		}
	}
}

func TestLoggedNameStaysTextInATerminal(t *testing.T) {
	log := newPlaytest(bandit.Random, 5, 1)
	text := log.judge(bandit.Random, bandit.Rules{}, log.stored(func(d *events.Draft) { d.Director = "\x1b[2Jboo" })).Text()
	if strings.Contains(text, "\x1b") || !strings.Contains(text, "boo") {
		t.Errorf("got %q", text)
	}
}
