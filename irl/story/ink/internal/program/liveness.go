package program

import (
	"math/bits"
	"slices"

	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// Bounds on the analysis, in words of sets. Past them, everything counts as readable.
const (
	maxLiveWords = 8 << 20
	maxLiveWork  = 400 << 20
)

// Set is a set of the things that a story can read: first its counters, then
// its globals, then the names of its temporaries.
type Set []uint64

func (s Set) Has(i int32) bool { return s[i>>6]>>(i&63)&1 != 0 }
func (s Set) Add(i int32)      { s[i>>6] |= 1 << (i & 63) }
func (s Set) remove(i int32)   { s[i>>6] &^= 1 << (i & 63) }

func (s Set) AddAll(other Set) {
	for i, word := range other {
		s[i] |= word
	}
}

func (s Set) Size() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// GlobalMember returns the number that stands for a global in a [Set].
func (p *Program) GlobalMember(i int32) int32 { return int32(len(p.Counters)) + i }

// LocalMember returns the number that stands for a temporary's name in a [Set].
func (p *Program) LocalMember(name int32) int32 {
	return p.GlobalMember(int32(len(p.Globals.List))) + name
}

// Liveness knows what can still be read, before it is overwritten, from each
// address that the story can go on at. It is the backward data-flow analysis of
// compilers. A call or a choice point leads both to its target and onwards, and so
// does taking a divert target's address.
type Liveness struct {
	CountsAnyPlace bool    // READ_COUNT or TURNS_SINCE is given a variable, so it may ask about any container
	words          int     // in a set
	blockAt        []int32 // for each address, the block that begins there, or none
	blocks         []block
	Everything     Set  // has every member
	TooLarge       bool // to analyse, so that everything counts as readable everywhere
	ReadByEntries  Set  // what the game's entries can read, which a state must keep even when a conversation is over
}

// analyse finds the blocks and the game's entries, and then what is readable from each block.
func (p *Program) analyse() error {
	p.CountsAnyPlace, p.words = p.asksOfAnyPlace(), int(p.LocalMember(int32(len(p.Temporaries.List))))/64+1
	for address := range p.Code {
		p.countersRead(int32(address), p.CountsAnyPlace, func(counter, limit, period int32) { p.Counters[counter].widen(limit, period) })
	}
	p.Ages = slices.DeleteFunc(p.Ages, func(age int32) bool { return !p.Counters[age].IsRead })
	if err := p.listEntries(); err != nil {
		return err
	}
	p.findBlocks()
	order := p.postorder(p.beginnings()...)
	order = append(order, p.addEntries()...)
	p.findEnds()
	// A trace may jump to what nothing else leads to.
	for i, b := range slices.Backward(p.blocks) {
		if !b.reachable {
			order = append(order, int32(i))
		}
	}
	p.Everything, p.TooLarge = slices.Repeat(Set{^uint64(0)}, p.words), len(order)*p.words > maxLiveWords || !p.solve(order)
	p.ReadByEntries = make(Set, p.words)
	for _, e := range p.Game.Entries {
		p.ReadByEntries.AddAll(p.ReadableFrom(e.Address))
	}
	return nil
}

// ReadableFrom returns what can be read from an address on.
func (p *Program) ReadableFrom(address int32) Set {
	switch {
	case address == none:
		return nil
	case p.TooLarge || p.blockAt[address] == none: // a trace may jump into the middle of a block
		return p.Everything
	}
	return p.blocks[p.blockAt[address]].live
}

// solve reports false if it runs out of time.
func (p *Program) solve(order []int32) bool {
	for _, i := range order {
		p.blocks[i].live = make(Set, p.words)
	}
	live := make(Set, p.words)
	for work, changed := 0, true; changed; {
		if work += 4*len(order)*p.words + 8*len(p.Code); work > maxLiveWork {
			return false
		}
		changed = false
		for _, i := range order {
			b := &p.blocks[i]
			clear(live)
			for _, next := range b.next {
				live.AddAll(p.blocks[next].live)
			}
			for address := b.end - 1; address >= b.first; address-- {
				p.stepBack(live, address)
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
func (p *Program) stepBack(live Set, address int32) {
	in := &p.Code[address]
	if passage := in.In.Passage; passage != none && p.Passages[passage].Seen != none {
		live.Add(p.Passages[passage].Seen)
	}
	if !p.decorates(in) {
		p.countersRead(address, p.CountsAnyPlace, func(counter, _, _ int32) { live.Add(counter) })
	}
	if in.Op != OpGet && in.Op != OpSet && in.Op != OpDeclare && in.Op != OpReference && (in.Flags&Indirect == 0 || !in.IsDivert()) {
		return
	}
	if in.Op == OpGet && (p.Code[address+1].Op == OpOut && !p.InString[address] || p.isIncrement(address)) ||
		in.Op == OpSet && (p.isIncrement(address-3) || p.isIncrement(address-4) && p.Code[address-1].Op == OpEndEval) {
		return // a score that is only raised and shown makes no difference to the rules
	}
	member := p.LocalMember(in.Arg)
	if in.Flags&Global != 0 {
		member = p.GlobalMember(in.Arg)
	}
	// Setting a list reads where it belonged, and setting a temporary reads whether it is a ref parameter.
	overwrites := in.Op == OpDeclare || in.Op == OpSet && in.Flags&Global != 0 && p.Initial[in.Arg].Kind != value.ListKind
	if overwrites {
		live.remove(member)
	} else {
		live.Add(member)
	}
}

// isIncrement reports whether the code at an address adds a number to a global, or takes one from it.
func (p *Program) isIncrement(address int32) bool {
	if address < 0 || int(address)+4 >= len(p.Code) || slices.ContainsFunc(p.blockAt[address+1:address+5], func(block int32) bool { return block != none }) {
		return false
	}
	get, amount, operation, set := &p.Code[address], &p.Code[address+1], &p.Code[address+2], &p.Code[address+3]
	if set.Op == OpEndEval {
		set = &p.Code[address+4]
	}
	return get.Op == OpGet && set.Op == OpSet && get.Flags&set.Flags&Global != 0 && get.Arg == set.Arg && p.Initial[get.Arg].IsNumber() &&
		amount.Op == OpConstant && p.Constants[amount.Arg].IsNumber() && operation.Op == OpOperator && Operator(operation.Arg) <= Subtract
}

func (p *Program) decorates(in *Instruction) bool {
	return (in.Op == OpVisit || in.Op == OpShuffle) && in.In.Decorative
}
