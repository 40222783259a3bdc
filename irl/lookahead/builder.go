package lookahead

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/questlog/questlog/irl/internal/intern"
	"github.com/questlog/questlog/irl/story"
)

// builder expands one part at a time, reusing its buffers for the next.
type builder struct {
	part
	story  *story.Story
	states intern.States
	labels intern.Index
	moves  story.Moves
	drawn  []draw
}

func (b *builder) reset(s *story.Story, roots []story.State) {
	b.story = s
	b.part = part{
		roots: roots, within: b.within[:0], first: append(b.first[:0], 0), idle: b.idle[:0], parent: b.parent[:0],
		arrival: b.arrival[:0], label: b.label[:0], to: b.to[:0], draws: b.draws[:0], needed: b.needed[:0],
		labelStart: append(b.labelStart[:0], 0), terms: b.terms[:0],
	}
	b.states.Reset()
	b.labels.Reset()
	b.terms = append(b.terms, s.IdleChange()...)
	b.internLabel()
	for _, root := range roots {
		b.states.Add(root)
		b.terms = s.Change(b.terms, nil, root)
		b.parent, b.arrival = append(b.parent, -1), append(b.arrival, b.internLabel())
	}
}

// internLabel returns the label of the terms just appended, dropping them if they have one already.
func (b *builder) internLabel() int32 {
	start := b.labelStart[len(b.labelStart)-1]
	change := b.terms[start:]
	var hash uint64
	for _, t := range change {
		hash = intern.Mix(intern.Mix(hash, uint64(t.Feature)+1), math.Float64bits(t.Value))
	}
	label, added := b.labels.Intern(hash, func(label int32) bool { return slices.Equal(b.change(int(label)), change) })
	if added {
		b.labelStart = append(b.labelStart, int32(len(b.terms)))
	} else {
		b.terms = b.terms[:start]
	}
	return label
}

var errNoRoom = errors.New("out of room")

// expandLevel adds the edges of the nodes that have none yet. With deeper, it
// also adds the nodes that they lead to. It gives up past room bytes.
func (b *builder) expandLevel(ctx context.Context, deeper bool, room int64) error {
	end := len(b.parent)
	b.within = append(b.within, int32(end))
	for node := len(b.idle); node < end; node++ {
		if node%1024 == 0 && (ctx.Err() != nil || b.bytes()+b.states.Bytes() > room || len(b.label) > math.MaxInt32/2) {
			return errNoRoom
		}
		if from := b.states.At(int32(node)); len(from) > 0 {
			b.story.Moves(from, &b.moves)
			for i := range b.moves.Actions {
				b.addEdge(int32(node), from, i, deeper)
			}
		} else {
			b.moves.Reset() // a chance node
		}
		b.idle, b.first = append(b.idle, float32(b.moves.Idle)), append(b.first, int32(len(b.label)))
	}
	b.needed = append(b.needed, int32(b.part.labels()))
	return nil
}

// addEdge adds the i-th of the moves just listed. Its label is the expected change.
func (b *builder) addEdge(node int32, from story.State, i int, deeper bool) {
	start, outcomes := len(b.terms), 0
	for next, chance := range b.moves.Outcomes(i) {
		first := len(b.terms)
		b.terms = b.story.Change(b.terms, from, next)
		for j := first; chance != 1 && j < len(b.terms); j++ {
			b.terms[j].Value *= chance
		}
		outcomes++
	}
	if outcomes > 1 {
		b.terms = b.terms[:start+len(addUp(b.terms[start:]))]
	}
	label := b.internLabel()
	if b.label = append(b.label, label); !deeper {
		return
	}
	b.drawn = b.drawn[:0]
	for next, chance := range b.moves.Outcomes(i) {
		to, added := b.states.Add(b.story.Future(next))
		if added {
			b.parent, b.arrival = append(b.parent, node), append(b.arrival, label)
		}
		b.drawn = append(b.drawn, draw{to: to, chance: chance})
	}
	to := b.drawn[0].to
	if outcomes > 1 {
		to = b.states.Reserve()
		b.parent, b.arrival = append(b.parent, node), append(b.arrival, label)
		for _, d := range b.drawn {
			b.draws = append(b.draws, draw{to, d.to, d.chance})
		}
	}
	b.to = append(b.to, to)
}

// addUp leaves one term for each feature, in place.
func addUp(terms []story.Term) []story.Term {
	slices.SortStableFunc(terms, func(a, b story.Term) int { return a.Feature - b.Feature })
	sums := terms[:0]
	for _, t := range terms {
		if last := len(sums) - 1; last >= 0 && sums[last].Feature == t.Feature {
			sums[last].Value += t.Value
		} else {
			sums = append(sums, t)
		}
	}
	return sums
}

func (b *builder) finish() *part {
	firstOnEdge := b.part.labels()
	for _, label := range b.label {
		if label != idleLabel {
			firstOnEdge = min(firstOnEdge, int(label))
		}
	}
	return &part{
		firstOnEdge: firstOnEdge, roots: b.roots, within: slices.Clone(b.within), first: slices.Clone(b.first), idle: slices.Clone(b.idle),
		parent: slices.Clone(b.parent), arrival: slices.Clone(b.arrival), label: slices.Clone(b.label), to: slices.Clone(b.to),
		draws: slices.Clone(b.draws), needed: slices.Clone(b.needed), labelStart: slices.Clone(b.labelStart), terms: slices.Clone(b.terms),
	}
}
