package check

import (
	"fmt"
	"slices"

	"github.com/questlog/questlog/irl/story"
)

// Difference is how an edit changed what a check finds.
type Difference struct {
	NewTraps   []Trap `json:"new_traps"`
	FixedTraps []Trap `json:"fixed_traps"`
	// Gained is what is reached now and was not before, and Lost the reverse, whether it was cut or cut off.
	Gained []Content `json:"gained"`
	Lost   []Content `json:"lost"`
}

// Compare sets the check of an edited story beside that of the old one.
func Compare(old *story.Story, before *Report, edited *story.Story, after *Report) Difference {
	was, is := before.reached(old), after.reached(edited)
	return Difference{
		NewTraps: trapsWithout(after.Traps, before.Traps), FixedTraps: trapsWithout(before.Traps, after.Traps),
		// What a check did not come to may be there all the same.
		Gained: without(is, slices.Concat(was, before.undecided(old)), contentKey), Lost: without(was, slices.Concat(is, after.undecided(edited)), contentKey),
	}
}

func trapsWithout(traps, others []Trap) []Trap {
	return slices.DeleteFunc(append([]Trap{}, traps...), func(t Trap) bool {
		return slices.ContainsFunc(others, func(other Trap) bool { return t.Same(&other) })
	})
}

// Baseline is findings that have been accepted, in the JSON of a report.
type Baseline struct {
	Traps       []Trap    `json:"traps"`
	Unreachable []Content `json:"unreachable"`
}

// Accept marks the findings that a baseline has. It returns the baseline's traps that were not found.
func (r *Report) Accept(b Baseline) (gone []Trap) {
	for i := range r.Traps {
		t := &r.Traps[i]
		t.Accepted = slices.ContainsFunc(b.Traps, func(accepted Trap) bool { return t.Same(&accepted) })
	}
	accepted := map[string]bool{}
	for _, c := range b.Unreachable {
		accepted[contentKey(c)] = true
	}
	for i, c := range r.Unreachable {
		r.Unreachable[i].Accepted = accepted[contentKey(c)]
	}
	return slices.DeleteFunc(slices.Clone(b.Traps), func(old Trap) bool {
		return slices.ContainsFunc(r.Traps, func(t Trap) bool { return t.Same(&old) })
	})
}

func contentKey(c Content) string { return fmt.Sprintf("%s %q %q", c.Kind, c.Place, c.Key) }

func without[T any](items, others []T, key func(T) string) []T {
	has := map[string]bool{}
	for _, other := range others {
		has[key(other)] = true
	}
	return slices.DeleteFunc(append([]T{}, items...), func(item T) bool { return has[key(item)] })
}

// everything lists a story's endings, passages and choices, and a world's plot points, that keep says to.
func everything(s *story.Story, keep func(c Content, index int) bool) []Content {
	var all []Content
	add := func(c Content, index int) {
		if keep(c, index) {
			all = append(all, c)
		}
	}
	for i, name := range s.Endings {
		add(Content{Kind: Ending, Place: name}, i)
	}
	for i := range s.Passages {
		add(PassageContent(s, i), i)
	}
	for i := range s.Choices {
		add(ChoiceContent(s, i), i)
	}
	for i, p := range s.PlotPoints {
		if s.Kind == story.World && !slices.Contains(s.Endings, p.Name) {
			add(Content{Kind: PlotPoint, Place: p.Name}, i)
		}
	}
	return all
}

func (r *Report) reached(s *story.Story) []Content {
	return without(everything(s, func(c Content, i int) bool {
		_, isEnding := slices.BinarySearch(r.Endings, c.Place)
		return c.Kind == Ending && isEnding || c.Kind == Passage && r.Passages[i] || c.Kind == Choice && r.Choices[i] || c.Kind == PlotPoint
	}), slices.Concat(r.Unreachable, r.NotReached), contentKey)
}

func (r *Report) undecided(s *story.Story) []Content {
	if r.Coverage.Complete {
		return r.NotReached
	}
	return without(everything(s, func(Content, int) bool { return true }), r.Unreachable, contentKey)
}
