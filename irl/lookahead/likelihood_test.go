package lookahead_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/questlog/questlog/internal/shareddata"
	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/policy"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// The expected values were computed by BURLAP, the library that the paper used.
func TestMatchesBURLAP(t *testing.T) {
	type outcome struct {
		Weights       []float64
		LogLikelihood float64 `json:"log_likelihood"`
	}
	var reference struct {
		MDPs []struct {
			Name           string
			States         []storytest.Node
			Demonstrations []struct {
				Weight          float64
				States, Actions []int
			}
			Cases []struct {
				outcome
				H           int
				Beta, Gamma float64
				Probes      []struct {
					State            int
					Q, Probabilities []float64
				}
				Gradient struct{ Exact []float64 }
				After    struct {
					Rate  float64 `json:"learning_rate"`
					Exact outcome
				} `json:"after_10_steps"`
			}
		}
	}
	if err := json.Unmarshal(storytest.Must(os.ReadFile(shareddata.Path(t, "rhirl_reference.json"))), &reference); err != nil {
		t.Fatal(err)
	}
	cases := 0
	for _, mdp := range reference.MDPs {
		s := storytest.Graph(mdp.States)
		var records []trace.Record
		var weights []float64
		for i, d := range mdp.Demonstrations {
			weights = append(weights, d.Weight)
			for step, a := range d.Actions {
				records = append(records, trace.Record{
					Trace: fmt.Sprint(i), Step: step, At: fmt.Sprint("s", d.States[0]), Command: story.Command{Verb: "choose", Args: []string{fmt.Sprint("a", a)}},
				})
			}
		}
		traces, _ := trace.Usable(s, trace.Replay(s, records))
		g := wholeSample(t, s, traces, 5, 2).Graph // one graph serves every case
		data := g.Sample(g.EveryTrace(), weights)
		for i, c := range mdp.Cases {
			cases++
			name, p := fmt.Sprintf("%s case %d: ", mdp.Name, i), model.Planner{Horizon: c.H, Beta: c.Beta, Gamma: c.Gamma, Reward: model.StateReward}
			gradient := make([]float64, len(c.Weights))
			storytest.Near(t, name+"log-likelihood", []float64{data.Evaluate(p, c.Weights, gradient)}, []float64{c.LogLikelihood}, 1e-9)
			storytest.Near(t, name+"gradient", gradient, c.Gradient.Exact, 1e-9)

			w := slices.Clone(c.Weights)
			for range 10 {
				data.Evaluate(p, w, gradient)
				floats.AddScaled(w, c.After.Rate, gradient)
			}
			storytest.Near(t, name+"weights after 10 steps", w, c.After.Exact.Weights, 1e-9)
			storytest.Near(t, name+"likelihood after 10 steps", []float64{data.Evaluate(p, w, nil)}, []float64{c.After.Exact.LogLikelihood}, 1e-9)

			for _, probe := range c.Probes {
				state, _ := s.Start(fmt.Sprint("s", probe.State))
				var q, pi []float64
				for _, o := range policy.Plain(s, p, c.Weights).Options(state) {
					q, pi = append(q, o.Q), append(pi, o.Probability)
				}
				storytest.Near(t, name+"Q", q, probe.Q, 1e-9)
				storytest.Near(t, name+"π", pi, probe.Probabilities, 1e-9)
			}
		}
	}
	if cases != 80 {
		t.Errorf("checked %d cases, want 80", cases)
	}
}

func TestGradientMatchesFiniteDifferencesOnRandomStories(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		states := make([]storytest.Node, rapid.IntRange(2, 12).Draw(r, "states"))
		for i := range states {
			states[i].Features = rapid.SliceOfN(rapid.Float64Range(0, 1), 3, 3).Draw(r, "features")
			states[i].Next = rapid.SliceOfN(rapid.IntRange(0, len(states)-1), max(0, 1-i), 5).Draw(r, "next")
			states[i].Terminal = len(states[i].Next) == 0
		}
		p := model.Planner{
			Horizon: rapid.IntRange(1, 6).Draw(r, "h"), Beta: rapid.Float64Range(0, 3).Draw(r, "beta"),
			Gamma: rapid.Float64Range(0, 1).Draw(r, "gamma"), Reward: rapid.SampledFrom([]model.Reward{model.StateReward, model.ProgressReward}).Draw(r, "reward"),
		}
		s, rng := storytest.Graph(states), rand.New(rand.NewPCG(rapid.Uint64().Draw(r, "seed"), 0))
		data := wholeSample(t, s, []*trace.Trace{storytest.Wander(s, 8, rng), storytest.Wander(s, 8, rng)}, 6, 1)
		w, gradient := storytest.RandomWeights(s, 1, rng), make([]float64, 3)
		data.Evaluate(p, w, gradient)
		want := fd.Gradient(nil, func(w []float64) float64 { return data.Evaluate(p, w, nil) }, w, &fd.Settings{Formula: fd.Central, Step: 1e-6})
		storytest.Near(r, "gradient", gradient, want, 1e-5)
	})
}

