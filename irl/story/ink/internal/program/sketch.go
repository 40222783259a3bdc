package program

import (
	"slices"

	"github.com/questlog/questlog/irl/story"
)

// Sketch follows the code backwards from each knot, with every condition taken to go either way.
func (p *Program) Sketch(knots []string) [][]int32 {
	before, steps := p.waysIn(), make([][]int32, len(knots))
	for i, name := range knots {
		choices := slices.Repeat([]int32{story.NoWay}, len(before))
		var now, next []int32
		for b, block := range p.blocks {
			if passage := p.Code[block.first].In.Passage; passage > 0 && p.EndingAt(passage) == name {
				now = append(now, int32(b))
			}
		}
		for count := int32(1); len(now) > 0; count, now, next = count+1, next, nil {
			for ; len(now) > 0; now = now[1:] {
				if choices[now[0]] != story.NoWay {
					continue
				}
				choices[now[0]] = count
				for _, way := range before[now[0]] {
					if way.chosen {
						next = append(next, way.from)
					} else {
						now = append(now, way.from)
					}
				}
			}
		}
		steps[i] = slices.Repeat([]int32{story.NoWay}, len(p.Choices))
		for _, point := range p.Points {
			if address := p.Targets[point.Target].Address; point.Option != none && address != none {
				steps[i][point.Option] = choices[p.blockAt[address]]
			}
		}
	}
	return steps
}

// ChoiceOf returns the index of an action's choice in Choices.
func (p *Program) ChoiceOf(a story.Action) int { return int(p.Points[a.B].Option) }

// wayIn leads to a block from another.
type wayIn struct {
	from   int32
	chosen bool // by the player or the game
}

// waysIn lists them by block. After the blocks come the return from a tunnel in each
// knot, the return from any tunnel, and the rest between two conversations.
func (p *Program) waysIn() [][]wayIn {
	returnOf := func(passage int32) int32 { return int32(len(p.blocks)) + p.Passages[max(0, passage)].Knot }
	anyReturn := int32(len(p.blocks) + len(p.Passages))
	rest := anyReturn + 1
	before, isTunnel := make([][]wayIn, rest+1), map[int32]bool{}
	add := func(from, to int32, chosen bool) { before[to] = append(before[to], wayIn{from, chosen}) }
	for i, b := range p.blocks {
		last := &p.Code[b.end-1]
		for j, next := range b.next {
			add(int32(i), next, j == 0 && last.Op == OpChoice && p.Points[last.Arg].Option != none)
		}
		if last.Op == OpTunnel && len(b.next) == 2 {
			called := returnOf(p.Code[p.blocks[b.next[0]].first].In.Passage)
			isTunnel[called] = true
			add(called, b.next[1], false)
			add(anyReturn, b.next[1], false)
		}
	}
	for i, b := range p.blocks {
		switch last := &p.Code[b.end-1]; {
		case last.Op == OpTunnelReturn && isTunnel[returnOf(last.In.Passage)]:
			add(int32(i), returnOf(last.In.Passage), false)
		case last.Op == OpTunnelReturn:
			add(int32(i), anyReturn, false)
		case last.Op == OpDone && p.MayStartConversation(last.In.Passage, ByDone), last.Op == OpEnd && p.MayStartConversation(last.In.Passage, ByEnd):
			add(int32(i), rest, false)
		}
	}
	for _, e := range p.Game.Entries {
		add(rest, p.blockAt[e.Address], true)
	}
	return before
}

// Possible says which passages and choices some path from the start leads to, whatever its conditions.
func (p *Program) Possible() (passages, choices []bool) {
	passages, choices = make([]bool, len(p.Passages)), make([]bool, len(p.Choices))
	for _, b := range p.blocks {
		last := &p.Code[b.end-1]
		if b.reachable && last.In.Passage != none {
			passages[last.In.Passage] = true
		}
		if b.reachable && last.Op == OpChoice && p.Points[last.Arg].Option != none {
			choices[p.Points[last.Arg].Option] = true
		}
	}
	return passages, choices
}

// choicesNear lists the choices among the first blocks that an address leads to before the next turn.
func (p *Program) choicesNear(address int32) (options []int32) {
	const mostBlocks = 100
	if address == none {
		return nil
	}
	queue := []int32{p.blockAt[address]}
	for i := 0; i < len(queue) && i < mostBlocks; i++ {
		b := &p.blocks[queue[i]]
		next := b.next
		if last := &p.Code[b.end-1]; last.Op == OpChoice && p.Points[last.Arg].Option != none {
			options, next = append(options, p.Points[last.Arg].Option), next[len(next)-1:]
		}
		for _, block := range next {
			if !slices.Contains(queue, block) {
				queue = append(queue, block)
			}
		}
	}
	return options
}

// ChoicesBeyond lists some of the choices that may soon be offered if the condition at an address has a result, and not if it has the other.
func (p *Program) ChoicesBeyond(address int32, held bool) []int32 {
	taken, _ := p.successors(address)
	switch test := &p.Code[address]; {
	case test.Op == OpChoice && held && p.Points[test.Arg].Option != none:
		return []int32{p.Points[test.Arg].Option}
	case test.Op == OpChoice && held:
		return p.choicesNear(taken)
	case test.Op == OpChoice || taken == none:
		return nil
	}
	these, others := p.choicesNear(taken), p.choicesNear(address+1)
	if !held {
		these, others = others, these
	}
	return slices.DeleteFunc(these, func(option int32) bool { return slices.Contains(others, option) })
}

// MayEndFrom is false if no path from an address leads to -> END or -> DONE, whatever its conditions.
func (p *Program) MayEndFrom(address int32) bool {
	return address == none || p.blocks[p.blockAt[address]].mayEnd
}
