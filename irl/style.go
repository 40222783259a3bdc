package irl

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/story"
)

const (
	// MaxStyles is the most styles that can be asked for.
	MaxStyles = 8
	// maxChosenStyles is the most that training picks by itself.
	maxChosenStyles = 4

	emRounds     = 12
	emIterations = 15   // of L-BFGS in each round
	emTolerance  = 1e-3 // gain in log-likelihood per step that counts as none
	negligible   = 1e-3 // a trace with less of a claim on a style is left out of its fit
)

// mixture is several reward functions, one of which drives each trace
// (Babeş-Vroman et al. 2011, "Apprenticeship learning about multiple intentions").
type mixture struct {
	planner Planner
	shares  []float64
	fits    []fit
}

// explain returns each style's probability for each trace, and each trace's log-likelihood.
func (m *mixture) explain(s *sample) (claims [][]float64, logs []float64) {
	claims = make([][]float64, len(m.fits))
	for k, f := range m.fits {
		claims[k] = s.byTrace(m.planner, f.weights)
	}
	return claims, posterior(m.shares, claims)
}

// posterior turns log-likelihoods, by style and trace, into probabilities in
// place, and returns each trace's log-likelihood under the mixture.
func posterior(shares []float64, claims [][]float64) []float64 {
	logs, joint := make([]float64, len(claims[0])), make([]float64, len(claims))
	for i := range logs {
		for k := range claims {
			joint[k] = math.Log(shares[k]) + claims[k][i]
		}
		logs[i] = floats.LogSumExp(joint)
		for k := range claims {
			claims[k][i] = math.Exp(joint[k] - logs[i])
		}
	}
	return logs
}

// improve runs EM on traces from the given claims, and returns the log-likelihood reached.
func (m *mixture) improve(ctx context.Context, g *graph, traces []int, claims [][]float64) (float64, error) {
	all, best := g.sample(traces, nil), math.Inf(-1)
	for range emRounds {
		for k, claim := range claims {
			m.shares[k] = (floats.Sum(claim) + 1) / float64(len(traces)+len(claims))
			for i := range claim {
				if claim[i] < negligible {
					claim[i] = 0
				}
			}
			if own := g.sample(traces, claim); own.weight > 0 {
				var err error
				if m.fits[k], err = own.maximise(ctx, m.planner, m.fits[k].weights, emIterations); err != nil {
					return 0, err
				}
			}
		}
		var logs []float64
		claims, logs = m.explain(all)
		gain := floats.Sum(logs) - best
		if best = floats.Sum(logs); gain < emTolerance*all.weight {
			break
		}
	}
	return best, nil
}

// fitMixture tries EM from several first guesses, since it finds only a local best.
func (t *training) fitMixture(ctx context.Context, traces []int, pooled candidate, styles int) (*mixture, error) {
	var best *mixture
	bestLog := math.Inf(-1)
	for _, claims := range t.firstGuesses(traces, styles, rand.New(rand.NewPCG(t.Seed, uint64(styles)))) {
		m := &mixture{planner: pooled.planner, shares: make([]float64, styles), fits: slices.Repeat([]fit{pooled.fit}, styles)}
		log, err := m.improve(ctx, t.graph, traces, claims)
		if err != nil {
			return nil, err
		}
		if best == nil || log > bestLog {
			best, bestLog = m, log
		}
	}
	return best, nil
}

// chooseMixture takes more styles only if they explain the validation players clearly better.
func (t *training) chooseMixture(ctx context.Context, sp split, pooled candidate) (*mixture, error) {
	validation := t.sample(sp.validation, nil)
	most := cmp.Or(t.Styles, max(2, min(maxChosenStyles, len(sp.train)/(2*MinTraces))))
	var chosen *mixture
	var chosenLogs []float64
	for styles := cmp.Or(t.Styles, 2); styles <= most; styles++ {
		t.report(fmt.Sprintf("style: fitting %d styles", styles), 0.2+0.6*float64(styles-2)/float64(most-1))
		m, err := t.fitMixture(ctx, sp.train, pooled, styles)
		if err != nil {
			return nil, err
		}
		_, logs := m.explain(validation)
		if chosen == nil || clearlyBetter(logs, chosenLogs) {
			chosen, chosenLogs = m, logs
		}
	}
	if !clearlyBetter(chosenLogs, pooled.validation) {
		t.warn("%d styles explain the validation players no better than one, beyond chance: these styles may not be real", len(chosen.fits))
	}
	return chosen, nil
}

