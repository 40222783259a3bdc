package metric

import (
	"math/bits"
	"slices"
)

// Sums is a person's tallies in one window, added up.
type Sums struct {
	window    *Window
	stretches []Stretch
	// blocks are those that count whole.
	blocks []*Block
	totals [Kinds]float64
	// byName is filled when it is first asked for. Only its values are, if that is all that is needed.
	byName     namedSums
	valuesOnly bool
	// met is a hash table of quests.
	met []uint32
}

// Of returns the sum of all the tallies of one kind.
func (s *Sums) Of(what Counted) float64 { return s.totals[what] }

// Named returns a tally for each quest type, metric, question and so on. A Flag is added to the Number of its name, if there is one.
func (s *Sums) Named() []Tally {
	if s.valuesOnly {
		return s.byName.of(s.blocks, Number)
	}
	return s.byName.of(s.blocks, Shown)
}

// Feedback yields the times of the person's remarks.
func (s *Sums) Feedback(yield func(time int64) bool) {
	for _, b := range s.blocks {
		if b.Single && b.Tallies[0].What == Feedback && !yield(b.Time) {
			return
		}
	}
}

// Variety counts the different quests that were shown.
func (s *Sums) Variety() int {
	shown := 0
	for _, b := range s.blocks {
		shown += len(b.Quests)
	}
	size := 2 << bits.Len(uint(shown))
	met, variety := append(s.met[:0], make([]uint32, size)...), 0
	for _, b := range s.blocks {
		for _, quest := range b.Quests { // none of which is 0
			i := int(quest) & (size - 1)
			for met[i] != 0 && met[i] != quest {
				i = (i + 1) & (size - 1)
			}
			if met[i] == 0 {
				met[i], variety = quest, variety+1
			}
		}
	}
	s.met = met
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
	s.blocks, s.totals, s.byName.current, s.window, s.stretches = s.blocks[:0], [Kinds]float64{}, false, w, stretches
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
	s.blocks = append(s.blocks, b)
	for i := range b.Tallies {
		s.totals[b.Tallies[i].What] += b.Tallies[i].Sum
	}
}
