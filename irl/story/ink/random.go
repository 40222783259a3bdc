package ink

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"unicode/utf16"

	"github.com/questlog/questlog/irl/story/ink/internal/program"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// randomSource is where a machine's random numbers come from: inkjs's generator, or
// else dice that go through the possibilities.
type randomSource struct {
	seed, previous int64
	dice           *dice
}

// generator is the Lehmer generator that inkjs uses.
type generator int64

const generatorModulus = 1<<31 - 1

func newGenerator(seed int64) generator {
	if seed %= generatorModulus; seed <= 0 {
		seed += generatorModulus - 1
	}
	return generator(seed)
}

func (g *generator) next() int64 {
	*g = *g * 48271 % generatorModulus
	return int64(*g)
}

// draw returns a number from 0 to n-1.
func (c *randomSource) draw(n int64) int64 {
	if c.dice != nil {
		return c.dice.roll(n)
	}
	g := newGenerator(c.seed + c.previous)
	c.previous = g.next()
	return c.previous % n
}

func (m *machine) randomBetween() value.Value {
	hi, lo := m.popInteger("RANDOM"), m.popInteger("RANDOM")
	if n := hi - lo + 1; n < 1 || n > 1<<53 {
		m.fail("RANDOM(%s, %s) has no range to draw from", value.PrintNumber(lo), value.PrintNumber(hi))
		return value.Value{}
	}
	return value.Number(lo + float64(m.source.draw(int64(hi-lo+1))))
}

func (m *machine) randomItem() value.Value {
	items := m.popList("LIST_RANDOM").Items
	if len(items) == 0 {
		return value.OfList(value.EmptyList)
	}
	return value.OfList(m.Lists.Items[items[m.source.draw(int64(len(items)))]].Singleton)
}

// Limits on the elements of a shuffle.
const (
	maxShuffle = 10_000
	// maxDealt is the most for which a counter has a bit each. Dice draw from longer ones with replacement.
	maxDealt = 31
)

// shuffle picks the next element of a sequence that shows each of its elements
// once before it repeats any.
func (m *machine) shuffle(sequence *program.Container) value.Value {
	size, count := m.popInteger("a shuffle"), m.popInteger("a shuffle")
	if size < 1 || size > maxShuffle || count < 0 || count > 1<<53 {
		m.fail("a shuffle has %s elements, and was entered %s times", value.PrintNumber(size), value.PrintNumber(count))
		return value.Value{}
	}
	n := int64(size)
	round, position := int64(count)/n, int64(count)%n
	dealt := &m.counts[sequence.Shuffled]
	if position == 0 {
		*dealt = 0
	}
	var pick int64
	if m.source.dice == nil {
		pick = m.seededPick(sequence, n, round, position)
	} else {
		pick = m.source.dice.roll(max(1, n-int64(bits.OnesCount32(uint32(*dealt)))))
		for i := int64(0); i <= pick && i < maxDealt; i++ {
			pick += int64(*dealt >> i & 1)
		}
	}
	if position == n-1 {
		*dealt = 0
	} else if n <= maxDealt && pick < n {
		m.setCount(sequence.Shuffled, *dealt|1<<pick)
	}
	return value.Int(int(pick))
}

// seededPick deals a round's order from the story's seed and the sequence's path.
func (m *machine) seededPick(sequence *program.Container, n, round, position int64) (pick int64) {
	seed, path := m.source.seed+round, sequence.Path()
	for _, unit := range utf16.Encode([]rune(path)) {
		seed += int64(unit)
	}
	g, left := newGenerator(seed), make([]int64, n)
	for i := range left {
		left[i] = int64(i)
	}
	for range position + 1 {
		i := int(g.next() % int64(len(left)))
		pick = left[i]
		left = slices.Delete(left, i, i+1)
	}
	m.work += len(path) + int(n+n*position/16)
	return pick
}

// dice give a turn's random draws, so that running it again and again goes
// through every combination of them, or through a sample if they are too many.
type dice struct {
	rolls    []roll // of this run; those from next on are left from the last
	next     int
	chance   float64 // of this run's rolls so far
	sampling bool
	source   rand.PCG
}

type roll struct{ face, faces int64 }

// rarest is the least chance of a combination that is still worth listing.
const rarest = 1.0 / (1 << 16)

func (d *dice) reset(seed uint64) {
	d.rolls, d.next, d.chance, d.sampling = d.rolls[:0], 0, 1, false
	d.source.Seed(seed, 0)
}

func (d *dice) roll(faces int64) int64 {
	if faces == 1 {
		return 0
	}
	d.chance /= float64(faces)
	if d.sampling = d.sampling || d.chance < rarest; d.sampling {
		return int64(d.source.Uint64() % uint64(faces))
	}
	if d.next == len(d.rolls) {
		d.rolls = append(d.rolls, roll{0, faces})
	}
	d.next++
	return d.rolls[d.next-1].face
}

// advance prepares the next combination, and reports false after the last.
func (d *dice) advance() bool {
	d.next, d.chance = 0, 1
	for len(d.rolls) > 0 {
		last := &d.rolls[len(d.rolls)-1]
		if last.face++; last.face < last.faces {
			return true
		}
		d.rolls = d.rolls[:len(d.rolls)-1]
	}
	return false
}
