package ink

import (
	"slices"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/program"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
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
	p := &probing{beyond: map[[2]int32][]int32{}, conditionAt: slices.Repeat([]int32{none}, len(in.Code))}
	for address, i := range in.Code {
		if i.IsDivert() && i.Flags&program.Conditional != 0 || i.Op == program.OpChoice && in.Points[i.Arg].Flags&program.HasCondition != 0 {
			p.conditionAt[address] = int32(p.Conditions)
			p.Conditions, p.addresses = p.Conditions+1, append(p.addresses, int32(address))
		}
	}
	p.Options = len(in.Choices) + 1 + len(in.Game.Entries)
	p.Values, p.Changes = valueClasses*len(in.Initial)+len(in.Lists.Items), 2*(len(in.Counters)+len(in.Initial)+len(in.Lists.Items))
	in.probing = p
	return p.Dimensions
}

func (in *inspection) OptionOf(a story.Action) int32 {
	if !a.IsJump() {
		return in.Points[a.B].Option
	}
	if e := in.Game.ByPath[a.Text]; e != nil {
		return e.Option
	}
	return none
}

func (in *inspection) Beyond(condition int32, held bool) []int32 {
	key, address := [2]int32{condition, int32(value.Bool(held).Number)}, in.probing.addresses[condition]
	options, known := in.probing.beyond[key]
	if known {
		return options
	}
	options = in.ChoicesBeyond(address, held)
	in.probing.beyond[key] = options
	return options
}

// itemMember numbers list items after the counters and the globals.
func (p *probe) itemMember(item int32) int32 { return p.GlobalMember(int32(len(p.Initial))) + item }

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
	raiserPool  []int32  // of all this turn's shadows
	turn        int
}

func (in *inspection) Probe() story.Probe {
	in.Dimensions()
	m := newMachine(in.Program)
	m.quiet, m.watching, m.covered, m.answers = true, true, make([]bool, len(in.Code)), answers{seeded: true, checking: true}
	p := &probe{
		machine: m, probing: in.probing, codec: codec{Program: in.Program, rulesOnly: true},
		tested: make([]test, in.probing.Conditions), opening: int32(len(in.Choices)), temporaries: make([]shadow, len(in.Temporaries.List)),
	}
	in.probes = append(in.probes, p)
	return p
}

func (p *probe) Begin(seed int64) {
	p.restart()
	p.source, p.begun = randomSource{seed: seed}, false
	p.listOptions()
}

func (p *probe) listOptions() {
	p.options, p.moves = p.options[:0], p.moves[:0]
	jumps := p.Game.Starts
	if p.begun {
		jumps = p.jumps()
	} else {
		p.options, p.moves = append(p.options, p.opening), append(p.moves, beginning)
	}
	for i, o := range p.offers {
		p.options, p.moves = append(p.options, p.Points[o.point].Option), append(p.moves, move{offer: i})
	}
	for _, e := range jumps {
		p.options, p.moves = append(p.options, e.Option), append(p.moves, move{offer: none, entry: e, first: !p.begun})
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
		p.last = story.RouteStep{Command: story.Command{Verb: story.Jump, Args: []string{next.entry.Path}}}
	default:
		p.last = story.RouteStep{Command: story.Command{Verb: story.Start, Args: []string{}}}
	}
	p.answers.seed, p.skipsTextOnlyCalls = luck/story.Careful, luck%story.Careful != 0
	p.begun, p.raiserPool, p.turn = true, p.raiserPool[:0], p.turn+1
	p.begin(next)
	startedDeep := len(p.frames) > MaxDepth*9/10
	for ; p.address != stopped && !r.Cut; r.Cut = limit > 0 && p.work > limit {
		p.watch()
	}
	// A stack that has grown deep over many turns is only past a limit of ours.
	if r.Cut = r.Cut || p.fault == awaitsGame || p.fault != "" && startedDeep; r.Cut {
		p.offers, p.fault = p.offers[:0], awaitsGame
	} else {
		r.Fault, r.Runaway = p.fault, p.fault == endlessTurn
	}
	if len(p.offers) == 0 && p.fault == "" {
		if r.BetweenConversations = p.MayStartConversation(p.passage, p.stoppedBy); p.IsEnding(p.passage, p.stoppedBy) {
			r.Ending = p.EndingAt(p.passage)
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
	source    randomSource
	passage   int32
	stoppedBy program.StopCause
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
	s := &snapshot{source: p.source, passage: p.passage, stoppedBy: p.stoppedBy, offers: slices.Clone(p.offers), counts: make([][2]int32, len(p.counted))}
	for i, counter := range p.counted {
		s.counts[i] = [2]int32{counter, p.counts[counter]}
	}
	for i, v := range p.variables {
		if v != p.Initial[i] {
			s.variables = append(s.variables, temporary{int32(i), v})
		}
	}
	return s
}

func (p *probe) Restore(saved story.Snapshot) {
	s := saved.(*snapshot)
	p.restart()
	p.source, p.passage, p.stoppedBy, p.offers, p.address, p.begun = s.source, s.passage, s.stoppedBy, append(p.offers, s.offers...), stopped, true
	for _, c := range s.counts {
		p.setCount(c[0], c[1])
	}
	for _, v := range s.variables {
		p.variables[v.name] = v.value
	}
	p.listOptions()
}
