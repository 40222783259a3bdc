// Package sim plays simulated players against directors, to compare directors
// before real players meet them.
package sim

import (
	"math"
	"math/rand/v2"
	"slices"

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
	Person

	world  *World
	habits Habits
	rng    *rand.Rand

	appetite []float64 // for each type, from 0 to 1
	boards   int       // seen so far
	dull     int       // boards in a row
	lastMix  []int
	recent   [][]quest.ID // the boards that it will not be shown again yet
	expiring []expiring

	mood     float64
	finished map[int]bool // by position
	lastDone int          // one more than the type of the last quest finished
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
	// Fun is what finishing it adds to a Mood, and Buys the chance that a purchase follows.
	Fun, Buys float64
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
	// Mood, unless nil, makes the player stay or leave by how much fun their quests have been.
	Mood *Mood
}

// Mood is the fun that a player has lately had. After each board they leave with log-odds Leaving less their mood and their keenness.
type Mood struct {
	// Lasts is the share of it that is left after a board.
	Lasts, Leaving float64
	// Repeat is added to the fun of a quest that they have finished before, and SameType to that of one of the type that they finished last.
	Repeat, SameType float64
}

// price is what a purchase costs, on average.
const price = 5

// Response is what a player does about one board.
type Response struct {
	Accepted []quest.ID
	// Ended are the quests that end before the next board, from this board or earlier ones.
	Ended []Ending
	// Spent is what the player paid.
	Spent float64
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
	if m := p.habits.Mood; m != nil {
		p.mood *= m.Lasts
	}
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
			response.Spent += p.enjoy(position)
		}
	}
	for len(p.expiring) > 0 && p.expiring[0].at == p.boards {
		response.Ended, p.expiring = append(response.Ended, Ending{p.expiring[0].quest, quest.Expired}), p.expiring[1:]
	}
	p.tire(typesTaken)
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
	if m := p.habits.Mood; m != nil && p.rng.Float64() < logistic(m.Leaving-p.mood-p.Keenness) {
		response.Leaves = true
	}
	if every := p.habits.ChangesEvery; every > 0 && p.boards%every == 0 {
		p.Tastes = p.world.draw(p.rng).Tastes
	}
	return response
}

// enjoy has the player finish the quest at a position, and returns what they then spend.
func (p *Player) enjoy(position int) (spent float64) {
	if p.habits.Mood == nil {
		return 0
	}
	if p.finished == nil {
		p.finished = map[int]bool{}
	}
	p.mood += p.fun(position)
	p.finished[position], p.lastDone = true, p.world.typeOf[position]+1
	if buys := p.Tastes[position].Buys; buys > 0 && p.rng.Float64() < buys {
		return price * p.rng.ExpFloat64()
	}
	return 0
}

// fun returns what finishing the quest at a position would now add to the player's mood.
func (p *Player) fun(position int) float64 {
	fun := p.Tastes[position].Fun
	if p.finished[position] {
		fun += p.habits.Mood.Repeat
	}
	if p.lastDone == p.world.typeOf[position]+1 {
		fun += p.habits.Mood.SameType
	}
	return fun
}

// finishes returns the chance that the player would now finish the quest at a position, and enjoyment the fun that they could expect of it.
func (p *Player) finishes(position int) float64  { return p.taste(position).finish() }
func (p *Player) enjoyment(position int) float64 { return p.finishes(position) * p.fun(position) }

// tire moves the player's appetites on by one board.
func (p *Player) tire(typesTaken []int) {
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
	taste := p.Tastes[position]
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

// best returns the allowed quests with the highest scores. It has at
// most maxPerType of a type, as long as other types can fill the board.
func (p *Player) best(allowed []bool, size, maxPerType int, score func(position int) float64) []quest.ID {
	allowed = slices.Clone(allowed)
	counts := make([]int, len(p.appetite))
	scores := make([]float64, len(allowed))
	for position := range scores {
		scores[position] = score(position)
	}
	var board []quest.ID
	for len(board) < size && maxPerType <= size {
		top, most := -1, math.Inf(-1)
		for position, ok := range allowed {
			if ok && counts[p.world.typeOf[position]] < maxPerType && scores[position] > most {
				top, most = position, scores[position]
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
	_, could := p.Expected(p.best(allowed, len(board), len(board), p.finishes))
	_, would := p.Expected(board)
	return max(could-would, 0)
}
