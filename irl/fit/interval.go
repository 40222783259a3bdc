package fit

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
)

// maxTested bounds the features that get an interval: those with the largest effects.
const maxTested = 500

// standardErrors returns the standard error of each weight, at a peak found with the weak
// prior. It is +Inf where the traces say nothing.
//
// With A the Fisher information plus the prior's precision, and g a player's gradient,
// the variance is A⁻¹ (Σ g gᵀ) A⁻¹ (White 1982), which holds when players differ or the
// model is wrong. It runs low with few players, so A⁻¹ is taken where that is larger.
func standardErrors(ctx context.Context, s *lookahead.Sample, p model.Planner, w []float64, player []int) ([]float64, error) {
	stdErrs := slices.Repeat([]float64{math.Inf(1)}, len(w))
	unit := s.Units(p)
	tested := largestEffects(w, unit)
	position, players := positions(s, player)
	if len(tested) == 0 || players < 2 {
		return stdErrs, nil
	}
	information, gradients, err := s.Information(ctx, p, w, tested)
	if err != nil {
		return nil, err
	}
	informed := make([]bool, len(tested))
	for j := range tested {
		informed[j] = information.At(j, j) > 1e-5
		information.SetSym(j, j, information.At(j, j)+weakPrior)
	}
	byPlayer, mean := mat.NewDense(players, len(tested), nil), make([]float64, len(tested))
	for i, weight := range s.Weights {
		floats.AddScaled(byPlayer.RawRowView(position[i]), weight, gradients.RawRowView(i))
		floats.AddScaled(mean, weight/float64(players), gradients.RawRowView(i))
		// A trace that may be of another style tells less (Louis 1982).
		if doubt := weight * (1 - weight); doubt > negligible {
			information.SymRankOne(information, -doubt, gradients.RowView(i))
		}
	}
	for i := range players {
		floats.Sub(byPlayer.RawRowView(i), mean)
	}
	var factors mat.Cholesky
	var inverse mat.SymDense
	if solved := factors.Factorize(information) && factors.InverseTo(&inverse) == nil; !solved {
		return stdErrs, nil
	}
	// A refit cannot allow for doubt about styles.
	skewed := p.Horizon > 1 && s.Edges() < restartEdges && floats.Min(s.Weights) == 1
	var influence mat.Dense
	influence.Mul(byPlayer, &inverse)
	for j, feature := range tested {
		if !informed[j] {
			continue
		}
		variance := inverse.At(j, j)
		sandwich := mat.Dot(influence.ColView(j), influence.ColView(j)) * float64(players) / float64(players-1)
		inflation := max(1, sandwich/variance)
		if z := math.Abs(w[feature]*unit[feature]) / math.Sqrt(variance*inflation); z > 1.5 && z < 6 && skewed {
			if variance, err = profileVariance(ctx, s, p, w, feature); err != nil {
				return nil, err
			}
		}
		stdErrs[feature] = math.Sqrt(variance*inflation) / unit[feature]
	}
	return stdErrs, nil
}

// profileVariance is the variance at which a weight's z score agrees with the likelihood ratio
// test of its being 0. Looking ahead skews a likelihood, so its curvature at the peak misleads
// about weights near the edge of being established. It takes a fit, so it is for small stories.
func profileVariance(ctx context.Context, s *lookahead.Sample, p model.Planner, w []float64, feature int) (float64, error) {
	o, start := newObjective(s, p, nil), slices.Clone(w)
	free, x := o.likelihood, floats.MulTo(make([]float64, len(w)), w, o.unit)
	peak := free(w, nil) - weakPrior/2*floats.Dot(x, x)
	o.likelihood = func(w, gradient []float64) float64 {
		w[feature] = 0
		log := free(w, gradient)
		gradient[feature] = 0
		return log
	}
	start[feature] = 0
	f, err := o.maximise(ctx, start, maxIterations)
	return x[feature] * x[feature] / max(0, 2*(peak+f.loss*s.Weight)), err
}

// largestEffects returns up to maxTested features, in order.
func largestEffects(w, unit []float64) []int {
	effects, features := make([]float64, len(w)), make([]int, len(w))
	for i := range effects {
		effects[i] = -math.Abs(w[i] * unit[i])
	}
	floats.ArgsortStable(effects, features)
	features = features[:min(len(features), maxTested)]
	slices.Sort(features)
	return features
}
