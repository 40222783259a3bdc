package story

import "iter"

// Moves holds what can be done in one state, and what may come of it. It is a
// buffer: reuse it. The states that it gives are valid until it is filled again.
type Moves struct {
	Actions []Action // those that change the state
	Idle    int      // how many more are possible and change nothing
	// Partial says that there may be other outcomes: too many to list, or decided by code that is not run.
	Partial bool
	// Unfiltered says that the story's code may hide some of the actions from a player.
	Unfiltered bool
	// Work is about how many instructions it took to find them, if more than a few.
	Work int

	first    []int32 // each action's first outcome
	outcomes []outcome
	words    []uint64
}

type outcome struct {
	lo, hi int32 // its state, in words
	chance float64
}

// Next returns the likeliest state that Actions[i] leads to.
func (m *Moves) Next(i int) State { return m.state(m.outcomes[m.first[i]]) }

// Outcomes yields each state that Actions[i] may lead to, with its chance. The chances add up to 1.
func (m *Moves) Outcomes(i int) iter.Seq2[State, float64] {
	return func(yield func(State, float64) bool) {
		end := len(m.outcomes)
		if i+1 < len(m.first) {
			end = int(m.first[i+1])
		}
		for _, o := range m.outcomes[m.first[i]:end] {
			if !yield(m.state(o), o.chance) {
				return
			}
		}
	}
}

// Draw picks an outcome of Actions[i] by a uniform number u in [0, 1).
func (m *Moves) Draw(i int, u float64) State {
	for next, chance := range m.Outcomes(i) {
		if u -= chance; u < 0 {
			return next
		}
	}
	return m.Next(i)
}

func (m *Moves) state(o outcome) State { return m.words[o.lo:o.hi:o.hi] }

// Reset empties m. It and the methods below are for [Mechanics] to fill m with.
func (m *Moves) Reset() {
	m.Actions, m.Idle, m.first, m.outcomes, m.words = m.Actions[:0], 0, m.first[:0], m.outcomes[:0], m.words[:0]
	m.Partial, m.Unfiltered, m.Work = false, false, 0
}

// Add appends an action with its likeliest outcome, and returns its own copy of that.
func (m *Moves) Add(a Action, next State, chance float64) State {
	m.Actions, m.first = append(m.Actions, a), append(m.first, int32(len(m.outcomes)))
	m.AddOutcome(next, chance)
	return m.words[len(m.words)-len(next):]
}

// AddOutcome gives the last action another outcome.
func (m *Moves) AddOutcome(next State, chance float64) {
	lo := len(m.words)
	m.words = append(m.words, next...)
	m.outcomes = append(m.outcomes, outcome{int32(lo), int32(len(m.words)), chance})
}

// DropLast takes back the last action.
func (m *Moves) DropLast() {
	last := len(m.Actions) - 1
	first := m.first[last]
	m.Actions, m.first, m.outcomes, m.words = m.Actions[:last], m.first[:last], m.outcomes[:first], m.words[:m.outcomes[first].lo]
}

// CopyFrom makes m the same as other.
func (m *Moves) CopyFrom(other *Moves) {
	m.Actions, m.Idle, m.first = append(m.Actions[:0], other.Actions...), other.Idle, append(m.first[:0], other.first...)
	m.outcomes, m.words = append(m.outcomes[:0], other.outcomes...), append(m.words[:0], other.words...)
	m.Partial, m.Unfiltered, m.Work = other.Partial, other.Unfiltered, other.Work
}

// Bytes is about how much memory the content of m takes.
func (m *Moves) Bytes() int { return 100 + 48*len(m.Actions) + 16*len(m.outcomes) + 8*len(m.words) }

// Opening is a state that a story may begin in.
type Opening struct {
	State  State
	Chance float64
}

// Opener is what [Mechanics] add if chance can act before the first choice.
type Opener interface {
	Openings() []Opening
}

// Openings lists the states that the story may begin in, the likeliest first.
func (s *Story) Openings() []Opening {
	if opener, ok := s.Mechanics.(Opener); ok {
		return opener.Openings()
	}
	start, _ := s.Start("")
	return []Opening{{start, 1}}
}

// Effort counts the outcomes, and the work of finding them: in the words of their states, or in twenties
// of ink's instructions. That follows the time taken, up to half a microsecond for each, and unlike
// a clock it leaves results the same on every machine.
func (m *Moves) Effort() (work, outcomes int) { return max(len(m.words), m.Work/20), len(m.outcomes) }
