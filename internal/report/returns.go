package report

import (
	"maps"
	"slices"

	"github.com/questlog/questlog/internal/display"
)

// fewestReturns is how many players a one-sided type must bring back. Among fewer, it may be one-sided by chance.
const fewestReturns = 5

// checkReturns fails if players count as back only by types of event that another variant's players do
// not get. In a game that names no sessions, nothing else tells a server's push notification from play.
func (b *builder) checkReturns() {
	players := map[string]int{}
	for _, u := range b.people.units {
		players[u.variant]++
	}
	returns := map[string]int{}
	for _, u := range b.people.units {
		onBothSides := func(kind string) bool {
			return !slices.ContainsFunc(b.Variants, func(other string) bool {
				return other != u.variant && players[other] >= fewestReturns && 100*b.people.received[[2]string{kind, other}] < players[other]
			})
		}
		if i := slices.IndexFunc(u.backOnlyBy, func(kinds []string) bool { return !slices.ContainsFunc(kinds, onBothSides) }); i >= 0 {
			for _, kind := range u.backOnlyBy[i] {
				returns[kind]++
			}
		}
	}
	maps.DeleteFunc(returns, func(_ string, n int) bool { return n < fewestReturns || few(n, len(b.people.units)) })
	if kinds := slices.Sorted(maps.Keys(returns)); len(kinds) > 0 {
		b.check("passive_events", Failed, "Only one side gets %s, and that is all that makes %s count as back. If a server sends it, list it under passive_events. If it is play, give the game's events a session.",
			quoted(kinds), display.Plural(slices.Max(slices.Collect(maps.Values(returns))), "player"))
	}
}
