// Package backtest estimates, from logged boards, how another director would have done,
// and how well adaptive's model predicts them.
package backtest

import (
	"cmp"
	"math"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/internal/replay"
	"github.com/questlog/questlog/quest"
)

// maxSources bounds the logging directors that are told apart, as anyone can name one in an event.
const maxSources = 32

// Backtest judges one director, a player at a time.
//
// For each logged board, the model predicts how many quests would have been accepted from the director's board. Each quest that
// was really shown corrects that by the model's error on it, times the director's chance of showing it over the logged chance.
// This is the doubly robust estimate (Dudík, Langford and Li, 2011): the logged chances keep it unbiased however poor
// the model, and a good model makes it tight.
type Backtest struct {
	// Effects, unless nil, are what adaptive goes by, and what the effect on the goal is estimated from. They may be set before Observe.
	Effects *goal.Effects

	name    string
	catalog *bandit.Catalog
	boards  map[string]bandit.Rules
	// directors are made as they are needed. One that cannot follow a board's rules is nil.
	directors map[[2]string]*bandit.Director
	// census has learned from the boards before this one. A player's own future stays out of what the director knows.
	census *bandit.Census

	sources  map[string]*source
	unusable Unusable
}

// New returns a backtest of the director with that name, on boards with these rules.
func New(name string, catalog *bandit.Catalog, boards ...bandit.Rules) (*Backtest, error) {
	b := &Backtest{
		name: name, catalog: catalog, boards: map[string]bandit.Rules{}, directors: map[[2]string]*bandit.Director{},
		census: bandit.NewCensus(nil), sources: map[string]*source{},
	}
	for _, rules := range boards {
		director, err := bandit.NewDirector(name, rules, catalog)
		if err != nil {
			return nil, err
		}
		rules = director.Rules()
		b.boards[rules.Name], b.directors[[2]string{name, rules.Name}] = rules, director
	}
	return b, nil
}

func (b *Backtest) director(name, board string) *bandit.Director {
	key := [2]string{name, board}
	if rules, ok := b.boards[board]; ok && b.directors[key] == nil {
		b.directors[key], _ = bandit.NewDirector(name, rules, b.catalog)
	}
	return b.directors[key]
}

// Observe takes the next player.
func (b *Backtest) Observe(p replay.Player) {
	state := bandit.Player{Traits: p.Profile.Traits()}
	boards := p.Boards()
	for _, e := range p.Events {
		if board := boards[e.Key]; e.Kind == quest.Proposed && board.Status == quest.Seen {
			b.weigh(&state, e, board)
		}
		b.census.Apply(&state, e.Event)
	}
	b.census.Settle()
	for _, src := range b.sources {
		src.finishPlayer()
	}
}

// weigh asks the director about a board, before the player's state has learned of it.
func (b *Backtest) weigh(state *bandit.Player, e replay.Event, board *quest.Board) {
	if len(board.Offers) == 0 || !board.Drawn() && board.Offers[0].Propensity == 0 || b.sources[e.Director] == nil && len(b.sources) == maxSources {
		b.unusable.NoPropensity++
		return
	}
	lists := e.Logged.BoardRequest()
	request := bandit.Request{
		Time: time.UnixMilli(e.Time), Context: e.Logged.Context(), Goals: lists.Goals, Prefetch: e.Prefetched,
		Eligible: quest.IDs(lists.Eligible), Exclude: quest.IDs(lists.Exclude), Active: e.Held, Effects: b.Effects,
	}
	director := b.director(b.name, board.Name)
	if director == nil {
		b.unusable.OtherQuests++
		return
	}
	odds, err := director.Odds(state, b.census.Model(), request)
	if err != nil || !within(odds.Available, e.Logged.Available()) {
		b.unusable.OtherQuests++
		return
	}
	logged := b.loggedChances(state, request, board)
	if logged == nil {
		b.unusable.NoPropensity++
		return
	}

	sums := boardSums{boards: 1, shown: float64(len(board.Offers))}
	for i, chance := range odds.Shown {
		sums.wouldShow += chance
		sums.wouldAccept += chance * odds.Accepted[i]
	}
	for i, o := range board.Offers {
		accepted := 0.0
		if o.Fate.Accepted() {
			accepted = 1
		}
		sums.accepted += accepted
		if position, ok := b.catalog.Position(o.Quest); ok {
			weight := min(odds.Shown[position]/logged[i], 1e50) // an absurd propensity must not overflow its fourth power
			sums.wouldAccept += weight * (accepted - odds.Accepted[position])
			sums.weight += weight
			sums.squares += weight * weight
			sums.heaviest = max(sums.heaviest, weight)
		}
	}
	b.sources[e.Director] = cmp.Or(b.sources[e.Director], new(source))
	b.sources[e.Director].current.add(sums)
	b.sources[e.Director].shift.add(b, state, odds, board)
}

// within reports whether no type has more quests allowed now than were available when a board was logged.
func within(now map[quest.Type]int, logged map[string]int) bool {
	for questType, n := range now {
		if logged != nil && n > logged[string(questType)] {
			return false
		}
	}
	return true
}

// loggedChances returns the chance that each of a board's quests had of being on it, or nil if that is unknown.
func (b *Backtest) loggedChances(state *bandit.Player, request bandit.Request, board *quest.Board) []float64 {
	chances := make([]float64, len(board.Offers))
	var drawnAgain bandit.Odds
	// A board with only the propensity of its mix can be worked out again, if its director had no use for the population.
	if board.Offers[0].Propensity == 0 && (board.Director == bandit.Random || board.Director == bandit.CMAB) {
		if logger := b.director(board.Director, board.Name); logger != nil {
			drawnAgain, _ = logger.Odds(state, nil, request)
		}
	}
	for i, o := range board.Offers {
		chances[i] = o.Propensity
		if position, ok := b.catalog.Position(o.Quest); ok && drawnAgain.Shown != nil {
			chances[i] = drawnAgain.Shown[position]
		}
		if !(chances[i] > 0) || math.IsInf(chances[i], 0) {
			return nil
		}
	}
	return chances
}
