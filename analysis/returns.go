package analysis

import (
	"maps"
	"slices"
	"strings"

	"github.com/questlog/questlog/metric"
)

// fewestReturns is how many players a one-sided type must bring back. Among fewer, it may be one-sided by chance.
const fewestReturns = 5

// checkReturns fails if players count as back only by types of event that another variant's players do
// not get. In a game that names no sessions, nothing else tells a server's push notification from play.
func (b *builder) checkReturns() {
	r, received := b.people, map[[2]string]int{}
	for of, c := range r.sheet.all(aboutLoose) {
		r.each(c, func(place int32, _ float64) { received[[2]string{of.name, r.players[place].Variant}]++ })
	}
	// returned has each player once for each type.
	returned := map[string]map[int32]bool{}
	for of, c := range r.sheet.all(aboutReturn) {
		kinds := strings.Split(of.name, "\x00")
		r.each(c, func(place int32, day float64) {
			p := r.players[place]
			onBothSides := func(kind string) bool {
				return !slices.ContainsFunc(b.Variants, func(other string) bool {
					return other != p.Variant && b.Players[other] >= fewestReturns && 100*received[[2]string{kind, other}] < b.Players[other]
				})
			}
			if p.Start+int64(day+1)*metric.Day > r.reach || slices.ContainsFunc(kinds, onBothSides) {
				return
			}
			for _, kind := range kinds {
				if returned[kind] == nil {
					returned[kind] = map[int32]bool{}
				}
				returned[kind][place] = true
			}
		})
	}
	returns := map[string]int{}
	for kind, players := range returned {
		returns[kind] = len(players)
	}
	maps.DeleteFunc(returns, func(_ string, n int) bool { return n < fewestReturns || few(n, len(r.players)) })
	if kinds := slices.Sorted(maps.Keys(returns)); len(kinds) > 0 {
		b.check("passive_events", Failed, "Only one side gets %s, and that is all that makes %s count as back. If a server sends it, list it under passive_events. If it is play, give the game's events a session.",
			Quoted(kinds), plural(slices.Max(slices.Collect(maps.Values(returns))), "player"))
	}
}
