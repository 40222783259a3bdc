// Package sim plays simulated players against directors, to compare directors
// before real players meet them.
package sim

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/questlog/questlog/bandit"
)

// How a player who tires of a type does so, and how a bored one leaves.
const (
	appetiteLeft     = 0.7  // share of the appetite for a type that one such quest leaves
	appetiteRecovery = 0.15 // share of the lost appetite that returns with each board
	leavePerDullness = 0.02 // chance of leaving for each dull board in a row
)

// Player is a simulated player. It sees only the types on a board, and finishes
// or abandons what it accepts before it looks at the next.
type Player struct {
	types  []bandit.QuestType
	tastes []Taste
	habits Habits
	redraw func() []Taste
	rng    *rand.Rand

	appetite []float64 // for each type, from 0 to 1
	boards   int       // seen so far
	dull     int       // boards in a row
	lastMix  []int
}

// Taste is how a player treats one type of quest.
type Taste struct {
	Accept  float64 // the chance of accepting such a quest
	Abandon float64 // the chance of then abandoning it
}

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
}

// Response is what a player does about one board.
type Response struct {
	Taken []Taken
	// Leaves is true if the player opens no more boards.
	Leaves bool
}

// Taken is an accepted quest. It ends as bandit.Submitted or bandit.Abandoned.
type Taken struct {
	Quest bandit.QuestID
	End   bandit.Kind
}

// Respond shows the player a board. A type that the player was not made for is ignored.
func (p *Player) Respond(board []bandit.Offer) Response {
	var response Response
	var mix []int
	for _, i := range p.rng.Perm(len(board)) {
		t := slices.Index(p.types, board[i].Type)
		mix = append(mix, t)
		if t < 0 || p.habits.OnePerBoard && len(response.Taken) > 0 || p.rng.Float64() >= p.taste(t).Accept {
			continue
		}
		end := bandit.Submitted
		if p.rng.Float64() < p.tastes[t].Abandon {
			end = bandit.Abandoned
		}
		response.Taken = append(response.Taken, Taken{board[i].Quest, end})
	}
	p.digest(board, response.Taken)

	slices.Sort(mix)
	if p.dull++; len(response.Taken) > 0 && !slices.Equal(mix, p.lastMix) {
		p.dull = 0
	}
	p.lastMix = mix
	p.boards++
	response.Leaves = p.boards == p.habits.Stays || p.habits.Bores && p.rng.Float64() < leavePerDullness*float64(p.dull)
	if every := p.habits.ChangesEvery; every > 0 && p.boards%every == 0 {
		p.tastes = p.redraw()
	}
	return response
}

// digest moves the player's appetites on by one board.
func (p *Player) digest(board []bandit.Offer, taken []Taken) {
	if !p.habits.Tires {
		return
	}
	for t := range p.appetite {
		p.appetite[t] += appetiteRecovery * (1 - p.appetite[t])
	}
	for _, o := range board {
		if slices.ContainsFunc(taken, func(t Taken) bool { return t.Quest == o.Quest }) {
			p.appetite[slices.Index(p.types, o.Type)] *= appetiteLeft
		}
	}
}

// taste returns the player's taste for types[t] as it is now.
func (p *Player) taste(t int) Taste {
	return Taste{Accept: p.tastes[t].Accept * p.appetite[t], Abandon: p.tastes[t].Abandon}
}

// Expected returns how many of a board's quests the player would now accept, and
// how many finish, on average.
func (p *Player) Expected(board []bandit.QuestType) (accepted, finished float64) {
	none := 1.0
	for _, questType := range board {
		if t := slices.Index(p.types, questType); t >= 0 {
			taste := p.taste(t)
			accepted += taste.Accept
			finished += taste.Accept * (1 - taste.Abandon)
			none *= 1 - taste.Accept
		}
	}
	if p.habits.OnePerBoard && accepted > 0 {
		// Exact for finished too, as long as such a player abandons every type alike.
		return 1 - none, finished * (1 - none) / accepted
	}
	return accepted, finished
}

// regret returns how many more quests the player would finish, on average, from the
// best board that was available than from this one.
func (p *Player) regret(board bandit.Board) float64 {
	worth := func(t int) float64 { return p.taste(t).Accept * (1 - p.taste(t).Abandon) }
	order := make([]int, len(p.types))
	for t := range order {
		order[t] = t
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(worth(b), worth(a)) })
	best := make([]bandit.QuestType, 0, len(board.Quests))
	for _, t := range order {
		for range min(board.Available[p.types[t]], len(board.Quests)-len(best)) {
			best = append(best, p.types[t])
		}
	}
	_, could := p.Expected(best)
	_, would := p.Expected(typesOf(board))
	return max(could-would, 0)
}

func typesOf(board bandit.Board) []bandit.QuestType {
	types := make([]bandit.QuestType, len(board.Quests))
	for i, q := range board.Quests {
		types[i] = q.Type
	}
	return types
}
