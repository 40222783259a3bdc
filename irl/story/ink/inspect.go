package ink

import (
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
)

type inspection struct {
	*runner
	choices int
}

func (k *mechanics) Inspect() story.Inspection {
	r := k.newRunner()
	r.rulesOnly, r.machine.covered = true, make([]bool, len(k.code))
	return inspection{r, len(k.choices)}
}

func (in inspection) Openings() ([]story.Opening, bool) {
	openings, exact := in.openings(toInspect)
	return openings, !exact
}

func (in inspection) Moves(s story.State, m *story.Moves) { in.moves(s, toInspect, m) }

func (in inspection) MayEnd(s story.State) bool {
	in.decode(s, in.before)
	in.findLive(in.before)
	return len(in.before.offers) == 0 || in.live.has(in.ending)
}

func (in inspection) Possible() (passages, choices []bool) {
	passages, choices = make([]bool, len(in.passages)), make([]bool, in.choices)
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

func (in inspection) Unshown() []story.Excerpt {
	covered, skipped := in.machine.covered, map[*container]bool{}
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
