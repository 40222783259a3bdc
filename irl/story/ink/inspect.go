package ink

import (
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/program"
)

type inspection struct {
	*runner
	mechanics *mechanics
	probes    []*probe
	probing   *probing // nil until a probe is asked for
}

func (k *mechanics) Inspect() story.Inspection {
	r := newRunner(k.Program)
	r.rulesOnly, r.machine.answers.checking, r.machine.covered = true, true, make([]bool, len(k.Code))
	r.machine.skipsTextOnlyCalls = false
	return &inspection{runner: r, mechanics: k}
}

// Openings also has the entries, which a game may start without running the story's own beginning.
func (in *inspection) Openings() ([]story.Opening, bool) {
	openings, exact := in.outcomesOf(nil, beginning, toInspect)
	for _, e := range in.Game.Starts {
		if in.work > 20*MaxWork {
			return openings, true
		}
		more, isExact := in.outcomesOf(nil, move{offer: none, entry: e, first: true}, toInspect)
		openings, exact = append(openings, more...), exact && isExact
	}
	return openings, !exact
}

func (in *inspection) Moves(s story.State, m *story.Moves) {
	in.moves(s, toInspect, m, (*machine).jumps)
}

func (in *inspection) MayStop(s story.State) bool {
	return in.mechanics.BetweenConversations(s) || in.mechanics.Fault(s) == awaitsGame
}

func (in *inspection) MayEnd(s story.State) bool {
	in.decode(s, in.before)
	for _, o := range in.before.offers {
		if in.MayEndFrom(in.Targets[in.Points[o.point].Target].Address) || slices.ContainsFunc(o.frames[1:], func(f frame) bool { return in.MayEndFrom(f.call + 1) }) {
			return true
		}
	}
	return len(in.before.offers) == 0 || len(in.Game.Interrupts) > 0
}

func (in *inspection) Unshown() []story.Excerpt {
	covered, skipped := in.machine.covered, map[*program.Container]bool{}
	for _, p := range in.probes {
		for address, ran := range p.covered {
			covered[address] = covered[address] || ran
		}
	}
	for _, point := range in.Points {
		if t := in.Targets[point.Target]; t.Address != none && !covered[t.Address] && point.Option != none {
			skipped[t.Named] = true
		}
	}
	for _, c := range in.Containers {
		skipped[c] = skipped[c] || skipped[c.Parent] || c.Decorative || c.Passage == none
	}
	var excerpts []story.Excerpt
	isNewRun := true
	for address, instruction := range in.Code {
		text := strings.TrimSpace(instruction.Text)
		switch {
		case covered[address] || instruction.Op == program.OpRunOut:
			isNewRun = true
		case isNewRun && instruction.Op == program.OpText && text != "" && !skipped[instruction.In] && !in.InString[address]:
			excerpts, isNewRun = append(excerpts, story.Excerpt{Passage: int(instruction.In.Passage), Text: text}), false
		}
	}
	slices.SortStableFunc(excerpts, func(a, b story.Excerpt) int { return a.Passage - b.Passage })
	return excerpts
}
