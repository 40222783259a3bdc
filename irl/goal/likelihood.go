package goal

import (
	"context"
	"math"
	"slices"

	"github.com/questlog/questlog/irl/internal/parallel"
	"github.com/questlog/questlog/irl/model"
)

// parts is how many shares the traces are summed in, so that the result is the same on any number of cores.
const parts = 8

// Likelihood is that of some traces, as a function of a vector of the parameters of [model.Goals].
type Likelihood struct {
	Traces  []ScoredReading
	Weights []float64 // by trace
	Workers int
	// WandersOnly leaves out the goals, to show what a player's memory of what they have tried explains without them.
	WandersOnly bool

	ways   *Ways
	places int
	passes [parts]passes
}

// NewLikelihood has no traces yet.
func (w *Ways) NewLikelihood(workers int) *Likelihood {
	return &Likelihood{Workers: workers, ways: w, places: len(w.story.Passages)}
}

func (l *Likelihood) newFigures() parameters {
	return parameters{desires: make([]float64, len(l.ways.Goals)), places: make([]float64, l.places)}
}

// softplus is near x for a large x, and always above 0. Through it no goal is fitted that a player would head away from.
func softplus(x float64) float64 { return math.Log1p(math.Exp(x)) }

func (l *Likelihood) mind(x []float64) *Mind {
	m := &Mind{ways: l.ways, parameters: l.newFigures(), wandersOnly: l.WandersOnly}
	for i, figure := range m.all() {
		*figure = x[i]
	}
	m.SeenWay, m.UnseenWay, m.Away = softplus(m.SeenWay), softplus(m.UnseenWay), -softplus(-m.Away)
	m.prepare()
	return m
}

// Prior returns each parameter's mean and standard deviation before any trace is seen, and about how much less than that
// the traces will leave in doubt. The mean is a player who mostly keeps to a goal, and heads for it.
func (l *Likelihood) Prior() (mean, deviation, sharpening []float64) {
	centre, spread := l.newFigures(), l.newFigures()
	centre.Habits = model.Habits{Far: -0.5, Drop: -3, Strayed: 1, Settle: -1, SeenWay: 1.5, UnseenWay: 1, Away: -2, Sway: 0.5, Taste: 0.8}
	for _, figure := range spread.all() {
		*figure = 2
	}
	spread.Sway, spread.Taste = 0.5, 0.5
	spread.places = slices.Repeat([]float64{0.7}, l.places)
	deviations := spread.all()
	for i, figure := range centre.all() {
		mean, deviation, sharpening = append(mean, *figure), append(deviation, *deviations[i]), append(sharpening, 1)
		if i < len(centre.Figures()) {
			sharpening[i] = 4
		}
	}
	return mean, deviation, sharpening
}

// Evaluate returns the log-likelihood and fills in its gradient. That is the expected gradient given the traces, so a call is
// the E-step of EM, and climbing by it the M-step (Salakhutdinov, Roweis and Ghahramani 2003).
func (l *Likelihood) Evaluate(x, gradient []float64) (log float64) {
	m := l.mind(x)
	var logs [parts]float64
	var slopes [parts]parameters
	_ = parallel.Do(context.Background(), l.Workers, parts, func(_, part int) error {
		p := &l.passes[part]
		p.Mind, slopes[part] = m, l.newFigures()
		for i := part; i < len(l.Traces); i += parts {
			t, weight := l.Traces[i], l.Weights[i]
			logs[part] += weight * p.forward(t)
			p.backward(t, func(step int, h *hindsight) {
				p.addIntentions(&slopes[part], &t.scenes[step], h, weight)
				if step < len(t.logs) {
					p.addAction(&slopes[part], &t.scenes[step], t.logs[step], h, weight)
				}
			})
		}
		return nil
	})
	clear(gradient)
	for part := range parts {
		log += logs[part]
		// The slope of softplus is 1 − exp(−softplus).
		slopes[part].SeenWay *= -math.Expm1(-m.SeenWay)
		slopes[part].UnseenWay *= -math.Expm1(-m.UnseenWay)
		slopes[part].Away *= -math.Expm1(m.Away)
		for i, slope := range slopes[part].all() {
			gradient[i] += *slope
		}
	}
	// A search may try parameters so large that the odds overflow.
	if math.IsNaN(log) || math.IsInf(log, 0) {
		clear(gradient)
		return -math.MaxFloat32
	}
	return log
}

