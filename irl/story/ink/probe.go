package ink

import (
	"slices"

	"github.com/questlog/questlog/irl/story"
)

// valueClasses is how many classes the values of one global fall into.
const valueClasses = 64

// probing is what the probes of one inspection share.
type probing struct {
	story.Dimensions
	conditionAt []int32              // by address, or none
	addresses   []int32              // by condition
	beyond      map[[2]int32][]int32 // by condition and result, once asked for
}

func (in *inspection) Dimensions() story.Dimensions {
	if in.probing != nil {
		return in.probing.Dimensions
	}
	p := &probing{beyond: map[[2]int32][]int32{}, conditionAt: slices.Repeat([]int32{none}, len(in.code))}
	for address, i := range in.code {
		if i.isDivert() && i.flags&conditional != 0 || i.op == opChoice && in.points[i.arg].flags&hasCondition != 0 {
			p.conditionAt[address] = int32(p.Conditions)
			p.Conditions, p.addresses = p.Conditions+1, append(p.addresses, int32(address))
		}
	}
	p.Options = len(in.mechanics.choices) + 1 + len(in.game.entries)
	p.Values, p.Changes = valueClasses*len(in.initial)+len(in.lists.items), 2*int(in.itemMember(int32(len(in.lists.items))))
	in.probing = p
	return p.Dimensions
}

func (in *inspection) OptionOf(a story.Action) int32 {
	if !a.IsJump() {
		return in.points[a.B].option
	}
	if e := in.game.byPath[a.Text]; e != nil {
		return e.option
	}
	return none
}

func (in *inspection) Beyond(condition int32, held bool) []int32 {
	key, address := [2]int32{condition, int32(boolean(held).number)}, in.probing.addresses[condition]
	options, known := in.probing.beyond[key]
	if known {
		return options
	}
	taken, _ := in.successors(address)
	switch test := &in.code[address]; {
	case test.op == opChoice && held && in.points[test.arg].option != none:
		options = []int32{in.points[test.arg].option}
	case test.op == opChoice && held:
		options = in.choicesNear(taken)
	case test.op == opChoice || taken == none:
	default:
		these, others := in.choicesNear(taken), in.choicesNear(address+1)
		if !held {
			these, others = others, these
		}
		options = slices.DeleteFunc(these, func(option int32) bool { return slices.Contains(others, option) })
	}
	in.probing.beyond[key] = options
	return options
}

// choicesNear lists the choices among the first blocks that an address leads to before the next turn.
func (in *inspection) choicesNear(address int32) (options []int32) {
	const mostBlocks = 100
	if address == none {
		return nil
	}
	queue := []int32{in.blockAt[address]}
	for i := 0; i < len(queue) && i < mostBlocks; i++ {
		b := &in.blocks[queue[i]]
		next := b.next
		if last := &in.code[b.end-1]; last.op == opChoice && in.points[last.arg].option != none {
			options, next = append(options, in.points[last.arg].option), next[len(next)-1:]
		}
		for _, block := range next {
			if !slices.Contains(queue, block) {
				queue = append(queue, block)
			}
		}
	}
	return options
}

// itemMember numbers list items after the counters and the globals.
func (p *program) itemMember(item int32) int32 { return p.globalMember(int32(len(p.initial))) + item }

// probe runs a machine as inkjs would, one instruction at a time, and keeps a shadow of its stack.
type probe struct {
	*machine
	*probing
	codec   codec
	opening int32 // the option that is the story's own beginning
	begun   bool
	options []int32
	moves   []move // by option
	last    story.RouteStep
	reading story.Reading

	shadows     []shadow // by place in the stack
	temporaries []shadow // by name: of the value that it was last given
	tested      []test   // by condition
	wants       []int32  // of all this turn's shadows
	turn        int
}

func (in *inspection) Probe() story.Probe {
	in.Dimensions()
	m := in.newMachine()
	m.quiet, m.watching, m.covered, m.answers = true, true, make([]bool, len(in.code)), answers{lucky: true, checking: true}
	p := &probe{
		machine: m, probing: in.probing, codec: codec{liveness: in.liveness, rulesOnly: true},
		tested: make([]test, in.probing.Conditions), opening: int32(len(in.mechanics.choices)), temporaries: make([]shadow, len(in.temporaries.list)),
	}
	in.probes = append(in.probes, p)
	return p
}

func (p *probe) Begin(seed int64) {
	p.restart()
	p.chance, p.begun = chance{seed: seed}, false
	p.listOptions()
}

