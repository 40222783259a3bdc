package goal

import (
	"math"
	"slices"
)

// passes runs the forward and backward passes over one trace after another.
type passes struct {
	*Mind
	steps   []step
	choices []choice
	numbers []float64 // that the steps' slices are cut from
}

// step is what the forward pass found in one scene. Its slices are by aim.
type step struct {
	weighing
	keep, adopt []float64
	held        []float64 // the chance of having had it for the action before, given the actions so far
	free        float64   // the chance of adopting an aim here
	choices     []choice
	evidence    []float64 // the chance of the action given the aim, over the chance of the action
}

// has is the chance of an aim, given the actions before the step.
func (s *step) has(aim int) float64 { return s.held[aim]*s.keep[aim] + s.free*s.adopt[aim] }

func (p *passes) take(n int) []float64 {
	if len(p.numbers)+n > cap(p.numbers) {
		p.numbers = make([]float64, 0, 2*cap(p.numbers)+n)
	}
	p.numbers = p.numbers[:len(p.numbers)+n]
	taken := p.numbers[len(p.numbers)-n:]
	clear(taken)
	return taken
}

// forward returns the log-likelihood of a trace's actions.
func (p *passes) forward(t ScoredReading) (log float64) {
	p.steps, p.choices, p.numbers = p.steps[:0], p.choices[:0], p.numbers[:0]
	byGoal := p.take(len(p.desireOdds))
	for i := range t.scenes {
		sc := &t.scenes[i]
		n := len(sc.aims)
		s := step{keep: p.take(n), adopt: p.take(n), held: p.take(n), evidence: p.take(n), free: 1}
		p.intentions(sc, s.keep, s.adopt)
		if sc.taken >= 0 {
			s.weighing = p.weigh(sc, t.logs[i], p.take)
			p.choices = slices.Grow(p.choices, n)[:len(p.choices)+n]
			s.choices = p.choices[len(p.choices)-n:]
		}
		for k := range sc.aims {
			s.held[k] = byGoal[sc.aims[k].goal]
			s.free -= s.held[k] * s.keep[k]
		}
		s.free = max(s.free, 0)
		chance := 0.0
		for k := range sc.aims {
			switch a := &sc.aims[k]; {
			case sc.taken < 0:
				s.evidence[k] = 1
			case p.desireOdds[a.goal] > 0:
				c := &s.choices[k]
				*c = p.choose(&s.weighing, a)
				s.evidence[k] = c.chance[a.taken] * s.odds[a.manner][sc.taken] / c.odds[a.taken]
			}
			chance += s.has(k) * s.evidence[k]
		}
		clear(byGoal)
		for k := range sc.aims {
			s.evidence[k] /= chance
			byGoal[sc.aims[k].goal] = s.has(k) * s.evidence[k]
		}
		log, p.steps = log+math.Log(chance), append(p.steps, s)
	}
	return log
}

// hindsight is what a whole trace says of one of its steps.
type hindsight struct {
	*step
	// onward is, by aim, the chance of the actions from here on given it, over their chance. afresh is the same given that an aim is adopted.
	onward []float64
	afresh float64
}

// The chances of what happened to an aim before the step's action, and of having it for that action.
func (h *hindsight) kept(aim int) float64    { return h.held[aim] * h.keep[aim] * h.onward[aim] }
func (h *hindsight) dropped(aim int) float64 { return h.held[aim] * (1 - h.keep[aim]) * h.afresh }
func (h *hindsight) adopted(aim int) float64 { return h.free * h.adopt[aim] * h.onward[aim] }
func (h *hindsight) had(aim int) float64     { return h.has(aim) * h.onward[aim] }

// backward visits each step of the trace that forward was last given, from the last.
func (p *passes) backward(t ScoredReading, visit func(i int, h *hindsight)) {
	byGoal := p.take(len(p.desireOdds))
	for goal := range byGoal {
		byGoal[goal] = 1
	}
	onward, h := p.take(len(byGoal)), new(hindsight)
	for i := len(t.scenes) - 1; i >= 0; i-- {
		aims := t.scenes[i].aims
		*h = hindsight{step: &p.steps[i], onward: onward[:len(aims)]}
		for k := range aims {
			h.onward[k] = h.evidence[k] * byGoal[aims[k].goal]
			h.afresh += h.adopt[k] * h.onward[k]
		}
		visit(i, h)
		for goal := range byGoal {
			byGoal[goal] = h.afresh
		}
		for k := range aims {
			byGoal[aims[k].goal] = h.keep[k]*h.onward[k] + (1-h.keep[k])*h.afresh
		}
	}
}

// LogLikelihood is that of a trace's actions, but for those that were undone.
func (m *Mind) LogLikelihood(t ScoredReading) float64 { return (&passes{Mind: m}).forward(t) }
