package goal

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"

	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

func waysOf(t *testing.T, s *story.Story) *Ways {
	goals := slices.Clone(s.Endings)
	for _, p := range s.PlotPoints {
		if !slices.Contains(goals, p.Name) {
			goals = append(goals, p.Name)
		}
	}
	return storytest.Must(NewWays(t.Context(), s, goals))
}

var examples = []string{"anchorhead", "lighthouse"}

// The surveys forget what has no bearing on a goal, and the story's own search does not.
func TestStepsToAGoalAreThoseOfTheShortestRoute(t *testing.T) {
	for _, name := range examples {
		s := storytest.Example(t, name)
		w, compared := waysOf(t, s), 0
		for seed := range uint64(5) {
			state := storytest.Wander(s, 1+int(seed*seed*4), storytest.Seeded(seed)).Last()
			for _, r := range w.junction(state).routes {
				if route, err := s.Route(state, w.Goals[r.goal]); len(route) > 0 || err != nil {
					if compared++; len(route) != int(r.steps) {
						t.Errorf("%s is %d steps away, and the route has %d (%v)", w.Goals[r.goal], r.steps, len(route), err)
					}
				}
			}
		}
		if compared == 0 {
			t.Errorf("no goal of %s is within reach", name)
		}
	}
}

func TestASketchIsNeverLongerThanTheWayThatWasTaken(t *testing.T) {
	s := storytest.Example(t, "harbour.ink.json")
	w, rng, compared := waysOf(t, s), storytest.Seeded(1), 0
	if w.surveys != nil {
		t.Fatal("the story is small enough to survey")
	}
	for range 20 {
		var states []story.State // that choices were made in, by the number of choices and jumps before
		state, reached := s.Openings()[0].State, set(0)
		for s.Ending(state) == "" && len(states) < 30 {
			states = append(states, state)
			if actions := s.Actions(state); len(actions) > 0 {
				state = s.Apply(state, actions[rng.IntN(len(actions))])
			} else {
				state = s.Mechanics.(story.Driver).Jump(state, s.Entries[rng.IntN(len(s.Entries))])[0].State
			}
			fresh := w.met(state) &^ reached
			reached |= fresh
			for i, from := range states {
				j := w.junction(from)
				for goal := 0; len(j.options) > 0 && goal < len(w.Goals); goal++ {
					if !fresh.has(goal) {
						continue
					}
					at := slices.IndexFunc(j.routes, func(r route) bool { return int(r.goal) == goal })
					if compared++; at < 0 || int(j.routes[at].steps) > len(states)-i {
						t.Fatalf("%s was %d steps from %s, and the sketch has %+v", w.Goals[goal], len(states)-i, s.Place(from), j.routes)
					}
				}
			}
		}
	}
	if compared < 100 {
		t.Errorf("only %d ways were compared", compared)
	}
}

// randomly has random traces, tastes and parameters.
func randomly(t *testing.T, name string) (*Likelihood, []float64) {
	s, rng := storytest.Example(t, name), storytest.Seeded(1)
	w := waysOf(t, s)
	l := w.NewLikelihood(1)
	for range 3 {
		r := w.Read(storytest.Wander(s, 25, rng))
		l.Weights, l.Traces = append(l.Weights, rng.Float64()), append(l.Traces, r.With(func(step int) (logits []float64) {
			for range r.scenes[step].options {
				logits = append(logits, rng.NormFloat64())
			}
			return logits
		}))
	}
	x, _, _ := l.Prior()
	for i := range x {
		x[i] += 0.3 * rng.NormFloat64()
	}
	return l, x
}

func TestGradientMatchesFiniteDifferences(t *testing.T) {
	for _, name := range examples {
		l, x := randomly(t, name)
		gradient := make([]float64, len(x))
		want := fd.Gradient(nil, func(x []float64) float64 { return l.Evaluate(x, gradient) }, x, &fd.Settings{Formula: fd.Central})
		l.Evaluate(x, gradient)
		storytest.Near(t, name, gradient, want, 1e-6)
	}
}

// A trace's likelihood is the product of what the model forecast for each of its actions, and a forecast's chances add up to 1.
func TestForecastsMultiplyToTheLikelihood(t *testing.T) {
	s := storytest.Example(t, "anchorhead")
	l, x := randomly(t, "anchorhead")
	m, whole := l.mind(x), storytest.Wander(s, 30, storytest.Seeded(2))
	logits := func(step int) []float64 {
		logits := make([]float64, len(s.Actions(whole.States[step])))
		logits[step%len(logits)] = 1
		return logits
	}
	log := 0.0
	for i, action := range whole.Actions {
		now := m.Present(l.ways.Read(&trace.Trace{States: whole.States[:i+1], Actions: whole.Actions[:i]}).With(logits), logits(i))
		total := 0.0
		for _, chance := range now.Options {
			total += chance
		}
		storytest.Near(t, "the sum", []float64{total}, []float64{1}, 1e-9)
		log += math.Log(now.Options[slices.Index(s.Actions(whole.States[i]), action)])
	}
	storytest.Near(t, "the log", []float64{log}, []float64{m.LogLikelihood(l.ways.Read(whole).With(logits))}, 1e-9)
}
