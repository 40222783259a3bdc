package ink

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
)

// opening names the part of a story before its first knot.
const opening = "(start)"

// passage is the opening, a knot or a stitch.
type passage struct {
	name string
	knot int32 // the passage that is its knot
	// Those of its knot, or none in the opening: the plot point, the counter
	// of having been there, and the feature of a first visit.
	plotPoint, seen, feature int32
	container                *container
}

// isHeading reports whether it is a knot with nothing of its own, which only leads to its first stitch.
func (p passage) isHeading() bool {
	c := p.container
	return p.plotPoint != none && len(c.apart) > 0 && c.parent.parent == nil && len(c.content) == 1 && c.content[0].op == opDivert &&
		strings.HasSuffix(c.content[0].text, "."+c.apart[0].name)
}

func (p *program) endingAt(passage int32) string { return p.passages[p.passages[passage].knot].name }

// outline finds the knots, stitches, choices and endings.
func (p *program) outline(s *story.Story) {
	functions := p.functions()
	p.addPassage(p.root, passage{opening, 0, none, none, none, nil})
	for _, knot := range p.root.apart {
		if functions[knot] {
			knot.walk(func(c *container) { c.passage = none })
			continue
		}
		own := passage{knot.name, int32(len(p.passages)), int32(len(s.PlotPoints)), p.newCounter(), p.features.addKnot(knot.name), nil}
		p.counters[own.seen] = counter{limit: 1, period: 1, forFeatures: true}
		s.PlotPoints = append(s.PlotPoints, story.PlotPoint{Name: knot.name})
		p.addPassage(knot, own)
		for _, stitch := range knot.apart {
			own.name = knot.name + "." + stitch.name
			p.addPassage(stitch, own)
		}
	}
	for _, passage := range p.passages {
		s.Passages = append(s.Passages, story.Passage{Name: passage.name, Indirect: passage.isHeading()})
	}
	p.listChoices(s)
}

func (p *program) addPassage(c *container, passage passage) {
	c.walk(func(c *container) { c.passage = int32(len(p.passages)) })
	passage.container = c
	p.passages = append(p.passages, passage)
}

// functions finds the top-level containers that are not knots. The format does not mark them.
func (p *program) functions() map[*container]bool {
	functions := map[*container]bool{p.root.named[declarations]: true}
	diverted := map[*container]bool{}
	for _, in := range p.code {
		switch {
		case in.flags&indirect != 0:
		case in.op == opFunction:
			functions[p.targets[in.arg].named] = true
		case in.isDivert() || in.op == opAddress:
			diverted[p.targets[in.arg].named] = true
		}
	}
	for _, c := range p.game.calls {
		functions[p.root.named[c.name]] = true
	}
	for _, top := range p.root.apart {
		// One that is never called shows itself by returning, or by taking arguments and leading nowhere.
		returns, leadsOn := false, false
		top.walk(func(c *container) {
			for i, address := range c.addresses {
				if in := &p.code[address]; c.content[i].op != opContainer {
					returns, leadsOn = returns || in.op == opReturn, leadsOn || p.leadsOutOf(top, in)
				}
			}
		})
		functions[top] = functions[top] || returns || !leadsOn && !diverted[top] && len(top.content) > 0 && top.content[0].op == opDeclare
	}
	return functions
}

func (p *program) leadsOutOf(c *container, in *instruction) bool {
	if in.op == opDivert || in.op == opTunnel {
		return in.flags&indirect != 0 || p.targets[in.arg].in == nil || !c.holds(p.targets[in.arg].in)
	}
	return in.op == opChoice || in.op == opDone || in.op == opEnd || in.op == opTunnelReturn
}

func (p *program) listChoices(s *story.Story) {
	uses := map[string]int{}
	for _, c := range p.containers {
		for i, element := range c.content {
			if element.op != opChoice {
				continue
			}
			point := &p.points[p.code[c.addresses[i]].arg]
			if point.flags&isFallback != 0 {
				continue
			}
			point.text, point.option = p.choiceText(c, i, point.flags), int32(len(s.Choices))
			passage := max(0, c.passage)
			key := p.passages[passage].name + "/" + point.text
			if uses[key]++; uses[key] > 1 {
				key = fmt.Sprintf("%s#%d", key, uses[key])
			}
			s.Choices = append(s.Choices, story.Option{Key: key, Text: point.text, Passage: int(passage)})
		}
	}
}

