package lottery

import (
	"math/rand/v2"
	"slices"
)

// listed is a distribution over a list of mixes.
type listed struct {
	mixes [][]int
	// scales times the summed odds of a mix's boards is its odds, so that steering a type's quests moves the mixes too.
	scales, chances []float64
}

// SetMixes has the lottery draw only some mixes, in proportion to shares. It keeps mixes, each of which must be one that it could draw.
func (l *Lottery) SetMixes(mixes [][]int, shares []float64) {
	l.listed.mixes, l.listed.scales = mixes, append(l.listed.scales[:0], shares...)
	for i, mix := range mixes {
		l.listed.scales[i] /= l.product.odds(mix)
	}
	l.listed.normalise(&l.product)
}

func (l *listed) normalise(p *product) {
	l.chances = zeroed(l.chances, len(l.mixes))
	total := 0.0
	for i, mix := range l.mixes {
		l.chances[i] = l.scales[i] * p.odds(mix)
		total += l.chances[i]
	}
	for i := range l.chances {
		l.chances[i] /= total
	}
}

func (l *listed) draw(mix []int, rng *rand.Rand) { copy(mix, l.mixes[pick(l.chances, rng)]) }

func (l *listed) probability(mix []int) float64 {
	if i := slices.IndexFunc(l.mixes, func(other []int) bool { return slices.Equal(other, mix) }); i >= 0 {
		return l.chances[i]
	}
	return 0
}

// counts sets chances[n] to the probability of n quests of type t.
func (l *listed) counts(chances []float64, t int) {
	clear(chances)
	for i, mix := range l.mixes {
		chances[mix[t]] += l.chances[i]
	}
}
