package goal

import (
	"math"
	"slices"

	"github.com/questlog/questlog/irl/model"
)

// Mind is a model's goals, made ready for one story.
type Mind struct {
	ways *Ways
	parameters
	wandersOnly bool

	// These follow from the parameters.
	desireOdds           []float64
	farOdds              [math.MaxUint8 + 1]float64
	nearestOdds          [math.MaxUint8 + 1]float64
	rivalsOdds           [model.MaxGoals]float64
	knownOdds, finalOdds float64
	traitOdds            [manners][traitSets]float64
	bearingOdds          [bearings]float64
}

// parameters are those of [model.Goals], or the slopes of a likelihood in them.
type parameters struct {
	model.Habits
	desires []float64 // by goal
	places  []float64 // by place, as far as any has a parameter
}

// all lists the parameters in the order of a vector.
func (f *parameters) all() []*float64 {
	all := f.Figures()
	for _, list := range [][]float64{f.desires, f.places} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// NewMind prepares a model's goals, which must be among those of the ways.
func (w *Ways) NewMind(g *model.Goals) *Mind {
	m := &Mind{ways: w, parameters: parameters{Habits: g.Habits, desires: make([]float64, len(w.Goals))}}
	for goal, name := range w.Goals {
		desire, known := g.Desires[name]
		if m.desires[goal] = desire; !known {
			m.desires[goal] = math.Inf(-1)
		}
	}
	for _, place := range w.places.List {
		m.places = append(m.places, g.Places[place])
	}
	m.prepare()
	return m
}

func (m *Mind) prepare() {
	m.desireOdds = m.desireOdds[:0]
	for _, desire := range m.desires {
		if m.wandersOnly {
			desire = math.Inf(-1)
		}
		m.desireOdds = append(m.desireOdds, math.Exp(desire))
	}
	m.desireOdds = append(m.desireOdds, 1)
	for steps := 1; steps < len(m.farOdds); steps++ {
		m.farOdds[steps], m.nearestOdds[steps] = math.Exp((m.Far+m.Passed)*logOf[steps]), math.Exp(-m.Passed*logOf[steps])
	}
	for rivals := range m.rivalsOdds {
		m.rivalsOdds[rivals] = math.Exp(m.Rivals * float64(rivals) / rivalsUnit)
	}
	m.knownOdds, m.finalOdds = math.Exp(m.Known), math.Exp(m.Final)
	m.bearingOdds = [bearings]float64{aside: 1, onSeenWay: math.Exp(m.SeenWay), onUnseenWay: math.Exp(m.UnseenWay), leadsAway: math.Exp(m.Away)}
	for manner := range manners {
		for traits := range traitSets {
			sum := 0.0
			for bit, figure := range m.ofTraits(manner) {
				sum += *figure * float64(traits>>bit&1)
			}
			m.traitOdds[manner][traits] = math.Exp(sum)
		}
	}
}

// ofTraits returns the parameter of each trait of an option, by its bit.
func (f *parameters) ofTraits(manner int) [3]*float64 {
	return [3]*float64{&f.Idle, &f.Untried[manner], &f.Explore[manner]}
}

const rivalsUnit = 5

var logOf = func() (logs [math.MaxUint8 + 1]float64) {
	for n := 1; n < len(logs); n++ {
		logs[n] = math.Log(float64(n))
	}
	return logs
}()

func logistic(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// intentions fills in, for each of a scene's aims, the chances of keeping it and of adopting it.
func (m *Mind) intentions(sc *scene, keep, adopt []float64) {
	drop := m.Drop
	if int(sc.place) < len(m.places) {
		drop += m.places[sc.place]
	}
	onWay, strayed, late, total := logistic(-drop), logistic(-drop-m.Strayed), math.Exp(m.Late*sc.late+m.Done*sc.done()), 0.0
	for i := range sc.aims {
		a := &sc.aims[i]
		if keep[i], adopt[i] = onWay, m.desireOdds[a.goal]*m.farOdds[a.steps]*m.nearestOdds[a.nearest]*m.rivalsOdds[a.rivals]; a.strayed {
			keep[i] = strayed
		}
		if a.manner == knowing {
			adopt[i] *= m.knownOdds
		}
		if m.ways.endings.has(int(a.goal)) {
			adopt[i] *= late
			keep[i] /= keep[i] + (1-keep[i])*m.finalOdds
		}
		total += adopt[i]
	}
	keep[len(sc.aims)-1] = logistic(-m.Settle)
	for i := range sc.aims {
		adopt[i] /= total
	}
}

// weighing holds the odds of a scene's options in each manner, but for their bearing on a goal.
type weighing struct {
	odds   [manners][]float64 // nil if no aim has the manner
	totals [manners]float64
	// swayed remembers powers by a hash of their base, as most of a scene's aims mark the same few options.
	swayed [16]power
}

// power is some odds, their logarithm, and the odds to the power of Sway.
type power struct{ odds, log, raised float64 }

func (m *Mind) sway(w *weighing, odds float64) *power {
	p := &w.swayed[math.Float64bits(odds)>>20%uint64(len(w.swayed))]
	if p.odds != odds {
		p.odds, p.log = odds, math.Log(odds)
		p.raised = math.Exp(m.Sway * p.log)
	}
	return p
}

func (m *Mind) weigh(sc *scene, logs []float64, take func(n int) []float64) (w weighing) {
	tastes := take(len(logs))
	for o, log := range logs {
		tastes[o] = math.Exp(m.Taste * log)
	}
	for i := range sc.aims {
		manner := sc.aims[i].manner
		if w.odds[manner] != nil || m.desireOdds[sc.aims[i].goal] == 0 {
			continue
		}
		odds := take(len(logs))
		for o, taste := range tastes {
			odds[o] = taste * m.traitOdds[manner][sc.traits[o]]
			w.totals[manner] += odds[o]
		}
		w.odds[manner] = odds
	}
	return w
}

// choice is how a player with an aim picks a bearing, before an option that has it: a nested logit.
type choice struct {
	odds   [bearings]float64 // the sum over its options, which is 0 if there are none
	logs   [bearings]float64 // of those
	chance [bearings]float64
}

func (m *Mind) choose(w *weighing, a *aim) (c choice) {
	odds, rest := w.odds[a.manner], w.totals[a.manner]
	if len(a.marks) == 0 {
		c.odds[aside], c.chance[aside] = rest, 1
		return c
	}
	for _, mark := range a.marks {
		c.odds[mark.bearing] += odds[mark.option]
		rest -= odds[mark.option]
	}
	if len(a.marks) < len(odds) {
		c.odds[aside] = max(rest, 1e-12*w.totals[a.manner]) // below that it is rounding
	}
	total := 0.0
	for b, odds := range c.odds {
		if odds > 0 {
			p := m.sway(w, odds)
			c.logs[b], c.chance[b] = p.log, m.bearingOdds[b]*p.raised
			total += c.chance[b]
		}
	}
	for b := range c.chance {
		c.chance[b] /= total
	}
	return c
}

// chances returns that of each option, for a player who has an aim.
func (m *Mind) chances(w *weighing, a *aim) []float64 {
	chances, c := slices.Clone(w.odds[a.manner]), m.choose(w, a)
	for o := range chances {
		b := a.bearingOf(o)
		chances[o] *= c.chance[b] / c.odds[b]
	}
	return chances
}
