package fit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/goal"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
)

const (
	// Goals are first tried on trialSteps of the training players' steps, and fitted on no more than goalSteps.
	trialSteps      = 4000
	trialIterations = 30
	goalSteps       = 30_000
	goalLevel       = 0.025 // of the tests that goals predict better
	tasteFolds      = 4
)

// GoalsOf lists what the players of some traces may be after: the endings and plot points that any of them reached.
// If those are too many, endings come first, and then what divides the players most evenly.
func GoalsOf(g *lookahead.Graph, traces []int) []string {
	reached := map[string]float64{}
	for _, t := range g.Pick(traces) {
		names := map[string]bool{g.Story.Ending(t.Last()): true}
		for i, state := range t.States {
			for _, plotPoint := range g.Story.Reached(nil, state) {
				name := g.Story.PlotPoints[plotPoint].Name
				if _, known := names[name]; !known {
					names[name] = i > 0
				}
			}
		}
		for name, byPlay := range names {
			if byPlay && name != "" {
				reached[name] += 1 / float64(len(traces))
			}
		}
	}
	worth := func(name string) float64 {
		if slices.Contains(g.Story.Endings, name) && len(g.Story.Endings) <= model.MaxGoals/2 {
			return 1
		}
		return reached[name] * (1.2 - reached[name])
	}
	goals := slices.SortedFunc(maps.Keys(reached), func(a, b string) int { return cmp.Or(cmp.Compare(worth(b), worth(a)), strings.Compare(a, b)) })
	return goals[:min(len(goals), model.MaxGoals)]
}

// Readings are the traces of a graph, as their players saw them.
type Readings struct {
	graph *lookahead.Graph
	ways  *goal.Ways
	kept  map[int]*goal.Reading
	steps int // in those
}

// NewReadings prepares to read traces for some goals.
func NewReadings(ctx context.Context, g *lookahead.Graph, goals []string) (*Readings, error) {
	ways, err := goal.NewWays(ctx, g.Story, goals)
	return &Readings{graph: g, ways: ways, kept: map[int]*goal.Reading{}}, err
}

// tasted returns a trace with some logits, which are by option of the graph.
func (r *Readings) tasted(trace int, logits []float64) goal.Tasted {
	reading := r.kept[trace]
	if reading == nil {
		reading = r.ways.Read(r.graph.Traces[trace])
		if r.steps += r.graph.Traces[trace].Counted(); r.steps < 3*goalSteps {
			r.kept[trace] = reading
		}
	}
	return reading.With(func(step int) []float64 {
		lo, hi, _ := r.graph.OptionsAt(trace, step)
		return logits[lo:hi]
	})
}

// logsUnder is the log-likelihood of a trace's choices from one step to before another, if logits alone drive them.
func (r *Readings) logsUnder(logits []float64, trace, from, to int) (log float64) {
	for step := from; step < to; step++ {
		lo, hi, taken := r.graph.OptionsAt(trace, step)
		log += logits[taken] - floats.LogSumExp(logits[lo:hi])
	}
	return log
}

// Explain returns the log-likelihood of each trace's choices under a whole model. r may be nil if that has no goals.
// What a player undid is judged without goals.
func (r *Readings) Explain(s *lookahead.Sample, m model.Model) []float64 {
	if m.Goals == nil {
		return s.Explain(m)
	}
	logits, mind, logs := s.LogitsOf(m), r.ways.NewMind(m.Goals), make([]float64, len(s.Members))
	for i, trace := range s.Members {
		t := s.Traces[trace]
		logs[i] = mind.LogLikelihood(r.tasted(trace, logits)) + r.logsUnder(logits, trace, t.Counted(), t.Counted()+len(t.Undone))
	}
	return logs
}

// firstOf returns as many of a sample's traces as have some number of steps. A player's side is random, and so is their place on it.
func firstOf(s *lookahead.Sample, player []int, steps int) (traces []int, weights []float64) {
	order := make([]int, len(s.Members))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return player[s.Members[a]] - player[s.Members[b]] })
	for _, i := range order {
		if n := s.Traces[s.Members[i]].Counted(); steps > 0 && n > 0 && s.Weights[i] > 0 {
			traces, weights, steps = append(traces, s.Members[i]), append(weights, s.Weights[i]), steps-n
		}
	}
	return traces, weights
}

// goalStudy fits goals on top of a study's model.
type goalStudy struct {
	*Study
	readings *Readings
	logits   [tasteFolds][]float64 // by option, with own weights that have not seen the fold's players
}

