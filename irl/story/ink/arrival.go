package ink

import (
	"math"
	"slices"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// arrival records a step: the passages that it went through, and its features.
type arrival struct {
	passed []int32
	terms  []story.Term
}

func (a *arrival) reset() { a.passed, a.terms = a.passed[:0], a.terms[:0] }

// note records that a feature applies to this step, however many times.
func (m *machine) note(feature int32) {
	term := story.Term{Feature: int(feature), Value: 1}
	if m.work += len(m.arrival.terms) / 8; feature != none && !slices.Contains(m.arrival.terms, term) {
		m.arrival.terms = append(m.arrival.terms, term)
	}
}

func (m *machine) noteTag(text string) {
	if feature, ok := m.Features.Tags[text]; ok {
		m.note(feature)
	}
}

func (m *machine) noteChoice(o *offer) {
	m.note(m.Points[o.point].Label)
	for _, tag := range o.tags {
		m.note(tag)
	}
}

func (m *machine) arrive(passage int32) {
	m.passage = passage
	if m.work += len(m.arrival.passed) / 8; !slices.Contains(m.arrival.passed, passage) {
		m.arrival.passed = append(m.arrival.passed, passage)
	}
	if p := &m.Passages[passage]; p.Seen != none && m.counts[p.Seen] == 0 {
		m.setCount(p.Seen, 1)
		m.note(p.Feature)
	}
}

// noteChanges records how the globals differ from what they were before the step.
// A change of d counts as log2(1+d), so that one variable in the thousands does not drown the rest.
func (m *machine) noteChanges(before []value.Value) {
	add := func(feature int32, change float64) {
		if change != 0 && !math.IsNaN(change) && !math.IsInf(change, 0) {
			m.arrival.terms = append(m.arrival.terms, story.Term{Feature: int(feature), Value: math.Copysign(math.Log2(1+math.Abs(change)), change)})
		}
	}
	for i, feature := range m.Features.Globals {
		switch was, is := &before[i], &m.variables[i]; {
		case feature == none:
		case was.IsNumber() && is.IsNumber():
			add(feature, is.Number-was.Number)
		case was.Kind == value.ListKind && is.Kind == value.ListKind && was.List != is.List && m.Features.Items != nil:
			add(feature, float64(len(is.List.Items)-len(was.List.Items)))
			for _, item := range slices.Sorted(slices.Values(is.List.Without(was.List))) {
				add(m.Features.Items[item], 1)
			}
			for _, item := range slices.Sorted(slices.Values(was.List.Without(is.List))) {
				add(m.Features.Items[item], -1)
			}
		}
	}
}

// appendTo writes a word for each passage, the last being where the step ended,
// and then one for each term: its feature plus one, above its value as a float32.
func (a *arrival) appendTo(s story.State, last int32) story.State {
	for _, passage := range a.passed {
		s = append(s, uint64(passage))
	}
	if len(a.passed) == 0 || a.passed[len(a.passed)-1] != last {
		s = append(s, uint64(last))
	}
	for _, term := range a.terms {
		s = append(s, uint64(term.Feature+1)<<32|uint64(math.Float32bits(float32(term.Value))))
	}
	return s
}

func arrivalOf(s story.State) story.State { return s[len(future(s)):] }

func (k *mechanics) Change(dst []story.Term, from, to story.State) []story.Term {
	if from == nil {
		return dst
	}
	for _, word := range arrivalOf(to) {
		if word > lowHalf {
			dst = append(dst, story.Term{Feature: int(word>>32) - 1, Value: float64(math.Float32frombits(uint32(word)))})
		}
	}
	return dst
}

func (k *mechanics) IdleChange() []story.Term { return nil }

func (k *mechanics) Passed(dst []int, s story.State) []int {
	if len(arrivalOf(s)) == 0 {
		return append(dst, int(passageOf(s)))
	}
	for _, word := range arrivalOf(s) {
		if word <= lowHalf {
			dst = append(dst, int(word))
		}
	}
	return dst
}

func (k *mechanics) Reached(dst []int, s story.State) []int {
	start := len(dst)
	var buffer [16]int
	for _, passage := range k.Passed(buffer[:0], s) {
		if plotPoint := int(k.Passages[passage].PlotPoint); plotPoint != none && !slices.Contains(dst[start:], plotPoint) {
			dst = append(dst, plotPoint)
		}
	}
	return dst
}
