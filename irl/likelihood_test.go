package irl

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
	"github.com/questlog/questlog/irl/story"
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
			States         []mdpState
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
	if err := json.Unmarshal(Must(os.ReadFile(shareddata.Path(t, "rhirl_reference.json"))), &reference); err != nil {
		t.Fatal(err)
	}
	cases := 0
	for _, mdp := range reference.MDPs {
		s := mdpStory(mdp.States)
		var records []Record
		var weights []float64
		for i, d := range mdp.Demonstrations {
			weights = append(weights, d.Weight)
			for step, a := range d.Actions {
				records = append(records, Record{
					Trace: fmt.Sprint(i), Step: step, At: fmt.Sprint("s", d.States[0]), Command: story.Command{Verb: "choose", Args: []string{fmt.Sprint("a", a)}},
				})
			}
		}
		traces, _ := Usable(s, Replay(s, records))
		g := wholeSample(t, s, traces, 5, 2).graph // one graph serves every case
		data := g.sample(g.everyTrace(), weights)
		for i, c := range mdp.Cases {
			cases++
			name, p := fmt.Sprintf("%s case %d: ", mdp.Name, i), Planner{c.H, c.Beta, c.Gamma, StateReward}
			gradient := make([]float64, len(c.Weights))
			near(t, name+"log-likelihood", []float64{data.evaluate(p, c.Weights, gradient)}, []float64{c.LogLikelihood}, 1e-9)
			near(t, name+"gradient", gradient, c.Gradient.Exact, 1e-9)

			w := slices.Clone(c.Weights)
			for range 10 {
				data.evaluate(p, w, gradient)
				floats.AddScaled(w, c.After.Rate, gradient)
			}
			near(t, name+"weights after 10 steps", w, c.After.Exact.Weights, 1e-9)
			near(t, name+"likelihood after 10 steps", []float64{data.evaluate(p, w, nil)}, []float64{c.After.Exact.LogLikelihood}, 1e-9)

			for _, probe := range c.Probes {
				state, _ := s.Start(fmt.Sprint("s", probe.State))
				var q, pi []float64
				for _, o := range newPolicy(s, p, c.Weights).Options(state) {
					q, pi = append(q, o.Q), append(pi, o.Probability)
				}
				near(t, name+"Q", q, probe.Q, 1e-9)
				near(t, name+"π", pi, probe.Probabilities, 1e-9)
			}
		}
	}
	if cases != 80 {
		t.Errorf("checked %d cases, want 80", cases)
	}
}

func TestGradientMatchesFiniteDifferencesOnRandomStories(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		states := make([]mdpState, rapid.IntRange(2, 12).Draw(r, "states"))
		for i := range states {
			states[i].Features = rapid.SliceOfN(rapid.Float64Range(0, 1), 3, 3).Draw(r, "features")
			states[i].Next = rapid.SliceOfN(rapid.IntRange(0, len(states)-1), max(0, 1-i), 5).Draw(r, "next")
			states[i].Terminal = len(states[i].Next) == 0
		}
		p := Planner{
			Horizon: rapid.IntRange(1, 6).Draw(r, "h"), Beta: rapid.Float64Range(0, 3).Draw(r, "beta"),
			Gamma: rapid.Float64Range(0, 1).Draw(r, "gamma"), Reward: rapid.SampledFrom([]Reward{StateReward, ProgressReward}).Draw(r, "reward"),
		}
		s, rng := mdpStory(states), rand.New(rand.NewPCG(rapid.Uint64().Draw(r, "seed"), 0))
		data := wholeSample(t, s, []*Trace{wander(s, 8, rng), wander(s, 8, rng)}, 6, 1)
		w, gradient := randomWeights(s, 1, rng), make([]float64, 3)
		data.evaluate(p, w, gradient)
		want := fd.Gradient(nil, func(w []float64) float64 { return data.evaluate(p, w, nil) }, w, &fd.Settings{Formula: fd.Central, Step: 1e-6})
		near(r, "gradient", gradient, want, 1e-5)
	})
}

func TestGraphAndPolicyAgreeWithPlainRecursionInAWorld(t *testing.T) {
	s, rng := LoadExample(t, "anchorhead"), rand.New(rand.NewPCG(1, 0))
	traces := []*Trace{wander(s, 60, rng), wander(s, 25, rng)}
	data := wholeSample(t, s, traces, 4, 2)
	for _, reward := range []Reward{StateReward, ProgressReward} {
		// The larger weights would overflow exp, so they take the slow path.
		for _, size := range []float64{1, 200, 5000} {
			p, w := Planner{3, 0.7, 0.9, reward}, randomWeights(s, size, rng)
			want, wantGradient := recurse(s, p, w, traces)
			name, gradient := fmt.Sprintf("%s, weights near %g: ", reward, size), make([]float64, len(w))
			near(t, name+"log-likelihood", []float64{data.evaluate(p, w, gradient)}, []float64{want}, 1e-9*size)
			near(t, name+"gradient", gradient, wantGradient, 1e-9*size*size)
			if size > 1 {
				continue
			}
			policy, sum := newPolicy(s, p, w), 0.0
			for _, trace := range traces {
				for i, action := range trace.Actions {
					options := policy.Options(trace.States[i])
					sum += math.Log(options[slices.IndexFunc(options, func(o Option) bool { return o.Action == action })].Probability)
				}
			}
			near(t, name+"the policy's log-likelihood", []float64{sum}, []float64{want}, 1e-9)
		}
	}
}

