package player

import (
	"cmp"
	"iter"
	"slices"

	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/quest"
)

// maxMarks is how many quests a player has a Mark for.
const maxMarks = 8192

// Mark is what a catalog's rules need to know of one quest, over a player's whole past.
type Mark struct {
	Quest feature.Feature
	// Shown is when it was last on a board that is no longer recent, and Ended when it last ended. Either may be 0.
	Shown, Ended int64
	Finished     bool
}

func (m Mark) with(other Mark) Mark {
	return Mark{other.Quest, max(m.Shown, other.Shown), max(m.Ended, other.Ended), m.Finished || other.Finished}
}

// Mark returns that of a quest, which is empty if there is none.
func (p *Player) Mark(id feature.Feature) (mark Mark) {
	for _, part := range p.parts {
		mark = part.Mark(id).with(mark)
	}
	if i, ok := p.marks.find(id); ok {
		mark = p.marks[i]
	}
	return mark
}

// Finished yields each quest that the player has ever finished.
func (p *Player) Finished() iter.Seq[feature.Feature] {
	return func(yield func(feature.Feature) bool) {
		parts := append(slices.Clip(p.parts), p)
		for n, part := range parts {
			for i := range part.marks {
				mark := &part.marks[i]
				told := func(earlier *Player) bool {
					at, found := earlier.marks.find(mark.Quest)
					return found && earlier.marks[at].Finished
				}
				if mark.Finished && !slices.ContainsFunc(parts[:n], told) && !yield(mark.Quest) {
					return
				}
			}
		}
	}
}

// marks is sorted by quest.
type marks []Mark

func (m marks) find(id feature.Feature) (int, bool) {
	return slices.BinarySearchFunc(m, id, func(mark Mark, id feature.Feature) int { return cmp.Compare(mark.Quest, id) })
}

func (m *marks) show(b *quest.Board) {
	if b.Status == quest.Seen {
		for _, o := range b.Offers {
			m.add(Mark{Quest: feature.Quest(o.Quest), Shown: b.Time})
		}
	}
}

func (m *marks) add(next Mark) {
	i, ok := m.find(next.Quest)
	if ok {
		(*m)[i] = (*m)[i].with(next)
		return
	}
	if *m = slices.Insert(*m, i, next); len(*m) > maxMarks {
		m.trim()
	}
}

// trim drops an eighth of the marks: those touched longest ago, and finished quests last.
func (m *marks) trim() {
	slices.SortStableFunc(*m, func(a, b Mark) int {
		if a.Finished != b.Finished {
			if a.Finished {
				return 1
			}
			return -1
		}
		return cmp.Compare(max(a.Shown, a.Ended), max(b.Shown, b.Ended))
	})
	*m = slices.Delete(*m, 0, maxMarks/8)
	slices.SortFunc(*m, func(a, b Mark) int { return cmp.Compare(a.Quest, b.Quest) })
}
