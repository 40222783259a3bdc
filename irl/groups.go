package irl

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/lookahead"
)

// GroupBy says which traces share a model.
type GroupBy string

// The ways to group traces.
const (
	ByNone    GroupBy = "none"    // one model, of the group "all"
	ByEnding  GroupBy = "ending"  // a model for each ending
	ByProfile GroupBy = "profile" // two for each trait, such as "explore-high" and "explore-low"
	ByStyle   GroupBy = "style"   // a mixture that finds its own groups: "style-1" and on
)

// Groupings lists every way to group traces.
var Groupings = []GroupBy{ByNone, ByEnding, ByProfile, ByStyle}

// Profiles holds each player's traits, from 0 to 1.
type Profiles map[string]map[string]float64

type group struct {
	by          GroupBy
	name, about string
	traces      []int // indexes into the graph's traces
}

func groupsBy(g *lookahead.Graph, by GroupBy, profiles Profiles) []group {
	switch by {
	case ByEnding:
		return byEnding(g)
	case ByProfile:
		return byProfile(g, profiles)
	case ByStyle:
		return []group{{by: by, traces: g.EveryTrace()}} // the mixture divides it
	}
	return []group{{by, "all", "all players", g.EveryTrace()}}
}

func byEnding(g *lookahead.Graph) []group {
	reached := map[string][]int{}
	for i, t := range g.Traces {
		ending := g.Story.Ending(t.Last())
		reached[ending] = append(reached[ending], i)
	}
	var groups []group
	for _, ending := range g.Story.Endings {
		groups = append(groups, group{ByEnding, ending, "players who reached " + ending, reached[ending]})
	}
	return groups
}

const maxTraits = 8

// byProfile cuts each trait at 0.5, among players who agree on the other traits,
// so that the two groups differ in that trait alone. Of the ways to agree, it
// takes the one whose smaller group is largest.
func byProfile(g *lookahead.Graph, profiles Profiles) []group {
	counts := map[string]int{}
	for _, t := range g.Traces {
		for trait := range profiles[t.Player] {
			counts[trait]++
		}
	}
	traits := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
	traits = traits[:min(len(traits), maxTraits)]

	var groups []group
	for _, trait := range traits {
		type halves struct{ high, low []int }
		cells := map[string]halves{}
		for i, t := range g.Traces {
			profile := profiles[t.Player]
			value, known := profile[trait]
			if !known {
				continue
			}
			var others []string
			for _, other := range traits {
				if value, known := profile[other]; known && other != trait {
					others = append(others, side(value)+" "+other)
				}
			}
			key := strings.Join(others, ", ")
			cell := cells[key]
			if side(value) == "high" {
				cell.high = append(cell.high, i)
			} else {
				cell.low = append(cell.low, i)
			}
			cells[key] = cell
		}
		best := slices.MaxFunc(slices.Sorted(maps.Keys(cells)), func(a, b string) int {
			x, y := cells[a], cells[b]
			return cmp.Or(min(len(x.high), len(x.low))-min(len(y.high), len(y.low)), len(x.high)+len(x.low)-len(y.high)-len(y.low))
		})
		among := ""
		if best != "" {
			among = ", among those with " + best
		}
		groups = append(groups,
			group{ByProfile, trait + "-high", "players with high " + trait + among, cells[best].high},
			group{ByProfile, trait + "-low", "players with low " + trait + among, cells[best].low})
	}
	return groups
}

func side(trait float64) string {
	if trait >= 0.5 {
		return "high"
	}
	return "low"
}
