package fit

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/questlog/questlog/irl/lookahead"
)

// MinTraces is the smallest group that can be split for training and evaluation.
const MinTraces = 5

// Split divides a group. Weights are fitted on train, settings are chosen on
// validation, and heldOut serves only to judge the result.
type Split struct {
	train, validation, HeldOut []int
	player                     []int // by trace of the graph: a number for whoever was placed as one
}

// Seen lists the traces that are not held out.
func (s Split) Seen() []int { return slices.Concat(s.train, s.validation) }

// place gives each name a fixed place in [0, 1).
func place(seed uint64, name string) float64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d/%s", seed, name))
	return float64(binary.BigEndian.Uint64(sum[:])>>11) / (1 << 53)
}

// NewSplit holds out a fifth of the players and validates on another fifth. A
// player's side depends on their id, so that tonight's held-out players were not
// in last night's training; only in a small group, where chance could empty a
// side, are players moved across. With under MinTraces players, traces are split.
func NewSplit(g *lookahead.Graph, traces []int, seed uint64) Split {
	// A trace with no choice can judge nothing.
	silent := slices.DeleteFunc(slices.Clone(traces), func(i int) bool { return g.Traces[i].Counted() > 0 })
	traces = slices.DeleteFunc(slices.Clone(traces), func(i int) bool { return g.Traces[i].Counted() == 0 })
	units := map[string][]int{}
	for _, i := range traces {
		units[g.Traces[i].Player] = append(units[g.Traces[i].Player], i)
	}
	if len(units) < MinTraces {
		clear(units)
		for _, i := range traces {
			units[g.Traces[i].Player+"\x00"+g.Traces[i].ID] = []int{i}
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
	s := Split{player: make([]int, len(g.Traces))}
	s.train = silent
	for i, unit := range order {
		for _, trace := range unit.traces {
			s.player[trace] = i
		}
		switch {
		case i < bounded(low):
			s.HeldOut = append(s.HeldOut, unit.traces...)
		case i >= n-bounded(high):
			s.validation = append(s.validation, unit.traces...)
		default:
			s.train = append(s.train, unit.traces...)
		}
	}
	return s
}
