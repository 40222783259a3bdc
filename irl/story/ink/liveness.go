package ink

import (
	"math/bits"
	"slices"
)

// Bounds on the analysis, in words of sets. Past them, everything counts as readable.
const (
	maxLiveWords = 8 << 20
	maxLiveWork  = 400 << 20
)

// set is a set of the things that a story can read: first its counters, then
// its globals, then the names of its temporaries.
type set []uint64

func (s set) has(i int32) bool { return s[i>>6]>>(i&63)&1 != 0 }
func (s set) add(i int32)      { s[i>>6] |= 1 << (i & 63) }
func (s set) remove(i int32)   { s[i>>6] &^= 1 << (i & 63) }

func (s set) addAll(other set) {
	for i, word := range other {
		s[i] |= word
	}
}

func (s set) size() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

func (p *program) globalMember(i int32) int32 { return int32(len(p.counters)) + i }
func (p *program) localMember(name int32) int32 {
	return p.globalMember(int32(len(p.globals.list))) + name
}

// liveness knows what can still be read, before it is overwritten, from each
// address that the story can go on at. It is the backward data-flow analysis of
// compilers. A call or a choice point leads both to its target and onwards, and so
// does taking a divert target's address.
type liveness struct {
	*program
	anyPlace bool
	words    int
	blockAt  []int32 // for each address, the block that begins there, or none
	blocks   []block
	all      set
	tooLarge bool // to analyse, so that all stands for every block's set
	// kept is what the game's entries can read, and so what a state must keep even when a conversation is over.
	kept set
}

// block is a run of instructions that is entered only at its first.
type block struct {
	first, end int32
	next       []int32
	live       set
	possible   bool // some path from the story's start leads here, conditions aside
	mayEnd     bool // some path leads from here to -> END or -> DONE, conditions aside
}

// analyse also finds the game's entries.
func (p *program) analyse() (*liveness, error) {
	l := &liveness{program: p, anyPlace: p.asksOfAnyPlace(), words: int(p.localMember(int32(len(p.temporaries.list))))/64 + 1}
	for address := range p.code {
		p.countersRead(int32(address), l.anyPlace, func(counter, limit, period int32) { p.counters[counter].widen(limit, period) })
	}
	p.ages = slices.DeleteFunc(p.ages, func(age int32) bool { return !p.counters[age].isRead })
	if err := p.listEntries(); err != nil {
		return nil, err
	}
	l.findBlocks()
	order := l.postorder(l.beginnings()...)
	order = append(order, l.addEntries()...)
	l.findEnds()
	// A trace may jump to what nothing else leads to.
	for i, b := range slices.Backward(l.blocks) {
		if !b.possible {
			order = append(order, int32(i))
		}
	}
	l.all, l.tooLarge = slices.Repeat(set{^uint64(0)}, l.words), len(order)*l.words > maxLiveWords || !l.solve(order)
	p.game.readFrom, l.kept = l.from, make(set, l.words)
	for _, e := range p.game.entries {
		l.kept.addAll(l.from(e.address))
	}
	return l, nil
}

// beginnings are the addresses that the story can come to by itself without a divert that names them.
func (p *program) beginnings() []int32 {
	addresses := []int32{p.root.enter}
	for _, v := range p.initial {
		if v.kind == targetKind && p.targets[int(v.number)].address != none {
			addresses = append(addresses, p.targets[int(v.number)].address)
		}
	}
	return addresses
}

