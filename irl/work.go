package irl

import "github.com/questlog/questlog/irl/story"

// Work is counted in the words of the states that moves lead to, or in twenties of ink's instructions. That follows
// the time taken, up to half a microsecond for each, and unlike a clock it leaves results the same on every machine.
// A step of ink that rolls dice can cost hundreds of times a plain one.
const (
	// These bound the horizons that training tries by itself on an ink story: in all, and for each step of a trace.
	lookaheadWork = 40_000_000
	stepWork      = 20_000
	// runsWork bounds the default number of sampled runs, which is never under fewestRuns.
	runsWork   = 10_000_000
	fewestRuns = 30
)

func workOf(moves *story.Moves) (words, outcomes int) {
	for i := range moves.Actions {
		for next := range moves.Outcomes(i) {
			words, outcomes = words+len(next), outcomes+1
		}
	}
	return max(words, moves.Work/20), outcomes
}

// effort is what listing the moves at a graph's roots took.
type effort struct{ roots, words, outcomes int }

// of projects the work of listing the moves of n states.
func (e effort) of(n int) int { return n * (e.words/max(1, e.roots) + 1) }
