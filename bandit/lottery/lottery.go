// Package lottery draws a board at random, and gives the exact probability of what it drew.
//
// Quests are known by their positions, and those of one type are next to each other. A mix counts a board's quests of each type.
package lottery

import (
	"math/rand/v2"
	"slices"
)

// MaxSize is the largest board.
const MaxSize = 32

// Shape is what every board of a lottery has in common.
type Shape struct {
	// Starts has the first position of each type, and then the number of quests.
	Starts []int
	Size   int
	// Limit is the most quests of one type, unless more than that are pinned.
	Limit int
	// Pinned lists the quests that are on every board. Their odds must be 0.
	Pinned []int
}

// Lottery is a probability distribution over boards. It draws a mix, and then for each type a set of its quests
// with odds equal to the product of theirs. All that it does takes time linear in the number of quests.
// It is reused from board to board, and is not safe for concurrent use.
type Lottery struct {
	Shape
	odds []float64
	// pins counts those of each type.
	pins []int
	// product has, as each type's factors, the summed odds of its sets of each size.
	product product
	// listed takes the place of product's mixes, if it has any.
	listed listed

	table    []float64
	steering steering
}

// Reset gives each board of a shape odds equal to the product of its quests'. The lottery keeps odds, and Steer changes them.
func (l *Lottery) Reset(shape Shape, odds []float64) {
	l.Shape, l.odds, l.listed.mixes = shape, odds, nil
	l.pins = zeroed(l.pins, len(shape.Starts)-1)
	for _, position := range shape.Pinned {
		l.pins[l.typeOf(position)]++
	}
	l.sum()
}

// sum works out what follows from the odds.
func (l *Lottery) sum() {
	l.product.reset(len(l.pins), l.Size)
	for t := range l.pins {
		sumSets(l.sets(t), l.ofType(t), nil)
	}
	if l.listed.mixes != nil {
		l.listed.normalise(&l.product)
	} else {
		l.product.normalise()
	}
}

func (l *Lottery) typeOf(position int) int {
	t, _ := slices.BinarySearch(l.Starts, position+1)
	return t - 1
}

func (l *Lottery) ofType(t int) []float64 { return l.odds[l.Starts[t]:l.Starts[t+1]] }

// sets returns the summed odds of the sets of 0, 1, ... quests that can be drawn from a type, besides its pins.
func (l *Lottery) sets(t int) []float64 {
	return l.product.factor(t)[l.pins[t] : max(l.Limit, l.pins[t])+1]
}

// sumSets sets sums[n] to the summed odds of every set of n quests from two lists.
func sumSets(sums, first, second []float64) {
	clear(sums)
	sums[0] = 1
	for _, list := range [...][]float64{first, second} {
		if len(sums) > 4 {
			for _, odds := range list {
				for n := len(sums) - 1; n > 0; n-- {
					sums[n] += odds * sums[n-1]
				}
			}
			continue
		}
		// The usual boards' sums fit in registers.
		var held [4]float64
		copy(held[:], sums)
		one, two, three := held[1], held[2], held[3]
		for _, odds := range list {
			one, two, three = one+odds, two+odds*one, three+odds*two
		}
		copy(sums, []float64{1, one, two, three})
	}
}

// drawn sets chances[n] to the probability that n quests are drawn from a type, besides its pins.
func (l *Lottery) drawn(chances *[MaxSize + 1]float64, t int) []float64 {
	if l.listed.mixes != nil {
		l.listed.counts(chances[:], t)
	} else {
		l.product.counts(chances[:], t)
	}
	return chances[l.pins[t]:][:len(l.sets(t))]
}

// MixChance returns the probability of a mix.
func (l *Lottery) MixChance(mix []int) float64 {
	if l.listed.mixes != nil {
		return l.listed.probability(mix)
	}
	return l.product.probability(mix)
}

// Chance returns the probability that a quest is on the board.
func (l *Lottery) Chance(position int) float64 {
	if slices.Contains(l.Pinned, position) {
		return 1
	}
	var counts, without [MaxSize + 1]float64
	t := l.typeOf(position)
	sets, chance := l.sets(t), 0.0
	sumSets(without[:len(sets)], l.odds[l.Starts[t]:position], l.odds[position+1:l.Starts[t+1]])
	for n, p := range l.drawn(&counts, t) {
		if n > 0 && p > 0 {
			chance += p * l.odds[position] * without[n-1] / sets[n]
		}
	}
	return min(chance, 1)
}

// tabulate returns rows of the summed odds of the sets of each size: one row for each of a type's quests, of those from it on, and one of none.
func (l *Lottery) tabulate(t int) (row func(i int) []float64) {
	odds, width := l.ofType(t), len(l.sets(t))
	l.table = zeroed(l.table, (len(odds)+1)*width)
	table := l.table
	table[len(odds)*width] = 1
	for i := len(odds) - 1; i >= 0; i-- {
		at := i * width
		table[at] = 1
		for n := 1; n < width; n++ {
			table[at+n] = table[at+width+n] + odds[i]*table[at+width+n-1]
		}
	}
	return func(i int) []float64 { return table[i*width:][:width] }
}

// Draw sets mix, and returns the positions of a board's quests.
func (l *Lottery) Draw(mix []int, rng *rand.Rand) []int {
	if l.listed.mixes != nil {
		l.listed.draw(mix, rng)
	} else {
		l.product.draw(mix, rng)
	}
	board := append(make([]int, 0, l.Size), l.Pinned...)
	for t, n := range mix {
		if n -= l.pins[t]; n == 0 {
			continue
		}
		// The next quest is the first after which the sets that are left have less than a random share of the odds.
		row, from := l.tabulate(t), 0
		for ; n > 0; n-- {
			left := row(from)[n] * rng.Float64()
			for row(from + 1)[n] > left {
				from++
			}
			board = append(board, l.Starts[t]+from)
			from++
		}
	}
	return board
}

// AddChances adds to chances, times share, the probability that each quest is on the board.
func (l *Lottery) AddChances(chances []float64, share float64) {
	for _, position := range l.Pinned {
		chances[position] += share
	}
	for t := range l.pins {
		// wanted[n] is the probability that n quests are still wanted.
		var room [MaxSize + 1]float64
		wanted, row := l.drawn(&room, t), l.tabulate(t)
		for i, odds := range l.ofType(t) {
			from, after := row(i), row(i+1)
			for n := 1; n < len(wanted) && odds > 0; n++ {
				if wanted[n] > 0 {
					each := wanted[n] / from[n]
					taken := each * odds * after[n-1]
					chances[l.Starts[t]+i] += share * taken
					wanted[n-1] += taken
					wanted[n] = each * after[n]
				}
			}
		}
	}
}

// pick draws an index in proportion to its weight. Some weight must be above 0.
func pick(weights []float64, rng *rand.Rand) int {
	total, last := 0.0, 0
	for _, w := range weights {
		total += w
	}
	left := rng.Float64() * total
	for i, w := range weights {
		if w > 0 {
			last = i
			left -= w
			if left < 0 {
				break
			}
		}
	}
	return last
}
