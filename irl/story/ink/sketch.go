package ink

import (
	"slices"

	"github.com/questlog/questlog/irl/story"
)

// Sketch follows the code backwards from each knot, with every condition taken to go either way.
func (k *mechanics) Sketch(knots []string) [][]int32 {
	before, steps := k.waysIn(), make([][]int32, len(knots))
	for i, name := range knots {
		choices := slices.Repeat([]int32{story.NoWay}, len(before))
		var now, next []int32
		for b, block := range k.blocks {
			if passage := k.code[block.first].in.passage; passage > 0 && k.endingAt(passage) == name {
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
		steps[i] = slices.Repeat([]int32{story.NoWay}, len(k.choices))
		for _, point := range k.points {
			if address := k.targets[point.target].address; point.option != none && address != none {
				steps[i][point.option] = choices[k.blockAt[address]]
			}
		}
	}
	return steps
}

func (k *mechanics) ChoiceOf(a story.Action) int { return int(k.points[a.B].option) }

// wayIn leads to a block from another.
type wayIn struct {
	from   int32
	chosen bool // by the player or the game
}

// waysIn lists them by block. After the blocks come the return from a tunnel in each
// knot, the return from any tunnel, and the rest between two conversations.
func (l *liveness) waysIn() [][]wayIn {
	returnOf := func(passage int32) int32 { return int32(len(l.blocks)) + l.passages[max(0, passage)].knot }
	anyReturn := int32(len(l.blocks) + len(l.passages))
	rest := anyReturn + 1
	before, isTunnel := make([][]wayIn, rest+1), map[int32]bool{}
	add := func(from, to int32, chosen bool) { before[to] = append(before[to], wayIn{from, chosen}) }
	for i, b := range l.blocks {
		last := &l.code[b.end-1]
		for j, next := range b.next {
			add(int32(i), next, j == 0 && last.op == opChoice && l.points[last.arg].option != none)
		}
		if last.op == opTunnel && len(b.next) == 2 {
			called := returnOf(l.code[l.blocks[b.next[0]].first].in.passage)
			isTunnel[called] = true
			add(called, b.next[1], false)
			add(anyReturn, b.next[1], false)
		}
	}
	for i, b := range l.blocks {
		switch last := &l.code[b.end-1]; {
		case last.op == opTunnelReturn && isTunnel[returnOf(last.in.passage)]:
			add(int32(i), returnOf(last.in.passage), false)
		case last.op == opTunnelReturn:
			add(int32(i), anyReturn, false)
		case last.op == opDone && l.rests(last.in.passage, byDone), last.op == opEnd && l.rests(last.in.passage, byEnd):
			add(int32(i), rest, false)
		}
	}
	for _, e := range l.game.entries {
		add(rest, l.blockAt[e.address], true)
	}
	return before
}