func TestGraphAndPolicyAgreeWithPlainRecursionInAWorld(t *testing.T) {
	s, rng := storytest.Example(t, "anchorhead"), rand.New(rand.NewPCG(1, 0))
	traces := []*trace.Trace{storytest.Wander(s, 60, rng), storytest.Wander(s, 25, rng)}
	data := wholeSample(t, s, traces, 4, 2)
	for _, reward := range []model.Reward{model.StateReward, model.ProgressReward} {
		// The larger weights would overflow exp, so they take the slow path.
		for _, size := range []float64{1, 200, 5000} {
			p, w := model.Planner{Horizon: 3, Beta: 0.7, Gamma: 0.9, Reward: reward}, storytest.RandomWeights(s, size, rng)
			want, wantGradient := recurse(s, p, w, traces)
			name, gradient := fmt.Sprintf("%s, weights near %g: ", reward, size), make([]float64, len(w))
			storytest.Near(t, name+"log-likelihood", []float64{data.Evaluate(p, w, gradient)}, []float64{want}, 1e-9*size)
			storytest.Near(t, name+"gradient", gradient, wantGradient, 1e-9*size*size)
			if size > 1 {
				continue
			}
			player, sum := policy.Plain(s, p, w), 0.0
			for _, trace := range traces {
				for i, action := range trace.Actions {
					options := player.Options(trace.States[i])
					sum += math.Log(options[slices.IndexFunc(options, func(o policy.Option) bool { return o.Action == action })].Probability)
				}
			}
			storytest.Near(t, name+"the policy's log-likelihood", []float64{sum}, []float64{want}, 1e-9)
		}
	}
}

func TestLookaheadTakesTheMeanOfWhatDiceMayDo(t *testing.T) {
	s, rng := storytest.Example(t, "ferry.ink.json"), rand.New(rand.NewPCG(4, 0))
	var traces []*trace.Trace
	for range 30 {
		traces = append(traces, storytest.Wander(s, 12, rng))
	}
	data := wholeSample(t, s, traces, 5, 1)
	if data.Draws() == 0 {
		t.Fatal("the traces come near no dice")
	}
	for h := 1; h <= 5; h++ {
		p, w := model.Planner{Horizon: h, Beta: 0.8, Gamma: 0.9, Reward: model.ProgressReward}, storytest.RandomWeights(s, 1, rng)
		want, wantGradient := recurse(s, p, w, traces)
		gradient, sum := make([]float64, len(w)), 0.0
		player := policy.Plain(s, p, w)
		for _, trace := range traces {
			for i, action := range trace.Actions {
				sum += math.Log(player.Options(trace.States[i])[slices.Index(s.Actions(trace.States[i]), action)].Probability)
			}
		}
		storytest.Near(t, "the graph's and the policy's log-likelihood", []float64{data.Evaluate(p, w, gradient), sum}, []float64{want, want}, 1e-9)
		storytest.Near(t, "gradient", gradient, wantGradient, 1e-9)
	}

	// By hand: an untrusted liar gets past the sergeant one time in three, and the truth never does.
	var steps []trace.Record
	for i, text := range []string{"Go aboard", "Lie", "Stay on deck"} {
		steps = append(steps, trace.Record{Step: i, Command: story.Command{Verb: story.Choose, Args: []string{text}}})
	}
	options := policy.Unchecked(model.Model{Planner: model.Planner{Horizon: 1, Beta: 1, Gamma: 1, Reward: model.ProgressReward}, Weights: map[string]float64{"knot:delivered": 3}}, s).Options(trace.Replay(s, steps)[0].Last())
	storytest.Near(t, "Q", []float64{options[0].Q, options[1].Q}, []float64{0, 1}, 1e-12)
}

func TestHorizonPastTheMemoryLimitIsRefusedNamingOneThatFits(t *testing.T) {
	s, rng := storytest.Example(t, "anchorhead"), rand.New(rand.NewPCG(3, 0))
	traces, r := []*trace.Trace{storytest.Wander(s, 100, rng), storytest.Wander(s, 100, rng)}, lookahead.Resources{Workers: 1, MemoryLimit: 16 << 20}
	_, err := lookahead.Build(t.Context(), s, traces, 20, 20, r)
	refusal, ok := errors.AsType[*lookahead.MemoryError](err)
	if !ok || refusal.Fits < 3 {
		t.Fatalf("got %v, want a refusal that names a useful horizon", err)
	}
	g, err := lookahead.Build(t.Context(), s, traces, refusal.Fits, refusal.Fits, r)
	if err != nil {
		t.Fatalf("the horizon that was said to fit: %v", err)
	}
	if size := g.Bytes(); size > r.MemoryLimit {
		t.Errorf("the graph takes %d bytes, over the limit", size)
	}
	if _, err := lookahead.Build(t.Context(), s, traces, refusal.Fits+1, refusal.Fits+1, r); err == nil {
		t.Errorf("horizon %d fits too", refusal.Fits+1)
	}
}

func wholeSample(tb testing.TB, s *story.Story, traces []*trace.Trace, horizon, workers int) *lookahead.Sample {
	tb.Helper()
	g := storytest.Must(lookahead.Build(tb.Context(), s, traces, horizon, horizon, lookahead.Resources{Workers: workers}))
	return g.Sample(g.EveryTrace(), nil)
}
