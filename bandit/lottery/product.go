package lottery

import (
	"math/rand/v2"
	"slices"
)

// product is the distribution that gives a mix odds of Π factor(t)[mix[t]]. Dynamic
// programming sums those odds over every mix, in time linear in the number of types.
type product struct {
	types, size int
	factors     []float64
	tails       []float64
	// heads has, for each type, the summed odds of filling 0, 1, ... places from the types before it.
	heads []float64
}

// reset leaves every factor at 0, for the caller to set before it calls normalise.
func (p *product) reset(types, size int) {
	p.types, p.size = types, size
	p.factors = zeroed(p.factors, types*(size+1))
	p.tails = zeroed(p.tails, (types+1)*(size+1))
	p.heads = zeroed(p.heads, (types+1)*(size+1))
}

// zeroed returns n zeros, in s's memory if they fit.
func zeroed[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

// factor returns the odds of showing 0, 1, ... quests of type t.
func (p *product) factor(t int) []float64 { return p.factors[t*(p.size+1):][:p.size+1] }

// tail returns the summed odds of filling 0, 1, ... places from type t onward.
func (p *product) tail(t int) []float64 { return p.tails[t*(p.size+1):][:p.size+1] }

func (p *product) head(t int) []float64 { return p.heads[t*(p.size+1):][:p.size+1] }

func (p *product) normalise() {
	p.tail(p.types)[0], p.head(0)[0] = 1, 1
	for t := range p.types {
		back := p.types - 1 - t
		convolve(p.tail(back), p.factor(back), p.tail(back+1))
		convolve(p.head(t+1), p.factor(t), p.head(t))
	}
}

// convolve adds to out[n] the odds of every way to split n places between a and b.
func convolve(out, a, b []float64) {
	for places := range out {
		for n := range places + 1 {
			out[places] += a[n] * b[places-n]
		}
	}
}

// counts sets chances[n] to the probability of n quests of type t.
func (p *product) counts(chances []float64, t int) {
	var others [MaxSize + 1]float64
	convolve(others[:p.size+1], p.head(t), p.tail(t+1))
	for n, odds := range p.factor(t) {
		chances[n] = odds * others[p.size-n] / p.tail(0)[p.size]
	}
}

func (p *product) draw(mix []int, rng *rand.Rand) {
	var odds [MaxSize + 1]float64
	places := p.size
	for t := range mix {
		factor, rest := p.factor(t), p.tail(t+1)
		for n := range places + 1 {
			odds[n] = factor[n] * rest[places-n]
		}
		mix[t] = pick(odds[:places+1], rng)
		places -= mix[t]
	}
}

func (p *product) probability(mix []int) float64 { return p.odds(mix) / p.tail(0)[p.size] }

func (p *product) odds(mix []int) float64 {
	odds := 1.0
	for t, n := range mix {
		odds *= p.factor(t)[n]
	}
	return odds
}