func (t *training) trainStyles(ctx context.Context, gr group) error {
	sp := t.split(gr.traces, t.Seed)
	gr.name = "style"
	pooled, trials, err := t.fitHorizons(ctx, gr, sp, 0.2)
	if err != nil {
		return err
	}
	// EM refits many times and each horizon costs about three times the last, so it
	// takes the shortest that validation cannot tell from the best.
	shortest := pooled[0]
	for _, c := range pooled {
		if c.planner.Horizon < shortest.planner.Horizon && !clearlyBetter(pooled[0].validation, c.validation) {
			shortest = c
		}
	}
	m, err := t.chooseMixture(ctx, sp, shortest)
	if err != nil {
		return err
	}
	claims, _ := m.explain(t.sample(sp.seen(), nil))
	if _, err := m.improve(ctx, t.graph, sp.seen(), claims); err != nil {
		return err
	}

	// The group is every trace, so a position in it is also an index into the graph.
	claims, logs := m.explain(t.sample(gr.traces, nil))
	style := make([]int, len(gr.traces))
	for i := range style {
		for k := range claims {
			if claims[k][i] > claims[style[i]][i] {
				style[i] = k
			}
		}
	}
	order := make([]int, len(claims))
	floats.Argsort(slices.Clone(m.shares), order)
	slices.Reverse(order)
	for rank, k := range order {
		own := func(traces []int) []int {
			return slices.DeleteFunc(slices.Clone(traces), func(i int) bool { return style[i] != k })
		}
		name := fmt.Sprintf("style-%d", rank+1)
		members := group{ByStyle, name, t.describeStyle(m, k), own(gr.traces)}
		if len(members.traces) == 0 {
			t.skip(members, "no trace fits this style best")
			continue
		}
		t.report(name+": playing", 0.8+0.2*float64(rank)/float64(len(order)))
		heldOut := own(sp.heldOut)
		model, err := t.evaluate(ctx, members, m.planner, m.fits[k], heldOut, own(sp.seen()))
		if err != nil {
			return err
		}
		model.Share, model.Convergence, model.heldOut = m.shares[k], trials, t.pick(heldOut)
		// A trace was placed here because this style suits it, so the style alone
		// would flatter itself. The whole mixture's likelihood is a fair prediction.
		model.HeldOut = t.heldOut(heldOut, func(*sample) (sum float64) {
			for _, i := range heldOut {
				sum += logs[i]
			}
			return sum
		})
		if model.HeldOut == nil {
			t.warn("no held-out trace is of %s, so it has no held-out figures", name)
		}
		t.result.Models = append(t.result.Models, model)
		for _, i := range members.traces {
			t.result.Placements = append(t.result.Placements, Placement{t.traces[i].Player, t.traces[i].ID, name, claims[k][i]})
		}
	}
	return nil
}

// describeStyle names what a style wants most beyond the mixture's average.
func (t *training) describeStyle(m *mixture, k int) string {
	excess := slices.Clone(m.fits[k].weights)
	for j, f := range m.fits {
		floats.AddScaled(excess, -m.shares[j], f.weights)
	}
	var keen []string
	for _, w := range t.topWeights(m.planner, excess) {
		if i := slices.IndexFunc(t.story.Features, func(f story.Feature) bool { return f.Name == w.Feature }); w.Weight > 0 && len(keen) < 3 {
			keen = append(keen, t.story.Features[i].Words)
		}
	}
	if len(keen) == 0 {
		return "players keener than the rest on nothing in particular"
	}
	return "players keener than the rest on " + strings.Join(keen, ", ")
}
