package program

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// StartPassage names the part of a story before its first knot.
const StartPassage = "(start)"

// Passage is the opening, a knot or a stitch.
type Passage struct {
	Name string
	Knot int32 // the passage that is its knot
	// Those of its knot, or none in the opening: the plot point, the counter
	// of having been there, and the feature of a first visit.
	PlotPoint, Seen, Feature int32
	container                *Container
}

// isHeading reports whether it is a knot with nothing of its own, which only leads to its first stitch.
func (p Passage) isHeading() bool {
	c := p.container
	return p.PlotPoint != none && len(c.namedOnly) > 0 && c.Parent.Parent == nil && len(c.content) == 1 && c.content[0].Op == OpDivert &&
		strings.HasSuffix(c.content[0].Text, "."+c.namedOnly[0].name)
}

// EndingAt names the ending that stopping in a passage would be, which is its knot.
func (p *Program) EndingAt(passage int32) string { return p.Passages[p.Passages[passage].Knot].Name }

// outline finds the knots, stitches, choices and endings.
func (p *Program) outline(s *story.Story) {
	functions := p.functions()
	p.addPassage(p.Root, Passage{StartPassage, 0, none, none, none, nil})
	for _, knot := range p.Root.namedOnly {
		if functions[knot] {
			knot.walk(func(c *Container) { c.Passage = none })
			continue
		}
		own := Passage{knot.name, int32(len(p.Passages)), int32(len(s.PlotPoints)), p.newCounter(), p.Features.addKnot(knot.name), nil}
		p.Counters[own.Seen] = Counter{limit: 1, period: 1, ForFeatures: true}
		s.PlotPoints = append(s.PlotPoints, story.PlotPoint{Name: knot.name})
		p.addPassage(knot, own)
		for _, stitch := range knot.namedOnly {
			own.Name = knot.name + "." + stitch.name
			p.addPassage(stitch, own)
		}
	}
	for _, passage := range p.Passages {
		s.Passages = append(s.Passages, story.Passage{Name: passage.Name, Indirect: passage.isHeading()})
	}
	p.listChoices(s)
	p.Choices = s.Choices
}

func (p *Program) addPassage(c *Container, passage Passage) {
	c.walk(func(c *Container) { c.Passage = int32(len(p.Passages)) })
	passage.container = c
	p.Passages = append(p.Passages, passage)
}

// functions finds the top-level containers that are not knots. The format does not mark them.
func (p *Program) functions() map[*Container]bool {
	functions := map[*Container]bool{p.Root.named[declarations]: true}
	diverted := map[*Container]bool{}
	for _, in := range p.Code {
		switch {
		case in.Flags&Indirect != 0:
		case in.Op == OpFunction:
			functions[p.Targets[in.Arg].Named] = true
		case in.IsDivert() || in.Op == OpAddress:
			diverted[p.Targets[in.Arg].Named] = true
		}
	}
	for _, c := range p.Game.ExternalCalls {
		functions[p.Root.named[c.Name]] = true
	}
	for _, top := range p.Root.namedOnly {
		// One that is never called shows itself by returning, or by taking arguments and leading nowhere.
		returns, leadsOn := false, false
		top.walk(func(c *Container) {
			for i, address := range c.addresses {
				if in := &p.Code[address]; c.content[i].Op != OpContainer {
					returns, leadsOn = returns || in.Op == OpReturn, leadsOn || p.leadsOutOf(top, in)
				}
			}
		})
		functions[top] = functions[top] || returns || !leadsOn && !diverted[top] && len(top.content) > 0 && top.content[0].Op == OpDeclare
	}
	return functions
}

func (p *Program) leadsOutOf(c *Container, in *Instruction) bool {
	if in.Op == OpDivert || in.Op == OpTunnel {
		return in.Flags&Indirect != 0 || p.Targets[in.Arg].In == nil || !c.Holds(p.Targets[in.Arg].In)
	}
	return in.Op == OpChoice || in.Op == OpDone || in.Op == OpEnd || in.Op == OpTunnelReturn
}

func (p *Program) listChoices(s *story.Story) {
	uses := map[string]int{}
	for _, c := range p.Containers {
		for i, element := range c.content {
			if element.Op != OpChoice {
				continue
			}
			point := &p.Points[p.Code[c.addresses[i]].Arg]
			if point.Flags&IsFallback != 0 {
				continue
			}
			point.Text, point.Option = p.choiceText(c, i, point.Flags), int32(len(s.Choices))
			passage := max(0, c.Passage)
			key := p.Passages[passage].Name + "/" + point.Text
			if uses[key]++; uses[key] > 1 {
				key = fmt.Sprintf("%s#%d", key, uses[key])
			}
			s.Choices = append(s.Choices, story.Option{Key: key, Text: point.Text, Passage: int(passage)})
		}
	}
}

