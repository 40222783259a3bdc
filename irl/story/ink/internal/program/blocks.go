package program

import (
	"slices"

	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// block is a run of instructions that is entered only at its first.
type block struct {
	first, end int32
	next       []int32
	live       Set
	reachable  bool // some path from the story's start leads here, conditions aside
	mayEnd     bool // some path leads from here to -> END or -> DONE, conditions aside
}

func (p *Program) findBlocks() {
	begins := make([]bool, len(p.Code)+1)
	begins[0] = true
	for _, t := range p.Targets {
		if t.Address != none {
			begins[t.Address] = true
		}
	}
	for _, passage := range p.Passages {
		begins[passage.container.body] = true
	}
	for _, e := range p.Game.Entries {
		begins[e.Address] = true
	}
	for address, in := range p.Code {
		jump, goesOn := p.successors(int32(address))
		if jump != none {
			begins[jump] = true
		}
		if jump != none || !goesOn || in.IsDivert() {
			begins[address+1] = true
		}
	}
	p.blockAt = slices.Repeat([]int32{none}, len(p.Code))
	for address := range p.Code {
		if begins[address] {
			p.blockAt[address], p.blocks = int32(len(p.blocks)), append(p.blocks, block{first: int32(address)})
		}
		p.blocks[len(p.blocks)-1].end = int32(address) + 1
	}
	for i := range p.blocks {
		b := &p.blocks[i]
		jump, goesOn := p.successors(b.end - 1)
		if jump != none {
			b.next = append(b.next, p.blockAt[jump])
		}
		if goesOn {
			b.next = append(b.next, int32(i)+1)
		}
	}
}

// successors gives where an instruction may lead, at once or later, besides the next one, and whether it leads there.
func (p *Program) successors(address int32) (jump int32, goesOn bool) {
	in := &p.Code[address]
	jump = none
	switch in.Op {
	case OpRunOut, OpReturn, OpTunnelReturn, OpDone, OpEnd:
		return none, false
	case OpDivert, OpFunction, OpTunnel:
		if in.Flags&Indirect == 0 {
			jump = p.Targets[in.Arg].Address
		}
		return jump, in.Op != OpDivert || in.Flags&Conditional != 0
	case OpChoice:
		jump = p.Targets[p.Points[in.Arg].Target].Address
	case OpThread:
		jump = address + 2
	case OpAddress:
		if next := p.Code[address+1].Op; next != OpReadCountOf && next != OpTurnsSince {
			jump = p.Targets[in.Arg].Address
		}
	}
	return jump, true
}

// postorder marks the blocks that some addresses lead to as possible. It lists those that were not, each after those it leads to unless they loop.
func (p *Program) postorder(roots ...int32) []int32 {
	type visit struct{ block, done int32 }
	var order []int32
	var stack []visit
	open := func(block int32) {
		if b := &p.blocks[block]; !b.reachable {
			b.reachable, stack = true, append(stack, visit{block, 0})
		}
	}
	for _, root := range roots {
		for open(p.blockAt[root]); len(stack) > 0; {
			top := &stack[len(stack)-1]
			if next := p.blocks[top.block].next; int(top.done) < len(next) {
				top.done++
				open(next[top.done-1])
			} else {
				order, stack = append(order, top.block), stack[:len(stack)-1]
			}
		}
	}
	return order
}

// beginnings are the addresses that the story can come to by itself without a divert that names them.
func (p *Program) beginnings() []int32 {
	addresses := []int32{p.Root.Enter}
	for _, v := range p.Initial {
		if v.Kind == value.TargetKind && p.Targets[int(v.Number)].Address != none {
			addresses = append(addresses, p.Targets[int(v.Number)].Address)
		}
	}
	return addresses
}

// findEnds marks the blocks that may lead to the end of a conversation. A divert to a variable may lead anywhere,
// but for the one by which the compiler returns from the text of a choice.
func (p *Program) findEnds() {
	before := make([][]int32, len(p.blocks))
	var queue []int32
	for i := range p.blocks {
		b := &p.blocks[i]
		for _, next := range b.next {
			before[next] = append(before[next], int32(i))
		}
		last := &p.Code[b.end-1]
		if b.mayEnd = last.Op == OpEnd || last.Op == OpDone || last.IsDivert() && last.Flags&Indirect != 0 && last.Text != "$r"; b.mayEnd {
			queue = append(queue, int32(i))
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, i := range before[queue[0]] {
			if !p.blocks[i].mayEnd {
				p.blocks[i].mayEnd, queue = true, append(queue, i)
			}
		}
	}
}
