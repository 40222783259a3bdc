package program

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
func (p *Program) addEntries() (order []int32) {
	g := &p.Game
	reach := func(e *Entry) { order = append(order, p.postorder(e.Address)...) }
	switch {
	case g.config.Entries != nil || g.config.Interrupts != nil:
	case p.startLeadsToLittle():
		p.guessEntries(func(Passage) bool { return true }, func(e *Entry) { g.add(e, &g.Starts); reach(e) })
		if g.driven = len(g.Starts) > 0; g.driven {
			g.assume("The start leads to little of the story, so the game is taken to start %s that nothing leads to: %s. List the real ones under entries in the config.",
				countWords(len(g.Starts), "passage"), pathsOf(g.Starts))
		}
	case !p.startMayEnd() && p.count(p.isOrphanStitch) >= leastInterrupts:
		p.guessEntries(p.isOrphanStitch, func(e *Entry) { p.addInterrupt(e); reach(e) })
		g.assume("The start leads to no ending, so the game is taken to cut in with %s that nothing leads to, each within its own knot: %s. List the real ones under interrupts in the config.",
			countWords(len(g.Interrupts), "passage"), pathsOf(g.Interrupts))
	}
	for _, path := range g.config.Jumps {
		if e := g.ByPath[path]; e != nil && !slices.Contains(g.Interrupts, e) {
			g.add(e, &g.Starts)
		}
	}
	for _, e := range g.Entries {
		reach(e)
	}
	g.EndsByEnd = g.driven && slices.ContainsFunc(p.blocks, func(b block) bool {
		last := &p.Code[b.end-1]
		return b.reachable && last.Op == OpEnd && last.In.Passage > 0
	})
	return order
}

func (g *Game) assume(format string, args ...any) {
	g.assumptions = append(g.assumptions, fmt.Sprintf(format, args...))
}

func countWords(n int, noun string) string {
	if n == 1 {
		return "the one " + noun
	}
	return fmt.Sprintf("the %d %ss", n, noun)
}

func pathsOf(entries []*Entry) string {
	var paths []string
	for _, e := range entries {
		paths = append(paths, e.Path)
	}
	return firstFew(paths)
}

func firstFew(names []string) string {
	const shown = 6
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

func (p *Program) isReachable(address int32) bool { return p.blocks[p.blockAt[address]].reachable }

func (p *Program) isOrphan(at Passage) bool {
	return !p.isReachable(at.container.body) && !at.isHeading()
}

func (p *Program) isOrphanStitch(at Passage) bool {
	return p.isOrphan(at) && p.Passages[at.Knot].container != at.container
}

func (p *Program) count(is func(Passage) bool) (n int) {
	for _, at := range p.Passages[1:] {
		if is(at) {
			n++
		}
	}
	return n
}

// startLeadsToLittle reports whether over half of the choices lie out of the start's reach, or some do and over half of the passages.
func (p *Program) startLeadsToLittle() bool {
	choices, beyond := 0, 0
	for _, b := range p.blocks {
		if last := &p.Code[b.end-1]; last.Op == OpChoice && p.Points[last.Arg].Option != none {
			if choices++; !b.reachable {
				beyond++
			}
		}
	}
	return 2*beyond > choices || beyond > 0 && 2*p.count(p.isOrphan) > 1+p.count(func(at Passage) bool { return !at.isHeading() })
}

// startMayEnd does not count -> DONE in the opening, which the compiler adds to every story.
func (p *Program) startMayEnd() bool {
	return slices.ContainsFunc(p.blocks, func(b block) bool {
		last := &p.Code[b.end-1]
		return b.reachable && (last.Op == OpEnd && last.In.Passage != none || last.Op == OpDone && last.In.Passage > 0)
	})
}

// guessEntries takes each passage that no other leads to, and then one of each ring of passages that only lead to each other.
// It leaves out what a game cannot start: tunnels, and knots that are given divert targets.
func (p *Program) guessEntries(suits func(Passage) bool, take func(*Entry)) {
	ledTo, unfit := make([]bool, len(p.Passages)), make([]bool, len(p.Passages))
	for address, in := range p.Code {
		from := in.In.Passage
		if to, _ := p.successors(int32(address)); to != none && p.Code[to].In.Passage != none && p.Code[to].In.Passage != from {
			// A stitch's divert back to its own knot does not count.
			there := p.Code[to].In.Passage
			ledTo[there] = ledTo[there] || from == none || p.Passages[from].Knot != there
		}
		if from != none && (in.Op == OpTunnelReturn || in.IsDivert() && in.Flags&(Indirect|Global) == Indirect && in.Text != "$r") {
			unfit[from] = true
		}
	}
	for _, inRing := range []bool{false, true} {
		for i, at := range p.Passages {
			if i == 0 || ledTo[i] != inRing || unfit[i] || p.isReachable(at.container.body) || !suits(at) {
				continue
			}
			if at.isHeading() && (unfit[i+1] || p.isReachable(p.Passages[i+1].container.body)) {
				continue
			}
			take(p.EntryAt(at.Name))
		}
	}
}
