package sim

import (
	"math/rand/v2"
	"strconv"

	"github.com/questlog/questlog/bandit"
)

// Game is a director at work. It learns about the population as the learner does,
// from events alone: each player starts from those who have played before.
type Game struct {
	Rules    bandit.Rules
	Director bandit.Director
	learned  bandit.Population
}

// Turn is one board, and what came of it.
type Turn struct {
	Number   int // from 1
	Board    bandit.Board
	Response Response
	// Regret is how many more quests the player would have finished, on average,
	// from the best board that was available.
	Regret float64
	// Events are the board and the response, as the director learned them.
	Events []bandit.Event
}

// Play shows a player boards until there have been that many or the player leaves,
// and calls each after every turn.
func (g *Game) Play(player *Player, boards int, rng *rand.Rand, each func(Turn)) error {
	var state bandit.Player
	var clock int64
	for number := 1; number <= boards; number++ {
		board, err := g.Director.Propose(&state, &g.learned, bandit.Request{}, rng)
		if err != nil {
			return err
		}
		turn := Turn{Number: number, Board: board, Regret: player.regret(board)}
		offers, id := board.Offers(), bandit.ProposalID(strconv.Itoa(number))
		turn.Response = player.Respond(offers)

		turn.Events = make([]bandit.Event, 0, 1+2*len(turn.Response.Taken))
		log := func(e bandit.Event) {
			clock++
			e.Key, e.Time = uint64(clock), clock*1000
			state.Apply(g.Rules, e)
			turn.Events = append(turn.Events, e)
		}
		log(bandit.Event{Kind: bandit.Proposed, Proposal: id, Shown: offers, Director: g.Director.Name(), Propensity: board.Propensity})
		for _, taken := range turn.Response.Taken {
			log(bandit.Event{Kind: bandit.Accepted, Proposal: id, Quest: taken.Quest})
			log(bandit.Event{Kind: taken.End, Quest: taken.Quest})
		}
		if each(turn); turn.Response.Leaves {
			break
		}
	}
	g.learned.Add(&state)
	return nil
}
