package goal

import (
	"math/rand/v2"

	"github.com/questlog/questlog/irl/story"
)

// Present is what a trace says of its player's mind before their next action.
type Present struct {
	// Goals is the chance that the player is after each goal that is within reach. The rest is the chance that they wander.
	Goals map[string]float64
	// Options is the chance of each option being the next.
	Options []float64
	// Towards lists, by option, the goals that it is a step towards.
	Towards [][]string

	mind    *Mind
	reading *Reading
	joint   [][]float64 // by option and aim
}

// Present looks at the end of a trace. The logits are those of the options there, if it has any.
func (m *Mind) Present(t ScoredReading, logits []float64) *Present {
	p := &passes{Mind: m}
	p.forward(t)
	sc, last := &t.scenes[len(t.logs)], &p.steps[len(t.logs)]
	now := &Present{Goals: map[string]float64{}, Options: make([]float64, len(logits)), mind: m, reading: t.Reading, joint: make([][]float64, len(logits))}
	if len(logits) == 0 {
		return now
	}
	w := m.weigh(sc, normalised(logits), p.take)
	now.Towards = make([][]string, len(logits))
	for o := range now.joint {
		now.joint[o] = make([]float64, len(sc.aims))
	}
	for k := range sc.aims {
		a, has := &sc.aims[k], last.has(k)
		if has == 0 {
			continue
		}
		if a.manner != wandering {
			now.Goals[m.ways.Goals[a.goal]] = has
		}
		for _, mark := range a.marks {
			if mark.bearing != leadsAway {
				now.Towards[mark.option] = append(now.Towards[mark.option], m.ways.Goals[a.goal])
			}
		}
		for o, chance := range m.chances(&w, a) {
			now.joint[o][k] = has * chance
			now.Options[o] += has * chance
		}
	}
	return now
}

// Player plays on with one intention at a time.
type Player struct {
	mind    *Mind
	beliefs *beliefs
	goal    uint8
}

// After returns a player who has taken an option. A number from 0 to 1 picks what they were after.
func (now *Present) After(option int, u float64) *Player {
	sc := now.reading.scenes[len(now.reading.scenes)-1]
	sc.aims = append([]aim(nil), sc.aims...)
	p := &Player{mind: now.mind, beliefs: now.reading.beliefs.clone(), goal: sc.aims[pick(now.joint[option], u*now.Options[option])].goal}
	p.beliefs.take(&sc, option)
	return p
}

// Pass shows a player a state in which they have nothing to choose.
func (p *Player) Pass(s story.State) { p.beliefs.reached |= p.mind.ways.met(s) }

// Choose draws what the player is after in a state, and then an option. It always takes three numbers from rng.
func (p *Player) Choose(s story.State, logits []float64, rng *rand.Rand) (option int) {
	sc := p.beliefs.look(s)
	keep, adopt := make([]float64, len(sc.aims)), make([]float64, len(sc.aims))
	p.mind.intentions(&sc, keep, adopt)
	stays, a := rng.Float64(), sc.aims[pick(adopt, rng.Float64())]
	for k := range sc.aims {
		if sc.aims[k].goal == p.goal && stays < keep[k] {
			a = sc.aims[k]
		}
	}
	w := p.mind.weigh(&scene{traits: sc.traits, aims: []aim{a}}, normalised(logits), func(n int) []float64 { return make([]float64, n) })
	p.goal, option = a.goal, pick(p.mind.chances(&w, &a), rng.Float64())
	p.beliefs.take(&sc, option)
	return option
}

// pick returns the first position at which the chances add up to more than u.
func pick(chances []float64, u float64) int {
	for i, chance := range chances {
		if u -= chance; u < 0 {
			return i
		}
	}
	return len(chances) - 1
}