func (p *probe) listOptions() {
	p.options, p.moves = p.options[:0], p.moves[:0]
	jumps := p.game.starts
	if p.begun {
		jumps = p.jumpsIn(p.machine)
	} else {
		p.options, p.moves = append(p.options, p.opening), append(p.moves, beginning)
	}
	for i, o := range p.offers {
		p.options, p.moves = append(p.options, p.points[o.point].option), append(p.moves, move{offer: i})
	}
	for _, e := range jumps {
		p.options, p.moves = append(p.options, e.option), append(p.moves, move{offer: none, entry: e, first: !p.begun})
	}
}

func (p *probe) Options() []int32 { return p.options }

func (p *probe) Take(i int, luck uint64, limit int) *story.Reading {
	next, r := p.moves[i], &p.reading
	*r = story.Reading{Conditions: r.Conditions[:0], Values: r.Values[:0], Changes: r.Changes[:0]}
	switch {
	case next.offer != none:
		p.last = story.RouteStep{Command: command(p.offers[i].text), Index: &i}
	case next.entry != nil:
		p.last = story.RouteStep{Command: story.Command{Verb: story.Jump, Args: []string{next.entry.path}}}
	default:
		p.last = story.RouteStep{Command: story.Command{Verb: story.Start, Args: []string{}}}
	}
	p.answers.luck, p.hurried = luck/story.Careful, luck%story.Careful != 0
	p.begun, p.wants, p.turn = true, p.wants[:0], p.turn+1
	p.begin(next)
	startedDeep := len(p.frames) > MaxDepth*9/10
	for ; p.address != stopped && !r.Cut; r.Cut = limit > 0 && p.work > limit {
		p.watch()
	}
	// A stack that has grown deep over many turns is only past a limit of ours.
	if r.Cut = r.Cut || p.fault == awaitsGame || p.fault != "" && startedDeep; r.Cut {
		p.offers, p.fault = p.offers[:0], awaitsGame
	} else {
		r.Fault, r.Runaway = p.fault, p.fault == ranAway
	}
	if len(p.offers) == 0 && p.fault == "" {
		if r.Rests = p.rests(p.passage, p.stoppedBy); p.isEnding(p.passage, p.stoppedBy) {
			r.Ending = p.endingAt(p.passage)
		}
	}
	for _, counter := range p.visited {
		r.Changes = append(r.Changes, 2*counter+1)
	}
	r.Work, r.Asked, r.Passed, r.Place = p.work, len(p.answers.given) > 0, p.arrival.passed, p.passage
	r.Breadth = len(p.counted)
	p.listOptions()
	return r
}

func (p *probe) Step() story.RouteStep {
	step := p.last
	p.describe(&step)
	return step
}

func (p *probe) State() story.State {
	p.arrival.terms = p.arrival.terms[:0]
	return p.codec.encode(p.machine)
}

// snapshot holds only what differs from the story's beginning.
type snapshot struct {
	chance    chance
	passage   int32
	stoppedBy stop
	offers    []offer
	counts    [][2]int32 // a counter, and its count
	variables []temporary
}

func (p *probe) SnapshotBytes() int {
	bytes := 8*len(p.counted) + 64*len(p.variables)
	for i, o := range p.offers {
		if bytes += 150; i == 0 || &o.frames[0] != &p.offers[i-1].frames[0] {
			bytes += 24*len(o.frames) + 64*len(o.locals)
		}
	}
	return bytes
}

func (p *probe) Save() story.Snapshot {
	s := &snapshot{chance: p.chance, passage: p.passage, stoppedBy: p.stoppedBy, offers: slices.Clone(p.offers), counts: make([][2]int32, len(p.counted))}
	for i, counter := range p.counted {
		s.counts[i] = [2]int32{counter, p.counts[counter]}
	}
	for i, v := range p.variables {
		if v != p.initial[i] {
			s.variables = append(s.variables, temporary{int32(i), v})
		}
	}
	return s
}

func (p *probe) Restore(saved story.Snapshot) {
	s := saved.(*snapshot)
	p.restart()
	p.chance, p.passage, p.stoppedBy, p.offers, p.address, p.begun = s.chance, s.passage, s.stoppedBy, append(p.offers, s.offers...), stopped, true
	for _, c := range s.counts {
		p.setCount(c[0], c[1])
	}
	for _, v := range s.variables {
		p.variables[v.name] = v.value
	}
	p.listOptions()
}
