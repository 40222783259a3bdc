package bandit

import (
	"cmp"
	"slices"

	"github.com/questlog/questlog/bandit/lottery"
)

// steering is the say that a catalog's weight, pin and max_share have on one board.
type steering struct {
	// onBoard has the weight of each quest over that of a middling one, or 0 if it belongs on other boards.
	onBoard []float64
	pinned  []int
	// heldBack marks the quests that are to be shown much less than a director would like.
	heldBack []bool
	// weighted has a rule for each quest with an unusual weight or a max_share, and capped one for each max_share alone.
	weighted, capped []lottery.Rule
}

func newSteering(quests *Catalog, rules Rules) steering {
	s := steering{onBoard: make([]float64, quests.Len()), heldBack: make([]bool, quests.Len())}
	var weights []float64
	for i := range s.onBoard {
		if q := quests.At(i); q.OnBoard(rules.Name) {
			s.onBoard[i], weights = q.Weight, append(weights, q.Weight)
		}
	}
	if len(weights) == 0 {
		return s
	}
	slices.Sort(weights)
	// evenChance is the chance that each quest would have of being on a random board, if all weighed the same.
	median, evenChance, mean := weights[(len(weights)-1)/2], float64(rules.Size)/float64(len(weights)), 0.0
	for _, w := range weights {
		mean += min(w, median/evenChance) / float64(len(weights))
	}
	for i, w := range s.onBoard {
		q := quests.At(i)
		// A director that would hardly ever show a quest has nothing to multiply, so a heavy one gains at least what it would on a random board.
		rule := lottery.Rule{Position: i, Weight: w / median, Lift: max(w/max(mean, median)-1, 0) * evenChance, Most: cmp.Or(q.MaxShare, 1)}
		s.onBoard[i], s.heldBack[i] = rule.Weight, min(rule.Weight, rule.Most) <= 0.5
		switch {
		case w == 0:
		case q.Pin:
			s.pinned = append(s.pinned, i)
		case rule.Most < 1:
			s.capped = append(s.capped, lottery.Rule{Position: i, Weight: 1, Most: rule.Most})
			fallthrough
		case rule.Weight != 1:
			s.weighted = append(s.weighted, rule)
		}
	}
	return s
}

// pin takes the pinned quests that are allowed out of the draw, and onto the board. If they would fill it, it is drawn from them alone.
func (c *choice) pin() (full bool) {
	c.pins = c.pins[:0]
	for _, position := range c.pinned {
		if c.weights[position] > 0 {
			c.pins = append(c.pins, position)
		}
	}
	if len(c.pins) < c.rules.Size {
		for _, position := range c.pins {
			c.weights[position] = 0
		}
		return false
	}
	clear(c.weights)
	for _, position := range c.pins {
		c.weights[position] = c.onBoard[position]
	}
	c.pins = c.pins[:0]
	return true
}

// pinsOf counts the board's pins of a type.
func (c *choice) pinsOf(t int) (n int) {
	for _, position := range c.pins {
		if position >= c.starts[t] && position < c.starts[t+1] {
			n++
		}
	}
	return n
}

// typeLimit returns MaxPerType, raised as far as it takes to fill the board, and to do so without passing a max_share.
func (c *choice) typeLimit() int {
	for limit := c.rules.MaxPerType; limit < c.rules.Size; limit++ {
		places, capped := 0.0, c.capped
		for t, available := range c.available {
			room := float64(available)
			for ; len(capped) > 0 && capped[0].Position < c.starts[t+1]; capped = capped[1:] {
				if c.weights[capped[0].Position] > 0 {
					room -= 1 - capped[0].Most*0.9 // with some slack, as the draw cannot fill every place to its cap
				}
			}
			places += min(room, float64(max(limit, c.pinsOf(t))))
		}
		if places >= float64(c.rules.Size) {
			return limit
		}
	}
	return c.rules.Size
}