func TestLookaheadTakesTheMeanOfWhatDiceMayDo(t *testing.T) {
	s, rng := LoadExample(t, "ferry.ink.json"), rand.New(rand.NewPCG(4, 0))
	var traces []*Trace
	for range 30 {
		traces = append(traces, wander(s, 12, rng))
	}
	data := wholeSample(t, s, traces, 5, 1)
	if len(data.parts[0].draws) == 0 {
		t.Fatal("the traces come near no dice")
	}
	for h := 1; h <= 5; h++ {
		p, w := Planner{h, 0.8, 0.9, ProgressReward}, randomWeights(s, 1, rng)
		want, wantGradient := recurse(s, p, w, traces)
		gradient, sum := make([]float64, len(w)), 0.0
		policy := newPolicy(s, p, w)
		for _, trace := range traces {
			for i, action := range trace.Actions {
				sum += math.Log(policy.Options(trace.States[i])[slices.Index(s.Actions(trace.States[i]), action)].Probability)
			}
		}
		near(t, "the graph's and the policy's log-likelihood", []float64{data.evaluate(p, w, gradient), sum}, []float64{want, want}, 1e-9)
		near(t, "gradient", gradient, wantGradient, 1e-9)
	}

	// By hand: an untrusted liar gets past the sergeant one time in three, and the truth never does.
	var steps []Record
	for i, text := range []string{"Go aboard", "Lie", "Stay on deck"} {
		steps = append(steps, Record{Step: i, Command: story.Command{Verb: story.Choose, Args: []string{text}}})
	}
	options := Model{Planner: Planner{1, 1, 1, ProgressReward}, Weights: map[string]float64{"knot:delivered": 3}}.policy(s).Options(Replay(s, steps)[0].last())
	near(t, "Q", []float64{options[0].Q, options[1].Q}, []float64{0, 1}, 1e-12)
}

func TestStandardErrorsMatchALogisticRegression(t *testing.T) {
	s := mdpStory([]mdpState{{Next: []int{1, 2}, Features: []float64{0}}, {Terminal: true, Features: []float64{1}}, {Terminal: true, Features: []float64{0}}})
	var records []Record
	var alone, inFours []int
	for i := range 4000 {
		records = append(records, Record{Trace: fmt.Sprintf("%04d", i), Command: story.Command{Verb: story.Choose, Args: []string{fmt.Sprint("a", i/3000)}}})
		alone, inFours = append(alone, i), append(inFours, i/4)
	}
	traces, _ := sound(Replay(s, records))
	data, p, w := wholeSample(t, s, traces, 1, 1), Planner{1, 1, 1, ProgressReward}, []float64{math.Log(3)}
	// By hand: √(1/3000 + 1/1000) for the log odds, and twice that if each player makes the same choice four times.
	near(t, "by trace", Must(data.stdErrs(t.Context(), p, w, alone)), []float64{0.036515}, 1e-4)
	near(t, "by player", Must(data.stdErrs(t.Context(), p, w, inFours)), []float64{0.07303}, 1e-4)
}

func TestSampledRunsFollowThePolicy(t *testing.T) {
	s, rng := LoadExample(t, "anchorhead"), rand.New(rand.NewPCG(2, 0))
	state := wander(s, 30, rng).last()
	policy := newPolicy(s, Planner{2, 1, 0.9, ProgressReward}, randomWeights(s, 1, rng))
	const draws = 20_000
	counts := map[story.Action]float64{}
	for range draws {
		counts[policy.Play(state, 1, rng).Actions[0]]++
	}
	for _, o := range policy.Options(state) {
		if want := draws * o.Probability; math.Abs(counts[o.Action]-want) > 5*math.Sqrt(want)+1 {
			t.Errorf("%s was drawn %g times, want about %.0f", s.Command(o.Action), counts[o.Action], want)
		}
	}
}

func TestHorizonPastTheMemoryLimitIsRefusedNamingOneThatFits(t *testing.T) {
	s, rng := LoadExample(t, "anchorhead"), rand.New(rand.NewPCG(3, 0))
	traces, r := []*Trace{wander(s, 100, rng), wander(s, 100, rng)}, Resources{Workers: 1, MemoryLimit: 16 << 20}
	_, err := buildGraph(t.Context(), s, traces, 20, 20, r)
	refusal, ok := errors.AsType[*MemoryError](err)
	if !ok || refusal.Fits < 3 {
		t.Fatalf("got %v, want a refusal that names a useful horizon", err)
	}
	g, err := buildGraph(t.Context(), s, traces, refusal.Fits, refusal.Fits, r)
	if err != nil {
		t.Fatalf("the horizon that was said to fit: %v", err)
	}
	var size int64
	for _, p := range g.parts {
		size += p.bytes()
	}
	if size > r.MemoryLimit {
		t.Errorf("the graph takes %d bytes, over the limit", size)
	}
	if _, err := buildGraph(t.Context(), s, traces, refusal.Fits+1, refusal.Fits+1, r); err == nil {
		t.Errorf("horizon %d fits too", refusal.Fits+1)
	}
}

func TestJaccardSummaryByHand(t *testing.T) {
	s := LoadExample(t, "lighthouse")
	play := func(choices ...string) *Trace {
		var records []Record
		for i, name := range choices {
			records = append(records, Record{Step: i, Command: story.Command{Verb: "choose", Args: []string{name}}})
		}
		return &Replay(s, records)[0]
	}
	model := play("take-the-causeway", "run", "read-the-log", "climb")
	got := compare(s, []*Trace{model}, []*Trace{
		play("borrow-a-boat", "row-to-the-tower", "read-the-log", "climb"), // 2 of 2
		play("take-the-causeway", "run", "climb"),                          // 1 of 2
		play("ask-around", "buy-a-round", "raise-the-village"),             // 0 of 4
		model, // never compared with itself
	})
	near(t, "mean, sd, median, min, max", []float64{got.Mean, *got.SD, got.Median, got.Min, got.Max}, []float64{0.5, 0.5, 0.5, 0, 1}, 1e-12)
}