// choiceText reads the text of the choice point at an index of c from the strings that are built just before it.
func (p *Program) choiceText(c *Container, index int, flags uint8) string {
	start, open := index, 0
	for start > 0 && c.content[start-1].Op != OpChoice {
		start--
		switch c.content[start].Op {
		case OpEndEval:
			open++
		case OpBeginEval:
			open--
		}
		if open <= 0 {
			break
		}
	}
	var text string
	content := c.content[start:index]
	for range bits.OnesCount8(flags & (HasStartText | HasChoiceOnlyText)) {
		begin := slices.IndexFunc(content, func(in Instruction) bool { return in.Op == OpBeginString })
		if begin < 0 {
			break
		}
		part, used := p.fixedText(content[begin+1:], c.named["s"])
		text, content = text+part, content[begin+1+used:]
	}
	return strings.Trim(text, value.Blanks)
}

// fixedText reads content up to the end of the string that it is in, with … for
// what varies. The compiler keeps the text before a choice's brackets in a
// container of its own, which a divert leads to.
func (p *Program) fixedText(content []Instruction, beforeBrackets *Container) (text string, used int) {
	var b strings.Builder
	evaluating, inTag := 0, false
	for ; used < len(content); used++ {
		switch in := content[used]; {
		case in.Op == OpBeginEval:
			evaluating++
		case in.Op == OpEndEval:
			evaluating--
			fallthrough
		case in.Op == OpContainer && len(in.In.content) > 0:
			if evaluating == 0 && !inTag && !strings.HasSuffix(b.String(), "…") {
				b.WriteString("…")
			}
		case evaluating > 0:
		case in.Op == OpEndString:
			return b.String(), used
		case in.Op == OpBeginTag || in.Op == OpEndTag:
			inTag = in.Op == OpBeginTag
		case in.Op == OpText && !inTag:
			b.WriteString(in.Text)
		case in.IsDivert() && beforeBrackets != nil:
			start, _ := p.fixedText(beforeBrackets.content, nil)
			b.WriteString(start)
			beforeBrackets = nil
		}
	}
	return b.String(), used
}

// endings lists the knots where the story can end: those with -> END, and those
// with a -> DONE that is not only the end of a thread. Beside an -> END, those are a guess.
func (p *Program) endings() (names, guessed []string) {
	hasEnd, stopsAtDone := false, make([]bool, len(p.Passages))
	ends, visited := make([]bool, len(p.Passages)), make([]bool, len(p.blocks))
	var queue []int32
	for _, e := range p.Game.Entries {
		queue = append(queue, p.blockAt[e.Address])
	}
	for i, b := range p.blocks {
		last := &p.Code[b.end-1]
		switch {
		case !b.reachable && last.In.Passage <= 0:
		case last.Op == OpEnd && last.In.Passage != none && p.IsEnding(last.In.Passage, ByEnd):
			ends[p.Passages[last.In.Passage].Knot], hasEnd = true, hasEnd || b.reachable
		case i == 0:
			queue = append(queue, 0)
		}
		if last.Op == OpChoice || last.Op == OpAddress {
			queue = append(queue, b.next[0])
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		b := &p.blocks[queue[0]]
		if visited[queue[0]] || !b.reachable {
			continue
		}
		visited[queue[0]] = true
		switch last := &p.Code[b.end-1]; {
		case last.Op == OpDone && last.In.Passage != none && p.IsEnding(last.In.Passage, ByDone):
			knot := p.Passages[last.In.Passage].Knot
			ends[knot], stopsAtDone[knot] = true, last.In.Passage > 0
		case last.Op == OpThread:
			queue = append(queue, b.next[0])
		case last.Op != OpChoice || p.mayBeWithheld(p.Points[last.Arg]):
			queue = append(queue, b.next...)
		}
	}
	for i, passage := range p.Passages {
		if ends[i] {
			names = append(names, passage.Name)
		}
		if stopsAtDone[i] && hasEnd && p.Game.Endings == nil {
			guessed = append(guessed, passage.Name)
		}
	}
	return names, guessed
}

// mayBeWithheld reports whether the flow can pass a choice point and offer nothing.
func (p *Program) mayBeWithheld(point ChoicePoint) bool {
	t := &p.Targets[point.Target]
	if point.Flags&HasCondition != 0 || t.Named == nil || t.Named.Visits == none {
		return point.Flags&HasCondition != 0
	}
	// After a choice in a tunnel, the story may return and call it again.
	return point.Flags&IsOnceOnly != 0 && (t.Named.Passage > 0 || p.ReadableFrom(t.Address).Has(t.Named.Visits))
}
