package ink

import (
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
)

type inspection struct {
	*runner
	mechanics *mechanics
	probes    []*probe
	probing   *probing // nil until a probe is asked for
}

func (k *mechanics) Inspect() story.Inspection {
	r := k.newRunner()
	r.rulesOnly, r.machine.answers.checking, r.machine.covered = true, true, make([]bool, len(k.code))
	r.machine.hurried = false
	return &inspection{runner: r, mechanics: k}
}

// Openings also has the entries, which a game may start without running the story's own beginning.
func (in *inspection) Openings() ([]story.Opening, bool) {
	openings, exact := in.outcomesOf(nil, beginning, toInspect)
	for _, e := range in.game.starts {
		if in.work > 20*MaxWork {
			return openings, true
		}
		more, isExact := in.outcomesOf(nil, move{offer: none, entry: e, first: true}, toInspect)
		openings, exact = append(openings, more...), exact && isExact
	}
	return openings, !exact
}

func (in *inspection) Moves(s story.State, m *story.Moves) { in.moves(s, toInspect, m, in.jumpsIn) }

func (in *inspection) MayStop(s story.State) bool {
	return in.mechanics.Rests(s) || in.mechanics.Fault(s) == awaitsGame
}

func (in *inspection) MayEnd(s story.State) bool {
	mayEnd := func(address int32) bool { return address == none || in.blocks[in.blockAt[address]].mayEnd }
	in.decode(s, in.before)
	for _, o := range in.before.offers {
		if mayEnd(in.targets[in.points[o.point].target].address) || slices.ContainsFunc(o.frames[1:], func(f frame) bool { return mayEnd(f.call + 1) }) {
			return true
		}
	}
	return len(in.before.offers) == 0 || len(in.game.interrupts) > 0
}

func (in *inspection) Possible() (passages, choices []bool) {
	passages, choices = make([]bool, len(in.passages)), make([]bool, len(in.mechanics.choices))
	for _, b := range in.blocks {
		last := &in.code[b.end-1]
		if b.possible && last.in.passage != none {
			passages[last.in.passage] = true
		}
		if b.possible && last.op == opChoice && in.points[last.arg].option != none {
			choices[in.points[last.arg].option] = true
		}
	}
	return passages, choices
}

func (in *inspection) Unshown() []story.Excerpt {
	covered, skipped := in.machine.covered, map[*container]bool{}
	for _, p := range in.probes {
		for address, ran := range p.covered {
			covered[address] = covered[address] || ran
		}
	}
	for _, point := range in.points {
		if t := in.targets[point.target]; t.address != none && !covered[t.address] && point.option != none {
			skipped[t.named] = true
		}
	}
	for _, c := range in.containers {
		skipped[c] = skipped[c] || skipped[c.parent] || c.decorative || c.passage == none
	}
	var excerpts []story.Excerpt
	isNewRun := true
	for address, instruction := range in.code {
		text := strings.TrimSpace(instruction.text)
		switch {
		case covered[address] || instruction.op == opRunOut:
			isNewRun = true
		case isNewRun && instruction.op == opText && text != "" && !skipped[instruction.in] && !in.inString[address]:
			excerpts, isNewRun = append(excerpts, story.Excerpt{Passage: int(instruction.in.passage), Text: text}), false
		}
	}
	slices.SortStableFunc(excerpts, func(a, b story.Excerpt) int { return a.Passage - b.Passage })
	return excerpts
}
