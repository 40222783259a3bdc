package irl

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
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

func (g *graph) groups(by GroupBy, profiles Profiles) []group {
	switch by {
	case ByEnding:
		return g.byEnding()
	case ByProfile:
		return g.byProfile(profiles)
	case ByStyle:
		return []group{{by: by, traces: g.everyTrace()}} // the mixture divides it
	}
	return []group{{by, "all", "all players", g.everyTrace()}}
}

func (g *graph) byEnding() []group {
	reached := map[string][]int{}
	for i, t := range g.traces {
		ending := g.story.Ending(t.last())
		reached[ending] = append(reached[ending], i)
	}
	var groups []group
	for _, ending := range g.story.Endings {
		groups = append(groups, group{ByEnding, ending, "players who reached " + ending, reached[ending]})
	}
	return groups
}

const maxTraits = 8

// byProfile cuts each trait at 0.5, among players who agree on the other traits,
// so that the two groups differ in that trait alone. Of the ways to agree, it
// takes the one whose smaller group is largest.
func (g *graph) byProfile(profiles Profiles) []group {
	counts := map[string]int{}
	for _, t := range g.traces {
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
		for i, t := range g.traces {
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

// MinTraces is the smallest group that can be split for training and evaluation.
const MinTraces = 5

// split divides a group. Weights are fitted on train, settings are chosen on
// validation, and heldOut serves only to judge the result.
type split struct {
	train, validation, heldOut []int
	player                     []int // by trace of the graph: a number for whoever was placed as one
}

func (s split) seen() []int { return slices.Concat(s.train, s.validation) }

// place gives each name a fixed place in [0, 1).
func place(seed uint64, name string) float64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d/%s", seed, name))
	return float64(binary.BigEndian.Uint64(sum[:])>>11) / (1 << 53)
}

// split holds out a fifth of the players and validates on another fifth. A
// player's side depends on their id, so that tonight's held-out players were not
// in last night's training; only in a small group, where chance could empty a
// side, are players moved across. With under MinTraces players, traces are split.
func (g *graph) split(traces []int, seed uint64) split {
	units := map[string][]int{}
	for _, i := range traces {
		units[g.traces[i].Player] = append(units[g.traces[i].Player], i)
	}
	if len(units) < MinTraces {
		clear(units)
		for _, i := range traces {
			units[g.traces[i].Player+"\x00"+g.traces[i].ID] = []int{i}
		}
	}
	type drawn struct {
		at     float64
		traces []int
	}
	var order []drawn
	low, high := 0, 0
	for name, traces := range units {
		at := place(seed, name)
		order = append(order, drawn{at, traces})
		if at < 0.2 {
			low++
		} else if at >= 0.8 {
			high++
		}
	}
	slices.SortFunc(order, func(a, b drawn) int { return cmp.Or(cmp.Compare(a.at, b.at), a.traces[0]-b.traces[0]) })
	n := len(order)
	bounded := func(count int) int { return max(1, min(count, n*3/10), min(n/5, 5)) }
	s := split{player: make([]int, len(g.traces))}
	for i, unit := range order {
		for _, trace := range unit.traces {
			s.player[trace] = i
		}
		switch {
		case i < bounded(low):
			s.heldOut = append(s.heldOut, unit.traces...)
		case i >= n-bounded(high):
			s.validation = append(s.validation, unit.traces...)
		default:
			s.train = append(s.train, unit.traces...)
		}
	}
	return s
}
