package fit

import (
	"cmp"
	"context"
	"maps"
	"math"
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

// scored returns a trace with some logits, which are by option of the graph.
func (r *Readings) scored(trace int, logits []float64) goal.ScoredReading {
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
		logs[i] = mind.LogLikelihood(r.scored(trace, logits)) + r.logsUnder(logits, trace, t.Counted(), t.Counted()+len(t.Undone))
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
	judged   goalSample            // of the validation players
	figures  []float64
}

// goalSample is a likelihood, with the traces of the graph that it is of.
type goalSample struct {
	*goal.Likelihood
	members []int
	steps   float64
}

// LearnGoals gives the study's model goals, if with them it predicts the validation players clearly better, both than
// without and than with only a memory of what was tried.
func (st *Study) LearnGoals(ctx context.Context, r *Readings) error {
	g, err := st.tryGoals(ctx, r)
	if g == nil || g.lead().total < LeastEvidence {
		return err
	}
	train := g.sample(st.train, goalSteps)
	if g.figures, err = train.maximise(ctx, g.figures, maxIterations); err != nil {
		return err
	}
	if !g.lead().Clear(goalLevel) {
		return nil
	}
	logs := g.judged.ByTrace(g.figures)
	train.WandersOnly, g.judged.WandersOnly = true, true
	wandering, err := train.maximise(ctx, nil, trialIterations)
	if err != nil || !g.leadOf(logs, g.judged.ByTrace(wandering)).Clear(goalLevel) {
		return err
	}
	return g.adopt(ctx)
}

// LearnGoalsOfStyles gives goals to all the styles of a mixture or to none, as together they predict the validation players
// clearly better. It is for players who are known to have goals as one group, which may only be the work of their styles.
func LearnGoalsOfStyles(ctx context.Context, styles []Style, r *Readings) error {
	var tried []*goalStudy
	var all lead
	for _, s := range styles {
		g, err := s.tryGoals(ctx, r)
		if err != nil {
			return err
		} else if g != nil {
			l := g.lead()
			tried, all = append(tried, g), lead{all.total + l.total, math.Hypot(all.stdErr, l.stdErr), max(all.players, l.players)}
		}
	}
	for i := 0; all.Clear(goalLevel) && i < len(tried); i++ {
		if err := tried[i].adopt(ctx); err != nil {
			return err
		}
	}
	return nil
}

// tryGoals makes a quick fit on some of the training players. It returns nil if there is nothing to fit or to judge it by.
func (st *Study) tryGoals(ctx context.Context, r *Readings) (*goalStudy, error) {
	if len(r.ways.Goals) == 0 {
		return nil, nil
	}
	st.report("fitting goals", 0.7)
	g := &goalStudy{Study: st, readings: r}
	err := g.fitTastes(ctx)
	if err != nil {
		return nil, err
	}
	trial := g.sample(st.train, trialSteps)
	if g.judged = g.sample(st.validation, goalSteps/3); len(trial.members) == 0 || len(g.judged.members) == 0 {
		return nil, nil
	}
	if g.figures, err = trial.maximise(ctx, nil, trialIterations); err != nil {
		return nil, err
	}
	return g, nil
}

// lead is that of the present figures over the model without goals.
func (g *goalStudy) lead() lead {
	without := make([]float64, len(g.judged.members))
	for i, trace := range g.judged.members {
		without[i] = g.readings.logsUnder(g.logits[g.player[trace]%tasteFolds], trace, 0, g.Traces[trace].Counted())
	}
	return g.leadOf(g.judged.ByTrace(g.figures), without)
}

func (g *goalStudy) leadOf(logs, others []float64) lead {
	s := g.Sample(g.judged.members, g.judged.Weights)
	return LeadOf(byPlayer(s, g.player, logs), byPlayer(s, g.player, others))
}

// adopt fits the figures on the seen players, and gives them to the model.
func (g *goalStudy) adopt(ctx context.Context) error {
	seen := g.sample(g.Seen, goalSteps)
	figures, err := seen.maximise(ctx, g.figures, maxIterations)
	if err == nil {
		g.Model.Goals = seen.Goals(figures)
		g.Pursuits = g.readings.ways.NewMind(g.Model.Goals).Pursuits(seen.Traces, seen.Weights)
	}
	return err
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
		sample.Traces = append(sample.Traces, g.readings.scored(trace, g.logits[g.player[trace]%tasteFolds]))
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
