package ink

import (
	"fmt"
	"slices"
	"strings"
)

// A story that reaches no ending by itself is taken to be interrupted by its game
// only if nothing leads to this many of its stitches: a few may be an author's slip.
const leastInterrupts = 8

// addEntries marks what the game's entries lead to as possible, and lists those blocks as postorder does.
// If the config names no entries, and the start leads to little of the story, it first guesses them.
func (l *liveness) addEntries() (order []int32) {
	g := &l.game
	reach := func(e *entry) { order = append(order, l.postorder(e.address)...) }
	switch {
	case g.Entries != nil || g.Interrupts != nil:
	case l.startLeadsToLittle():
		l.guessEntries(func(passage) bool { return true }, func(e *entry) { g.add(e, &g.starts); reach(e) })
		if g.driven = len(g.starts) > 0; g.driven {
			g.assume("The start leads to little of the story, so the game is taken to start %s that nothing leads to: %s. List the real ones under entries in the config.",
				count(len(g.starts), "passage"), pathsOf(g.starts))
		}
	case !l.startMayEnd() && l.count(l.isOrphanStitch) >= leastInterrupts:
		l.guessEntries(l.isOrphanStitch, func(e *entry) { l.addInterrupt(e); reach(e) })
		g.assume("The start leads to no ending, so the game is taken to cut in with %s that nothing leads to, each within its own knot: %s. List the real ones under interrupts in the config.",
			count(len(g.interrupts), "passage"), pathsOf(g.interrupts))
	}
	for _, path := range g.Jumps {
		if e := g.byPath[path]; e != nil && !slices.Contains(g.interrupts, e) {
			g.add(e, &g.starts)
		}
	}
	for _, e := range g.entries {
		reach(e)
	}
	g.endsByEnd = g.driven && slices.ContainsFunc(l.blocks, func(b block) bool {
		last := &l.code[b.end-1]
		return b.possible && last.op == opEnd && last.in.passage > 0
	})
	return order
}

func (g *game) assume(format string, args ...any) {
	g.assumptions = append(g.assumptions, fmt.Sprintf(format, args...))
}

func count(n int, noun string) string {
	if n == 1 {
		return "the one " + noun
	}
	return fmt.Sprintf("the %d %ss", n, noun)
}

func pathsOf(entries []*entry) string {
	var paths []string
	for _, e := range entries {
		paths = append(paths, e.path)
	}
	return some(paths)
}

func some(names []string) string {
	const shown = 6
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

func (l *liveness) isPossible(address int32) bool { return l.blocks[l.blockAt[address]].possible }

func (l *liveness) isOrphan(p passage) bool { return !l.isPossible(p.container.body) && !p.isHeading() }

func (l *liveness) isOrphanStitch(p passage) bool {
	return l.isOrphan(p) && l.passages[p.knot].container != p.container
}

func (l *liveness) count(is func(passage) bool) (n int) {
	for _, p := range l.passages[1:] {
		if is(p) {
			n++
		}
	}
	return n
}

// startLeadsToLittle reports whether over half of the choices lie out of the start's reach, or some do and over half of the passages.
func (l *liveness) startLeadsToLittle() bool {
	choices, beyond := 0, 0
	for _, b := range l.blocks {
		if last := &l.code[b.end-1]; last.op == opChoice && l.points[last.arg].option != none {
			if choices++; !b.possible {
				beyond++
			}
		}
	}
	return 2*beyond > choices || beyond > 0 && 2*l.count(l.isOrphan) > 1+l.count(func(p passage) bool { return !p.isHeading() })
}

// startMayEnd does not count -> DONE in the opening, which the compiler adds to every story.
func (l *liveness) startMayEnd() bool {
	return slices.ContainsFunc(l.blocks, func(b block) bool {
		last := &l.code[b.end-1]
		return b.possible && (last.op == opEnd && last.in.passage != none || last.op == opDone && last.in.passage > 0)
	})
}

// guessEntries takes each passage that no other leads to, and then one of each ring of passages that only lead to each other.
// It leaves out what a game cannot start: tunnels, and knots that are given divert targets.
func (l *liveness) guessEntries(suits func(passage) bool, take func(*entry)) {
	ledTo, unfit := make([]bool, len(l.passages)), make([]bool, len(l.passages))
	for address, in := range l.code {
		from := in.in.passage
		if to, _ := l.successors(int32(address)); to != none && l.code[to].in.passage != none && l.code[to].in.passage != from {
			// A stitch's divert back to its own knot does not count.
			there := l.code[to].in.passage
			ledTo[there] = ledTo[there] || from == none || l.passages[from].knot != there
		}
		if from != none && (in.op == opTunnelReturn || in.isDivert() && in.flags&(indirect|global) == indirect && in.text != "$r") {
			unfit[from] = true
		}
	}
	for _, inRing := range []bool{false, true} {
		for i, p := range l.passages {
			if i == 0 || ledTo[i] != inRing || unfit[i] || l.isPossible(p.container.body) || !suits(p) {
				continue
			}
			if p.isHeading() && (unfit[i+1] || l.isPossible(l.passages[i+1].container.body)) {
				continue
			}
			take(l.entryAt(p.name))
		}
	}
}
