package sim

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/quest"
)

// boardInterval is the time between one player's boards.
const boardInterval = time.Hour

// Game is a director at work in a World. It learns about the population as the learner does, from events alone.
type Game struct {
	World    *World
	Director *bandit.Director
	// Goal is adaptive's. The default is goal.Stay, and any metric stands for what the players spend.
	Goal string
	// Oracle, if set, shows each player the quests that they are likeliest to finish or, if they have moods, to enjoy, under Director's rules.
	Oracle bool
	// Start is when each player sees their first board.
	Start time.Time

	census *bandit.Census
	goals  goalLearner
	rng    *rand.Rand
}

// Turn is one board, and what came of it.
type Turn struct {
	Player   int // the World's number for them
	Number   int // from 1
	Request  bandit.Request
	Board    bandit.Board
	Response Response
	// Regret is how many more quests the player would have finished, on average,
	// from the best board that was allowed.
	Regret float64
	// Events are the board and the response, as the director learned them.
	Events []bandit.Event
}

// participant is a player in a game, with what the director knows of them.
type participant struct {
	number  int
	player  *Player
	state   bandit.Player
	events  int
	left    bool
	history *goal.History
}

// Play shows each of so many players boards, until there have been that many, the player leaves or the
// rules leave nothing to show. It calls each after every turn, and done when a player has had their last.
func (g *Game) Play(ctx context.Context, players, boards int, each func(*Turn), done func(player int)) error {
	g.census, g.rng = bandit.NewCensus(nil), rand.New(rand.NewPCG(g.World.seed, 0))
	g.goals = goalLearner{goal: goal.Goal{Name: cmp.Or(g.Goal, goal.Stay)}, catalog: g.World.Catalog}
	aims := g.Director.Name() == bandit.Adaptive && g.Goal != goal.Finished
	for first := 0; first < players; first += g.World.Wave() {
		var wave []*participant
		for number := first; number < min(first+g.World.Wave(), players); number++ {
			p := &participant{number: number, player: g.World.Player(number), history: new(goal.History)}
			p.state.Traits = p.player.Traits
			wave = append(wave, p)
		}
		for number := 1; len(wave) > 0; number++ {
			if err := ctx.Err(); err != nil {
				return err
			}
			for _, p := range wave {
				turn, err := g.turn(p, number)
				if err == nil {
					each(turn)
				} else if !errors.Is(err, bandit.ErrNoQuests) || number == 1 {
					return err
				}
				p.left = err != nil || turn.Response.Leaves || number == boards
				if aims && err == nil {
					g.goals.add(p.history, turn, p.left && !turn.Response.Leaves)
				}
				if p.left && done != nil {
					done(p.number)
				}
			}
			wave = slices.DeleteFunc(wave, func(p *participant) bool { return p.left })
			g.goals.tick()
		}
	}
	return nil
}

// Effects returns what the director has learned of its goal, or nil.
func (g *Game) Effects() *goal.Effects { return g.goals.effects }

func (g *Game) turn(p *participant, number int) (*Turn, error) {
	rules := g.Director.Rules()
	request := bandit.Request{Time: g.Start.Add(time.Duration(number-1) * boardInterval), Context: p.player.Context, Exclude: p.player.Exclude(), Effects: g.goals.effects}
	allowed, offered := g.Director.Allowed(&p.state, request), request
	if g.Oracle {
		score := p.player.finishes
		if p.player.habits.Mood != nil {
			score = p.player.enjoyment
		}
		offered.Eligible = append([]quest.ID{}, p.player.best(allowed, rules.Size, rules.MaxPerType, score)...)
	}
	board, err := g.Director.Propose(&p.state, g.census.Model(), offered, g.rng)
	if err != nil {
		return nil, err
	}
	shown := make([]quest.ID, len(board.Picks))
	for i, pick := range board.Picks {
		shown[i] = pick.ID
	}
	turn := &Turn{Player: p.number, Number: number, Request: request, Board: board, Regret: p.player.regret(shown, allowed)}
	turn.Response = p.player.Respond(shown, rules.MaxActive)

	proposed := g.Director.Event(request, board)
	proposed.Proposal = quest.ProposalID(strconv.Itoa(number))
	turn.Events = append(make([]bandit.Event, 0, 1+len(turn.Response.Accepted)+len(turn.Response.Ended)), proposed)
	for _, id := range turn.Response.Accepted {
		turn.Events = append(turn.Events, bandit.Event{Event: quest.Event{Kind: quest.Accepted, Proposal: proposed.Proposal, Quest: id}})
	}
	for _, ending := range turn.Response.Ended {
		turn.Events = append(turn.Events, bandit.Event{Event: quest.Event{Kind: ending.Kind, Quest: ending.Quest}})
	}
	for i := range turn.Events {
		e := &turn.Events[i]
		p.events++
		e.Key, e.Time = uint64(p.number)<<32+uint64(p.events), proposed.Time+int64(i)*1000
		e.Received = e.Time
	}
	if g.Director.Name() == bandit.Adaptive {
		g.census.Apply(&p.state, turn.Events...)
		g.census.Settle()
	} else { // the others have no use for the population
		p.state.Apply(turn.Events...)
	}
	return turn, nil
}
