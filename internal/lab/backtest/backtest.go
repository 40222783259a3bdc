// Package backtest estimates, from logged boards, how another director would have done.
//
// Each logged board is weighted by the chance that the other director would have
// shown its mix of types, over the chance that the logging director had: inverse
// propensity scoring, self-normalised.
package backtest

import (
	"math/rand/v2"
	"slices"

	"github.com/questlog/questlog/bandit"
)

// patience is how many of a player's later events a board waits for its accepts.
// The board must still be among the player's recent events by then.
const patience = 160

// maxSources bounds the logging directors that are told apart, as anyone can name one in an event.
const maxSources = 32

// Logged is a stored event.
type Logged struct {
	Player string
	bandit.Event
	// Available is how many quests of each type a board was chosen from, or nil for the whole catalog.
	Available map[bandit.QuestType]int
}

// Backtest judges one director. It holds one player at a time.
type Backtest struct {
	director bandit.Director
	rules    bandit.Rules
	quests   map[bandit.QuestType][]bandit.QuestID
	rng      *rand.Rand
	// earlier is the players before this one. A player's own future stays out of
	// what the director knows.
	earlier bandit.Population

	player  string
	state   bandit.Player
	events  int
	waiting []waiting

	sources  map[string]*source
	unusable int
}

// waiting is a board whose accepts may be yet to come.
type waiting struct {
	proposal bandit.ProposalID
	since    int // events
	weight   float64
	source   *source
}

// New returns a backtest of the director with that name.
func New(name string, rules bandit.Rules, catalog *bandit.Catalog) (*Backtest, error) {
	director, err := bandit.NewDirector(name, rules, catalog)
	if err != nil {
		return nil, err
	}
	b := &Backtest{
		director: director, rules: rules, rng: rand.New(rand.NewPCG(1, 1)),
		quests: map[bandit.QuestType][]bandit.QuestID{}, sources: map[string]*source{},
	}
	for _, q := range catalog.Quests() {
		b.quests[q.Type] = append(b.quests[q.Type], q.ID)
	}
	return b, nil
}

// Observe takes the next event. Each must come once, and a player's together, in the order of the log.
func (b *Backtest) Observe(e Logged) {
	if e.Player != b.player {
		b.finishPlayer()
		b.player = e.Player
	}
	b.events++
	b.score(func(w waiting) bool {
		// A board that reuses an id hides the one before it.
		return b.events-w.since > patience || e.Kind == bandit.Proposed && e.Proposal == w.proposal
	})
	if e.Kind == bandit.Proposed {
		b.weigh(e)
	}
	b.state.Apply(b.rules, e.Event)
}

// weigh asks the director about a board, before the player's state has learned of it.
func (b *Backtest) weigh(board Logged) {
	src := b.sources[board.Director]
	if !(board.Propensity > 0) || len(board.Shown) == 0 || src == nil && len(b.sources) == maxSources {
		b.unusable++
		return
	}
	if src == nil {
		src = new(source)
		b.sources[board.Director] = src
	}
	shown := typesOf(board.Shown)
	chance := b.director.Propensity(&b.state, &b.earlier, board.Available, shown)
	b.waiting = append(b.waiting, waiting{board.Proposal, b.events, chance / board.Propensity, src})

	src.logged[longestRun(shown)]++
	if own, err := b.director.Propose(&b.state, &b.earlier, b.request(board.Available), b.rng); err == nil {
		src.wanted[longestRun(typesOf(own.Offers()))]++
	}
}

// request returns one that allows as many quests of each type as were available.
func (b *Backtest) request(available map[bandit.QuestType]int) bandit.Request {
	req := bandit.Request{Active: []bandit.QuestID{}}
	if available != nil {
		for questType, quests := range b.quests {
			req.Exclude = append(req.Exclude, quests[min(max(available[questType], 0), len(quests)):]...)
		}
	}
	return req
}

// score counts the waiting boards that are due.
func (b *Backtest) score(due func(waiting) bool) {
	b.waiting = slices.DeleteFunc(b.waiting, func(w waiting) bool {
		if !due(w) {
			return false
		}
		if board, ok := b.state.Board(w.proposal); ok {
			w.source.addBoard(board, w.weight)
		} else {
			b.unusable++
		}
		return true
	})
}

func (b *Backtest) finishPlayer() {
	b.score(func(waiting) bool { return true })
	for _, src := range b.sources {
		src.finishPlayer()
	}
	b.earlier.Add(&b.state)
	b.state, b.events = bandit.Player{}, 0
}

func typesOf(offers []bandit.Offer) []bandit.QuestType {
	types := make([]bandit.QuestType, min(len(offers), bandit.MaxSize))
	for i := range types {
		types[i] = offers[i].Type
	}
	return types
}

// longestRun returns how many of types are of the commonest one.
func longestRun(types []bandit.QuestType) int {
	types = slices.Sorted(slices.Values(types))
	longest, run := 0, 0
	for i := range types {
		if run++; i > 0 && types[i] != types[i-1] {
			run = 1
		}
		longest = max(longest, run)
	}
	return longest
}
