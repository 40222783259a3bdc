// Package sim plays simulated players against directors, to compare directors
// before real players meet them.
package sim

import (
	"math/rand/v2"
	"slices"

	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// How a player who tires of a type does so, how a bored one leaves, and when a quest expires.
const (
	appetiteLeft     = 0.7  // share of the appetite for a type that one such quest leaves
	appetiteRecovery = 0.15 // share of the lost appetite that returns with each board
	leavePerDullness = 0.02 // chance of leaving for each dull board in a row
	expiresAfter     = 2    // boards
)

// Player is a simulated player. It finishes or abandons what it accepts before it
// looks at the next board, or else holds it until it expires.
type Player struct {
	// Context is what the game says of the player with each request.
	Context person.Context

	world  *World
	tastes []Taste // for each of the catalog's quests
	habits Habits
	rng    *rand.Rand

	appetite []float64 // for each type, from 0 to 1
	boards   int       // seen so far
	dull     int       // boards in a row
	lastMix  []int
	recent   [][]quest.ID // the boards that it will not be shown again yet
	expiring []expiring
}

type expiring struct {
	quest quest.ID
	at    int // boards
}

// Taste is how a player treats one quest.
type Taste struct {
	Accept float64 // the chance of accepting it
	// Abandon and Expire are the chances that it then ends in each of these ways, and is not finished.
	Abandon, Expire float64
}

func (t Taste) finish() float64 { return t.Accept * (1 - t.Abandon - t.Expire) }

// Habits are the ways in which a player departs from fixed, independent choices.
type Habits struct {
	// ChangesEvery is the number of boards after which tastes are drawn afresh, or 0.
	ChangesEvery int
	// Tires makes each accepted quest dull the appetite for its type for a while.
	Tires bool
	// OnePerBoard makes the player take only one of the quests that appeal.
	OnePerBoard bool
	// Bores makes the player likelier to leave with each dull board in a row: one
	// with nothing worth taking, or with the very types of the board before.
	Bores bool
	// Stays is the number of boards after which the player leaves, or 0.
	Stays int
	// Excludes is how many of the player's last boards the game keeps off the next.
	Excludes int
}

// Response is what a player does about one board.
type Response struct {
	Accepted []quest.ID
	// Ended are the quests that end before the next board, from this board or earlier ones.
	Ended []Ending
	// Leaves is true if the player opens no more boards.
	Leaves bool
}

// Ending is how a quest ended: as quest.Submitted, quest.Abandoned or quest.Expired.
type Ending struct {
	Quest quest.ID
	Kind  quest.Kind
}

// Exclude returns the quests that the game keeps off the player's next board.
func (p *Player) Exclude() []quest.ID { return slices.Concat(p.recent...) }

// Respond shows the player a board, while they may hold up to maxActive quests. A quest that the catalog lacks is ignored.
func (p *Player) Respond(board []quest.ID, maxActive int) Response {
	var response Response
	var mix, typesTaken []int
	for _, i := range p.rng.Perm(len(board)) {
		position, ok := p.world.Catalog.Position(board[i])
		if !ok {
			continue
		}
		mix = append(mix, p.world.typeOf[position])
		taste := p.taste(position)
		if p.habits.OnePerBoard && len(typesTaken) > 0 || len(p.expiring) >= maxActive || p.rng.Float64() >= taste.Accept {
			continue
		}
		response.Accepted, typesTaken = append(response.Accepted, board[i]), append(typesTaken, p.world.typeOf[position])
		switch luck := p.rng.Float64(); {
		case luck < taste.Abandon:
			response.Ended = append(response.Ended, Ending{board[i], quest.Abandoned})
		case luck < taste.Abandon+taste.Expire:
			p.expiring = append(p.expiring, expiring{board[i], p.boards + expiresAfter})
		default:
			response.Ended = append(response.Ended, Ending{board[i], quest.Submitted})
		}
	}
	for len(p.expiring) > 0 && p.expiring[0].at == p.boards {
		response.Ended, p.expiring = append(response.Ended, Ending{p.expiring[0].quest, quest.Expired}), p.expiring[1:]
	}
	p.digest(typesTaken)
	p.recent = append(p.recent, board)
	p.recent = p.recent[max(len(p.recent)-p.habits.Excludes, 0):]

	slices.Sort(mix)
	p.dull++
	if len(response.Accepted) > 0 && !slices.Equal(mix, p.lastMix) {
		p.dull = 0
	}
	p.lastMix = mix
	p.boards++
	response.Leaves = p.boards == p.habits.Stays || p.habits.Bores && p.rng.Float64() < leavePerDullness*float64(p.dull)
	if every := p.habits.ChangesEvery; every > 0 && p.boards%every == 0 {
		p.tastes, _ = p.world.draw(p.rng)
	}
	return response
}

// digest moves the player's appetites on by one board.
func (p *Player) digest(typesTaken []int) {
	if !p.habits.Tires {
		return
	}
	for t := range p.appetite {
		p.appetite[t] += appetiteRecovery * (1 - p.appetite[t])
	}
	for _, t := range typesTaken {
		p.appetite[t] *= appetiteLeft
	}
}

// taste returns the player's taste for the quest at a position, as it is now.
func (p *Player) taste(position int) Taste {
	taste := p.tastes[position]
	taste.Accept *= p.appetite[p.world.typeOf[position]]
	return taste
}

// Expected returns how many of a board's quests the player would now accept, and
// how many finish, on average.
func (p *Player) Expected(board []quest.ID) (accepted, finished float64) {
	none := 1.0
	for _, id := range board {
		if position, ok := p.world.Catalog.Position(id); ok {
			taste := p.taste(position)
			accepted += taste.Accept
			finished += taste.finish()
			none *= 1 - taste.Accept
		}
	}
	if p.habits.OnePerBoard && accepted > 0 {
		// Exact for finished too, as long as such a player abandons every quest alike.
		return 1 - none, finished * (1 - none) / accepted
	}
	return accepted, finished
}

// best returns the allowed quests that the player is likeliest to finish. It has at
// most maxPerType of a type, as long as other types can fill the board.
func (p *Player) best(allowed []bool, size, maxPerType int) []quest.ID {
	allowed = slices.Clone(allowed)
	counts := make([]int, len(p.appetite))
	var board []quest.ID
	for len(board) < size && maxPerType <= size {
		top, most := -1, -1.0
		for position, ok := range allowed {
			if chance := p.taste(position).finish(); ok && chance > most && counts[p.world.typeOf[position]] < maxPerType {
				top, most = position, chance
			}
		}
		if top < 0 {
			maxPerType++
			continue
		}
		board, allowed[top] = append(board, p.world.quests[top].ID), false
		counts[p.world.typeOf[top]]++
	}
	return board
}

// regret returns how many more quests the player would finish, on average, from the
// best board that was allowed than from this one.
func (p *Player) regret(board []quest.ID, allowed []bool) float64 {
	_, could := p.Expected(p.best(allowed, len(board), len(board)))
	_, would := p.Expected(board)
	return max(could-would, 0)
}