// ByTrace returns the log-likelihood of each trace, without its weight.
func (l *Likelihood) ByTrace(x []float64) []float64 {
	p, logs := &passes{Mind: l.mind(x)}, make([]float64, len(l.Traces))
	for i, t := range l.Traces {
		logs[i] = p.forward(t)
	}
	return logs
}

// addIntentions adds the slopes of keeping, dropping and adopting aims in one scene.
func (p *passes) addIntentions(slopes *parameters, sc *scene, h *hindsight, weight float64) {
	for k := range sc.aims {
		a := &sc.aims[k]
		drops := weight * (h.dropped(k)*h.keep[k] - h.kept(k)*(1-h.keep[k]))
		if a.manner == wandering {
			slopes.Settle += drops
			continue
		}
		slopes.Drop += drops
		if int(sc.place) < len(slopes.places) {
			slopes.places[sc.place] += drops
		}
		if a.strayed {
			slopes.Strayed += drops
		}
		adopts := weight * (h.adopted(k) - h.free*h.afresh*h.adopt[k])
		slopes.desires[a.goal] += adopts
		slopes.Passed += adopts * (logOf[a.steps] - logOf[a.nearest])
		slopes.Rivals += adopts * float64(a.rivals) / rivalsUnit
		if slopes.Far += adopts * logOf[a.steps]; a.manner == knowing {
			slopes.Known += adopts
		}
		if p.ways.endings.has(int(a.goal)) {
			slopes.Final += drops
			slopes.Late += adopts * sc.late
			slopes.Done += adopts * sc.done()
		}
	}
}

// addAction adds the slopes of one scene's action: what it has, less what each aim would expect.
func (p *passes) addAction(slopes *parameters, sc *scene, logs []float64, h *hindsight, weight float64) {
	var byBearing [bearings]float64
	var byTraits [manners][traitSets]float64
	var unmarked [manners]float64
	addOption := func(manner uint8, option int, surprise float64) {
		slopes.Taste += surprise * logs[option]
		byTraits[manner][sc.traits[option]] += surprise
	}
	for k := range sc.aims {
		a, had := &sc.aims[k], weight*h.had(k)
		if had < 1e-9 {
			continue
		}
		addOption(a.manner, sc.taken, had)
		var byOdds [bearings]float64 // the slope in the odds of any option of a bearing
		for b, c := 0, &h.choices[k]; b < bearings; b++ {
			if c.odds[b] == 0 {
				continue
			}
			took := 0.0
			if b == int(a.taken) {
				took = had
			}
			surprise := took - had*c.chance[b]
			byBearing[b], byOdds[b] = byBearing[b]+surprise, (p.Sway*surprise-took)/c.odds[b]
			slopes.Sway += surprise * c.logs[b]
		}
		unmarked[a.manner] += byOdds[aside]
		for _, mark := range a.marks {
			addOption(a.manner, int(mark.option), (byOdds[mark.bearing]-byOdds[aside])*h.odds[a.manner][mark.option])
		}
	}
	for manner, scale := range unmarked {
		for option, odds := range h.odds[manner] {
			addOption(uint8(manner), option, scale*odds)
		}
	}
	for manner := range byTraits {
		for bit, slope := range slopes.ofTraits(manner) {
			for traits, surprise := range byTraits[manner] {
				*slope += surprise * float64(traits>>bit&1)
			}
		}
	}
	slopes.SeenWay += byBearing[onSeenWay]
	slopes.UnseenWay += byBearing[onUnseenWay]
	slopes.Away += byBearing[leadsAway]
}

// Goals names the parameters of a vector. A place is left out if its parameter is slight.
func (l *Likelihood) Goals(x []float64) *model.Goals {
	m := l.mind(x)
	for _, figure := range m.all() {
		*figure = math.Round(*figure*1000) / 1000
	}
	g := &model.Goals{Habits: m.Habits, Desires: map[string]float64{}, Places: map[string]float64{}}
	for goal, name := range l.ways.Goals {
		g.Desires[name] = m.desires[goal]
	}
	for place, figure := range m.places {
		if math.Abs(figure) >= 0.02 {
			g.Places[l.ways.places.List[place]] = figure
		}
	}
	return g
}
