package metric

import (
	"math/bits"
	"slices"
)

// Sums is a person's tallies in one window, added up.
type Sums struct {
	// Named has a tally for each quest type, metric, question and so on, in the order that they were met.
	// A Flag is added to the Number of its name, if there is one.
	Named []Tally
	// Feedback has the times of the person's remarks.
	Feedback []int64

	window    *Window
	stretches []Stretch
	totals    [Kinds]float64
	quests    []uint32
	// byKind has the places in Named of the first few tallies of each kind, and places those of the rest.
	byKind [Kinds][]int
	places map[subject]int
	// brief leaves out of Named what only counts things.
	brief bool
	// met is a hash table of quests.
	met []uint32
}

type subject struct {
	what Counted
	name string
}

// Of returns the sum of all the tallies of one kind.
func (s *Sums) Of(what Counted) float64 { return s.totals[what] }

// Variety counts the different quests that were shown.
func (s *Sums) Variety() int {
	size := 2 << bits.Len(uint(len(s.quests)))
	s.met = append(s.met[:0], make([]uint32, size)...)
	variety := 0
	for _, quest := range s.quests { // none of which is 0
		i := int(quest) & (size - 1)
		for s.met[i] != 0 && s.met[i] != quest {
			i = (i + 1) & (size - 1)
		}
		if s.met[i] == 0 {
			s.met[i], variety = quest, variety+1
		}
	}
	return variety
}

// PlayedOnDay reports whether the person played on the nth day after their start, which is known only if the window holds all
// of that day. If all that they did was of the studio's own types and outside any session, it returns those types too.
func (s *Sums) PlayedOnDay(n int) (played bool, onlyBy []string, known bool) {
	from := s.window.Start + int64(n)*Day
	if !s.window.Covers(from, from+Day-1) {
		return false, nil, false
	}
	for i := range s.stretches {
		stretch := &s.stretches[i]
		if stretch.Time < from || stretch.Since >= from+Day || !s.window.owns(stretch.Session, stretch.Since) {
			continue
		}
		if stretch.Types == nil {
			return true, nil, true
		}
		onlyBy = append(onlyBy, stretch.Types...)
	}
	slices.Sort(onlyBy)
	return onlyBy != nil, slices.Compact(onlyBy), true
}

// LongestSession returns the playtime of the longest session that reaches into the window.
func (s *Sums) LongestSession() (length int64) {
	for i := range s.stretches {
		if stretch := &s.stretches[i]; stretch.Time >= s.window.From && stretch.Since < s.window.Until && s.window.owns(stretch.Session, stretch.Since) {
			length = max(length, stretch.Length)
		}
	}
	return length
}

// add replaces the sums with those of some blocks.
func (s *Sums) add(blocks []Block, stretches []Stretch, w *Window) {
	clear(s.places)
	for what := range s.byKind {
		s.byKind[what] = s.byKind[what][:0]
	}
	s.Named, s.Feedback, s.quests, s.totals, s.window, s.stretches = s.Named[:0], s.Feedback[:0], s.quests[:0], [Kinds]float64{}, w, stretches
	s.addBlocks(blocks)
}

func (s *Sums) addBlocks(blocks []Block) {
	w := s.window
	for i := range blocks {
		switch b := &blocks[i]; {
		case b.Time < w.From || b.Since >= w.Until:
		case w.Cuts(b):
			s.addBlocks(b.Details)
		case b.Single && b.Tallies[0].What == Play:
			s.addPlay(b)
		case w.Covers(b.Since, b.Time) && w.owns(b.Session, b.Since):
			s.addWhole(b)
		}
	}
}

// addPlay counts play where it arrives. What comes from outside the window starts a session in it.
func (s *Sums) addPlay(b *Block) {
	switch w := s.window; {
	case !w.Covers(b.Time, b.Time) || !w.owns(b.Session, b.Time):
	case w.Covers(b.Since, b.Time) && w.owns(b.Session, b.Since):
		s.totals[Play] += b.Tallies[0].Sum
	default:
		s.totals[Session]++
	}
}

func (s *Sums) addWhole(b *Block) {
	s.quests = append(s.quests, b.Quests...)
	for i := range b.Tallies {
		t := &b.Tallies[i]
		s.totals[t.What] += t.Sum
		switch {
		case t.What == Feedback:
			s.Feedback = append(s.Feedback, b.Time)
		case t.What == Number:
			sum := s.named(Flag, t.Name)
			sum.What = Number
			sum.Add(t)
		case t.Count > 0:
			s.named(t.What, t.Name).Add(t)
		case t.What >= Shown && !s.brief:
			s.named(t.What, t.Name).Sum += t.Sum
		}
	}
}

// named returns the sum of one subject. A Flag's may have become a Number's.
func (s *Sums) named(what Counted, name string) *Tally {
	const few = 16 // that are quicker to search than to look up
	for _, i := range s.byKind[what] {
		if s.Named[i].Name == name {
			return &s.Named[i]
		}
	}
	if len(s.byKind[what]) < few {
		s.byKind[what] = append(s.byKind[what], len(s.Named))
	} else if i, known := s.places[subject{what, name}]; known {
		return &s.Named[i]
	} else {
		if s.places == nil {
			s.places = map[subject]int{}
		}
		s.places[subject{what, name}] = len(s.Named)
	}
	s.Named = append(s.Named, Tally{What: what, Name: name})
	return &s.Named[len(s.Named)-1]
}