// findEnds marks the blocks that may lead to the end of a conversation. A divert to a variable may lead anywhere,
// but for the one by which the compiler returns from the text of a choice.
func (l *liveness) findEnds() {
	before := make([][]int32, len(l.blocks))
	var queue []int32
	for i := range l.blocks {
		b := &l.blocks[i]
		for _, next := range b.next {
			before[next] = append(before[next], int32(i))
		}
		last := &l.code[b.end-1]
		if b.mayEnd = last.op == opEnd || last.op == opDone || last.isDivert() && last.flags&indirect != 0 && last.text != "$r"; b.mayEnd {
			queue = append(queue, int32(i))
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, i := range before[queue[0]] {
			if !l.blocks[i].mayEnd {
				l.blocks[i].mayEnd, queue = true, append(queue, i)
			}
		}
	}
}

// from returns what can be read from an address on.
func (l *liveness) from(address int32) set {
	switch {
	case address == none:
		return nil
	case l.tooLarge || l.blockAt[address] == none: // a trace may jump into the middle of a block
		return l.all
	}
	return l.blocks[l.blockAt[address]].live
}

// successors gives where an instruction may lead, at once or later, besides the next one, and whether it leads there.
func (p *program) successors(address int32) (jump int32, goesOn bool) {
	in := &p.code[address]
	jump = none
	switch in.op {
	case opRunOut, opReturn, opTunnelReturn, opDone, opEnd:
		return none, false
	case opDivert, opFunction, opTunnel:
		if in.flags&indirect == 0 {
			jump = p.targets[in.arg].address
		}
		return jump, in.op != opDivert || in.flags&conditional != 0
	case opChoice:
		jump = p.targets[p.points[in.arg].target].address
	case opThread:
		jump = address + 2
	case opAddress:
		if next := p.code[address+1].op; next != opReadCountOf && next != opTurnsSince {
			jump = p.targets[in.arg].address
		}
	}
	return jump, true
}

func (l *liveness) findBlocks() {
	begins := make([]bool, len(l.code)+1)
	begins[0] = true
	for _, t := range l.targets {
		if t.address != none {
			begins[t.address] = true
		}
	}
	for _, passage := range l.passages {
		begins[passage.container.body] = true
	}
	for _, e := range l.game.entries {
		begins[e.address] = true
	}
	for address, in := range l.code {
		jump, goesOn := l.successors(int32(address))
		if jump != none {
			begins[jump] = true
		}
		if jump != none || !goesOn || in.isDivert() {
			begins[address+1] = true
		}
	}
	l.blockAt = slices.Repeat([]int32{none}, len(l.code))
	for address := range l.code {
		if begins[address] {
			l.blockAt[address], l.blocks = int32(len(l.blocks)), append(l.blocks, block{first: int32(address)})
		}
		l.blocks[len(l.blocks)-1].end = int32(address) + 1
	}
	for i := range l.blocks {
		b := &l.blocks[i]
		jump, goesOn := l.successors(b.end - 1)
		if jump != none {
			b.next = append(b.next, l.blockAt[jump])
		}
		if goesOn {
			b.next = append(b.next, int32(i)+1)
		}
	}
}

// postorder marks the blocks that some addresses lead to as possible. It lists those that were not, each after those it leads to unless they loop.
func (l *liveness) postorder(roots ...int32) []int32 {
	type visit struct{ block, done int32 }
	var order []int32
	var stack []visit
	open := func(block int32) {
		if b := &l.blocks[block]; !b.possible {
			b.possible, stack = true, append(stack, visit{block, 0})
		}
	}
	for _, root := range roots {
		for open(l.blockAt[root]); len(stack) > 0; {
			top := &stack[len(stack)-1]
			if next := l.blocks[top.block].next; int(top.done) < len(next) {
				top.done++
				open(next[top.done-1])
			} else {
				order, stack = append(order, top.block), stack[:len(stack)-1]
			}
		}
	}
	return order
}

// solve reports false if it runs out of time.
func (l *liveness) solve(order []int32) bool {
	for _, i := range order {
		l.blocks[i].live = make(set, l.words)
	}
	live := make(set, l.words)
	for work, changed := 0, true; changed; {
		if work += 4*len(order)*l.words + 8*len(l.code); work > maxLiveWork {
			return false
		}
		changed = false
		for _, i := range order {
			b := &l.blocks[i]
			clear(live)
			for _, next := range b.next {
				live.addAll(l.blocks[next].live)
			}
			for address := b.end - 1; address >= b.first; address-- {
				l.stepBack(live, address)
			}
			if !slices.Equal(live, b.live) {
				changed = true
				copy(b.live, live)
			}
		}
	}
	return true
}

// stepBack turns what can be read after an instruction into what can be read before it.
func (l *liveness) stepBack(live set, address int32) {
	in := &l.code[address]
	if passage := in.in.passage; passage != none && l.passages[passage].seen != none {
		live.add(l.passages[passage].seen)
	}
	if !l.decorates(in) {
		l.countersRead(address, l.anyPlace, func(counter, _, _ int32) { live.add(counter) })
	}
	if in.op != opGet && in.op != opSet && in.op != opDeclare && in.op != opReference && (in.flags&indirect == 0 || !in.isDivert()) {
		return
	}
	if in.op == opGet && (l.code[address+1].op == opOut && !l.inString[address] || l.isIncrement(address)) ||
		in.op == opSet && (l.isIncrement(address-3) || l.isIncrement(address-4) && l.code[address-1].op == opEndEval) {
		return // a score that is only raised and shown makes no difference to the rules
	}
	member := l.localMember(in.arg)
	if in.flags&global != 0 {
		member = l.globalMember(in.arg)
	}
	// Setting a list reads where it belonged, and setting a temporary reads whether it is a ref parameter.
	overwrites := in.op == opDeclare || in.op == opSet && in.flags&global != 0 && l.initial[in.arg].kind != listKind
	if overwrites {
		live.remove(member)
	} else {
		live.add(member)
	}
}

// isIncrement reports whether the code at an address adds a number to a global, or takes one from it.
func (l *liveness) isIncrement(address int32) bool {
	if address < 0 || int(address)+4 >= len(l.code) || slices.ContainsFunc(l.blockAt[address+1:address+5], func(block int32) bool { return block != none }) {
		return false
	}
	get, amount, operation, set := &l.code[address], &l.code[address+1], &l.code[address+2], &l.code[address+3]
	if set.op == opEndEval {
		set = &l.code[address+4]
	}
	return get.op == opGet && set.op == opSet && get.flags&set.flags&global != 0 && get.arg == set.arg && l.initial[get.arg].isNumber() &&
		amount.op == opConstant && l.values[amount.arg].isNumber() && operation.op == opOperator && operator(operation.arg) <= subtract
}

func (in *instruction) isDivert() bool {
	return in.op == opDivert || in.op == opFunction || in.op == opTunnel
}

func (p *program) decorates(in *instruction) bool {
	return (in.op == opVisit || in.op == opShuffle) && in.in.decorative
}
