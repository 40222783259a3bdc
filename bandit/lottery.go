package bandit

import "math/rand/v2"

// lottery is a probability distribution over boards. It draws a mix of types, and then for each type a
// set of its quests with odds equal to the product of their weights. One dynamic programme gives the
// draw and every exact probability, in time linear in the number of quests.
type lottery struct {
	catalog *Catalog
	weights []float64
	// limit is the most quests of one type.
	limit int
	// sums has a row for each quest, and one more for each type: the summed odds of
	// every set of 0, 1, ... limit quests from that one to the last of its type.
	sums  []float64
	mixes mixes
	// product is the mixes that make a whole board's odds the product of its weights.
	product product
}

// mixes is a probability distribution over mixes. A mix counts the quests of each of the catalog's types.
type mixes interface {
	draw(mix []int, rng *rand.Rand)
	probability(mix []int) float64
	// counts sets chances[n] to the probability of n quests of type t.
	counts(chances []float64, t int)
}

func (l *lottery) row(t, quest int) []float64 { return l.sums[(quest+t)*(l.limit+1):][:l.limit+1] }

// reset gives each board of this size, with at most limit quests of a type, odds equal to the product of its weights.
func (l *lottery) reset(catalog *Catalog, weights []float64, size, limit int) {
	l.catalog, l.weights, l.limit = catalog, weights, limit
	l.sums = zeroed(l.sums, (len(weights)+len(catalog.types))*(limit+1))
	l.product.reset(len(catalog.types), size)
	for t := range catalog.types {
		rest := l.row(t, catalog.starts[t+1])
		rest[0] = 1
		for i := catalog.starts[t+1] - 1; i >= catalog.starts[t]; i-- {
			row := l.row(t, i)
			row[0] = 1
			for n := 1; n < len(row); n++ {
				row[n] = rest[n] + weights[i]*rest[n-1]
			}
			rest = row
		}
		copy(l.product.factor(t), rest)
	}
	l.product.normalise()
	l.mixes = &l.product
}

// takes returns the probability that quest i, of type t, is drawn when n are still wanted from it onward.
func (l *lottery) takes(t, i, n int) float64 {
	return l.weights[i] * l.row(t, i+1)[n-1] / l.row(t, i)[n]
}

// draw sets mix, and returns the positions of the board's quests.
func (l *lottery) draw(mix []int, rng *rand.Rand) []int {
	l.mixes.draw(mix, rng)
	board := make([]int, 0, sum(mix))
	for t, n := range mix {
		for i := l.catalog.starts[t]; n > 0; i++ {
			if l.weights[i] > 0 && (l.row(t, i+1)[n] == 0 || rng.Float64() < l.takes(t, i, n)) {
				board = append(board, i)
				n--
			}
		}
	}
	return board
}

// addChances adds to chances, times share, the probability that each quest of type t is drawn.
func (l *lottery) addChances(chances []float64, t int, share float64) {
	// wanted[n] is the probability that n quests are still wanted.
	var wanted [MaxSize + 1]float64
	l.mixes.counts(wanted[:], t)
	for i := l.catalog.starts[t]; i < l.catalog.starts[t+1]; i++ {
		if l.weights[i] == 0 {
			continue
		}
		row, rest := l.row(t, i), l.row(t, i+1)
		for n := 1; n <= l.limit; n++ {
			if wanted[n] > 0 {
				each := wanted[n] / row[n]
				taken := each * l.weights[i] * rest[n-1]
				chances[i] += share * taken
				wanted[n-1] += taken
				wanted[n] = each * rest[n]
			}
		}
	}
}

// pick draws an index in proportion to its weight. Some weight must be above 0.
func pick(weights []float64, rng *rand.Rand) int {
	left, last := rng.Float64()*sum(weights), 0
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