// goalSample is a likelihood, with the traces of the graph that it is of.
type goalSample struct {
	*goal.Likelihood
	members []int
	steps   float64
}

// LearnGoals gives the study's model goals, if with them it predicts the validation players clearly better, both than
// without and than with only a memory of what was tried. A style has fewer players to show that, and is asked
// only once all players have: any lead over its model without goals is enough.
func (st *Study) LearnGoals(ctx context.Context, r *Readings) error {
	if len(r.ways.Goals) == 0 {
		return nil
	}
	st.report("fitting goals", 0.7)
	g := &goalStudy{Study: st, readings: r}
	if err := g.fitTastes(ctx); err != nil {
		return err
	}
	trial, judged := g.sample(st.train, trialSteps), g.sample(st.validation, goalSteps/3)
	if len(trial.members) == 0 || len(judged.members) == 0 {
		return nil
	}
	without := make([]float64, len(judged.members))
	for i, trace := range judged.members {
		without[i] = r.logsUnder(g.logits[st.player[trace]%tasteFolds], trace, 0, st.Traces[trace].Counted())
	}
	leadOver := func(logs, others []float64) lead {
		s := st.Sample(judged.members, judged.Weights)
		return LeadOf(byPlayer(s, st.player, logs), byPlayer(s, st.player, others))
	}
	x, err := trial.maximise(ctx, nil, trialIterations)
	if err != nil || leadOver(judged.ByTrace(x), without).total <= 0 {
		return err
	}
	if isStyle := floats.Min(st.all.Weights) < 1; !isStyle {
		train := g.sample(st.train, goalSteps)
		if x, err = train.maximise(ctx, x, maxIterations); err != nil {
			return err
		}
		logs := judged.ByTrace(x)
		train.WandersOnly, judged.WandersOnly = true, true
		wandering, err := train.maximise(ctx, nil, trialIterations)
		if err != nil || !leadOver(logs, without).Clear(goalLevel) || !leadOver(logs, judged.ByTrace(wandering)).Clear(goalLevel) {
			return err
		}
	}
	seen := g.sample(st.Seen, goalSteps)
	if x, err = seen.maximise(ctx, x, maxIterations); err != nil {
		return err
	}
	st.Model.Goals = seen.Goals(x)
	st.Pursuits = r.ways.NewMind(st.Model.Goals).Pursuits(seen.Traces, seen.Weights)
	return nil
}

// fitTastes fits the own weights again without each fold. On the players that those have seen, they would take the goals' credit.
func (g *goalStudy) fitTastes(ctx context.Context) error {
	byFeatures := g.Seen.Logits(g.Model.Planner, g.Model.Vector(g.Story))
	for fold := range g.logits {
		weights := slices.Clone(g.Seen.Weights)
		for i, trace := range g.Seen.Members {
			if g.player[trace]%tasteFolds == fold {
				weights[i] = 0
			}
		}
		own := newOwnFit(g.Sample(g.Seen.Members, weights).Tally(), byFeatures)
		if err := own.fit(ctx, g.shrinkage); err != nil {
			return err
		}
		g.logits[fold] = slices.Clone(byFeatures)
		own.AddOwn(g.logits[fold], own.weights())
	}
	return nil
}

func (g *goalStudy) sample(s *lookahead.Sample, steps int) goalSample {
	members, weights := firstOf(s, g.player, steps)
	sample := goalSample{Likelihood: g.readings.ways.NewLikelihood(g.Workers), members: members}
	for i, trace := range members {
		sample.Traces = append(sample.Traces, g.readings.tasted(trace, g.logits[g.player[trace]%tasteFolds]))
		sample.steps += weights[i] * float64(g.Traces[trace].Counted())
	}
	sample.Weights = weights
	return sample
}

// maximise climbs from start, or else from the prior's mean.
func (s goalSample) maximise(ctx context.Context, start []float64, iterations int) ([]float64, error) {
	mean, deviation, sharpening := s.Prior()
	o := objective{likelihood: s.Evaluate, steps: s.steps, mean: mean}
	for i := range mean {
		o.unit, o.precision = append(o.unit, sharpening[i]/deviation[i]), append(o.precision, 1/(sharpening[i]*sharpening[i]))
	}
	if start == nil {
		start = mean
	}
	f, err := o.maximise(ctx, start, iterations)
	return f.Weights, err
}