// choiceText reads the text of the choice point at an index of c from the strings that are built just before it.
func (p *program) choiceText(c *container, index int, flags uint8) string {
	start, open := index, 0
	for start > 0 && c.content[start-1].op != opChoice {
		start--
		switch c.content[start].op {
		case opEndEval:
			open++
		case opBeginEval:
			open--
		}
		if open <= 0 {
			break
		}
	}
	var text string
	content := c.content[start:index]
	for range bits.OnesCount8(flags & (hasStartText | hasChoiceOnlyText)) {
		begin := slices.IndexFunc(content, func(in instruction) bool { return in.op == opBeginString })
		if begin < 0 {
			break
		}
		part, used := p.fixedText(content[begin+1:], c.named["s"])
		text, content = text+part, content[begin+1+used:]
	}
	return strings.Trim(text, blanks)
}

// fixedText reads content up to the end of the string that it is in, with … for
// what varies. The compiler keeps the text before a choice's brackets in a
// container of its own, which a divert leads to.
func (p *program) fixedText(content []instruction, beforeBrackets *container) (text string, used int) {
	var b strings.Builder
	evaluating, inTag := 0, false
	for ; used < len(content); used++ {
		switch in := content[used]; {
		case in.op == opBeginEval:
			evaluating++
		case in.op == opEndEval:
			evaluating--
			fallthrough
		case in.op == opContainer && len(in.in.content) > 0:
			if evaluating == 0 && !inTag && !strings.HasSuffix(b.String(), "…") {
				b.WriteString("…")
			}
		case evaluating > 0:
		case in.op == opEndString:
			return b.String(), used
		case in.op == opBeginTag || in.op == opEndTag:
			inTag = in.op == opBeginTag
		case in.op == opText && !inTag:
			b.WriteString(in.text)
		case in.isDivert() && beforeBrackets != nil:
			start, _ := p.fixedText(beforeBrackets.content, nil)
			b.WriteString(start)
			beforeBrackets = nil
		}
	}
	return b.String(), used
}

// endings lists the knots where the story can end: those with -> END, and those
// with a -> DONE that is not only the end of a thread. Beside an -> END, those are a guess.
func (l *liveness) endings() (names, guessed []string) {
	hasEnd, stopsAtDone := false, make([]bool, len(l.passages))
	ends, visited := make([]bool, len(l.passages)), make([]bool, len(l.blocks))
	var queue []int32
	for _, e := range l.game.entries {
		queue = append(queue, l.blockAt[e.address])
	}
	for i, b := range l.blocks {
		last := &l.code[b.end-1]
		switch {
		case !b.possible && last.in.passage <= 0:
		case last.op == opEnd && last.in.passage != none && l.isEnding(last.in.passage, byEnd):
			ends[l.passages[last.in.passage].knot], hasEnd = true, hasEnd || b.possible
		case i == 0:
			queue = append(queue, 0)
		}
		if last.op == opChoice || last.op == opAddress {
			queue = append(queue, b.next[0])
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		b := &l.blocks[queue[0]]
		if visited[queue[0]] || !b.possible {
			continue
		}
		visited[queue[0]] = true
		switch last := &l.code[b.end-1]; {
		case last.op == opDone && last.in.passage != none && l.isEnding(last.in.passage, byDone):
			knot := l.passages[last.in.passage].knot
			ends[knot], stopsAtDone[knot] = true, last.in.passage > 0
		case last.op == opThread:
			queue = append(queue, b.next[0])
		case last.op != opChoice || l.mayBeWithheld(l.points[last.arg]):
			queue = append(queue, b.next...)
		}
	}
	for i, passage := range l.passages {
		if ends[i] {
			names = append(names, passage.name)
		}
		if stopsAtDone[i] && hasEnd && l.game.endings == nil {
			guessed = append(guessed, passage.name)
		}
	}
	return names, guessed
}

// mayBeWithheld reports whether the flow can pass a choice point and offer nothing.
func (l *liveness) mayBeWithheld(point choicePoint) bool {
	t := &l.targets[point.target]
	if point.flags&hasCondition != 0 || t.named == nil || t.named.visits == none {
		return point.flags&hasCondition != 0
	}
	// After a choice in a tunnel, the story may return and call it again.
	return point.flags&isOnceOnly != 0 && (t.named.passage > 0 || l.from(t.address).has(t.named.visits))
}
