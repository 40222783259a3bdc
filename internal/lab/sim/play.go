package sim

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/quest"
)

const (
	// waveSize is how many players play at once, taking a board each in turn.
	waveSize = 200
	// boardInterval is the time between one player's boards.
	boardInterval = time.Hour
)

// Game is a director at work in a World. It learns about the population as the learner does, from events alone.
type Game struct {
	World    *World
	Director *bandit.Director
	// Oracle, if set, shows each player the quests that they are likeliest to finish, under Director's rules.
	Oracle bool
	// Start is when each player sees their first board.
	Start time.Time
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
	number int
	player *Player
	state  bandit.Player
	events int
	left   bool
}

// Play shows each of so many players boards, until there have been that many, the player leaves or the
// rules leave nothing to show. It calls each after every turn, and done when a player has had their last.
func (g *Game) Play(ctx context.Context, players, boards int, each func(*Turn), done func(player int)) error {
	census, rng := bandit.NewCensus(nil), rand.New(rand.NewPCG(g.World.seed, 0))
	for first := 0; first < players; first += waveSize {
		var wave []*participant
		for number := first; number < min(first+waveSize, players); number++ {
			wave = append(wave, &participant{number: number, player: g.World.Player(number)})
		}
		for number := 1; len(wave) > 0; number++ {
			if err := ctx.Err(); err != nil {
				return err
			}
			for _, p := range wave {
				turn, err := g.turn(p, census, number, rng)
				if err == nil {
					each(turn)
				} else if !errors.Is(err, bandit.ErrNoQuests) || number == 1 {
					return err
				}
				p.left = err != nil || turn.Response.Leaves || number == boards
				if p.left && done != nil {
					done(p.number)
				}
			}
			wave = slices.DeleteFunc(wave, func(p *participant) bool { return p.left })
		}
	}
	return nil
}

func (g *Game) turn(p *participant, census *bandit.Census, number int, rng *rand.Rand) (*Turn, error) {
	rules := g.Director.Rules()
	request := bandit.Request{Time: g.Start.Add(time.Duration(number-1) * boardInterval), Context: p.player.Context, Exclude: p.player.Exclude()}
	allowed, offered := g.Director.Allowed(&p.state, request), request
	if g.Oracle {
		offered.Eligible = append([]quest.ID{}, p.player.best(allowed, rules.Size, rules.MaxPerType)...)
	}
	board, err := g.Director.Propose(&p.state, census.Model(), offered, rng)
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
		if g.Director.Name() == bandit.Adaptive {
			census.Apply(&p.state, *e)
		} else { // the others have no use for the population
			p.state.Apply(*e)
		}
	}
	census.Settle()
	return turn, nil
}
