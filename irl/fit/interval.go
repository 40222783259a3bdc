package fit

import (
	"cmp"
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

// hypothesis is something that the traces may establish: a feature's weight, or by how much it is over another's.
type hypothesis struct{ feature, over int }

const nothing = -1

func (c hypothesis) of(w []float64) float64 {
	if c.over == nothing {
		return w[c.feature]
	}
	return w[c.feature] - w[c.over]
}

// covariance is how uncertain the weights at a peak are.
//
// With A the Fisher information plus the prior's precision, and g a player's gradient,
// the variance is A⁻¹ (Σ g gᵀ) A⁻¹ (White 1982), which holds when players differ or the
// model is wrong. It runs low with few players, so A⁻¹ is taken where that is larger.
type covariance struct {
	sample             *lookahead.Sample
	planner            model.Planner
	w, unit, precision []float64 // by feature

	// The rest is in the units of the prior, with a column for each feature that the traces say something of.
	features    []int
	column      map[int]int
	information *mat.SymDense // without the prior
	inverse     mat.SymDense
	influence   mat.Dense // by player
}

// newSpread measures a peak that was found with a prior of the given precision.
func newSpread(ctx context.Context, s *lookahead.Sample, p model.Planner, w, precision []float64, player []int) (*covariance, error) {
	cov := &covariance{sample: s, planner: p, w: w, unit: s.Units(p), precision: precision, column: map[int]int{}}
	tested := largestEffects(w, cov.unit)
	position, players := positions(s, player)
	if len(tested) == 0 || players < 2 {
		return cov, nil
	}
	information, gradients, err := s.Information(ctx, p, w, tested)
	if err != nil {
		return nil, err
	}
	var informed []int
	for j := range tested {
		if information.At(j, j) > 1e-5 {
			informed = append(informed, j)
		}
	}
	if len(informed) == 0 {
		return cov, nil
	}
	cov.information = &mat.SymDense{}
	cov.information.SubsetSym(information, informed)
	sharpness, doubts := mat.NewSymDense(len(informed), nil), mat.NewSymDense(len(informed), nil)
	sharpness.CopySym(cov.information)
	for a, j := range informed {
		sharpness.SetSym(a, a, sharpness.At(a, a)+precision[tested[j]])
	}
	byPlayer, mean, gradient := mat.NewDense(players, len(informed), nil), make([]float64, len(informed)), make([]float64, len(informed))
	for i, weight := range s.Weights {
		for a, j := range informed {
			gradient[a] = gradients.At(i, j)
		}
		floats.AddScaled(byPlayer.RawRowView(position[i]), weight, gradient)
		floats.AddScaled(mean, weight/float64(players), gradient)
		if doubt := weight * (1 - weight); doubt > negligible {
			doubts.SymRankOne(doubts, doubt, mat.NewVecDense(len(gradient), gradient))
		}
	}
	for i := range players {
		floats.Sub(byPlayer.RawRowView(i), mean)
	}
	if !invertLess(&cov.inverse, sharpness, doubts) {
		return cov, nil
	}
	cov.influence.Mul(byPlayer, &cov.inverse)
	for a, j := range informed {
		cov.features, cov.column[tested[j]] = append(cov.features, tested[j]), a
	}
	return cov, nil
}

// invertLess inverts a − doubts, since a trace that may be of another style tells less (Louis 1982). In the few
// directions where that would leave next to nothing, it leaves a twentieth, so that the others can still be judged.
func invertLess(dst, a, doubts *mat.SymDense) bool {
	if doubts.Trace() == 0 {
		return invert(dst, a)
	}
	// With a = UᵀU, the eigenvalues of U⁻ᵀ doubts U⁻¹ are the shares of the information that are lost.
	var factors mat.Cholesky
	var root, whiten mat.TriDense
	if !factors.Factorize(a) {
		return false
	}
	if factors.UTo(&root); whiten.InverseTri(&root) != nil {
		return false
	}
	var whitened, directions, scaled mat.Dense
	var eigen mat.EigenSym
	whitened.Product(whiten.T(), doubts, &whiten)
	if !eigen.Factorize(mat.NewSymDense(a.SymmetricDim(), whitened.RawMatrix().Data), true) {
		return false
	}
	eigen.VectorsTo(&directions)
	lost := eigen.Values(nil)
	directions.Apply(func(_, j int, v float64) float64 { return v / math.Sqrt(max(1-lost[j], 0.05)) }, &directions)
	scaled.Mul(&whiten, &directions)
	dst.SymOuterK(1, &scaled)
	return true
}

func invert(dst, a *mat.SymDense) bool {
	var factors mat.Cholesky
	return factors.Factorize(a) && factors.InverseTo(dst) == nil
}

// variance is that of a hypothesis if the model is right. It is +Inf where the traces say nothing.
func (cov *covariance) variance(c hypothesis) float64 {
	covariance := func(i, j int) float64 {
		return cov.inverse.At(cov.column[i], cov.column[j]) / (cov.unit[i] * cov.unit[j])
	}
	_, informed := cov.column[c.feature]
	_, otherInformed := cov.column[c.over]
	switch {
	case !informed || c.over != nothing && !otherInformed:
		return math.Inf(1)
	case c.over == nothing:
		return covariance(c.feature, c.feature)
	}
	return covariance(c.feature, c.feature) + covariance(c.over, c.over) - 2*covariance(c.feature, c.over)
}

// stdErrs returns the standard error of each hypothesis.
func (cov *covariance) stdErrs(ctx context.Context, hypotheses []hypothesis) ([]float64, error) {
	s, stdErrs := cov.sample, make([]float64, len(hypotheses))
	// A refit cannot allow for doubt about styles.
	skewed := cov.planner.Horizon > 1 && s.Edges() < restartEdges && floats.Min(s.Weights) == 1
	for i, c := range hypotheses {
		variance := cov.variance(c)
		if stdErrs[i] = variance; math.IsInf(variance, 1) {
			continue
		}
		var influence mat.VecDense
		influence.ScaleVec(1/cov.unit[c.feature], cov.influence.ColView(cov.column[c.feature]))
		if c.over != nothing {
			influence.AddScaledVec(&influence, -1/cov.unit[c.over], cov.influence.ColView(cov.column[c.over]))
		}
		players := float64(influence.Len())
		inflation := max(1, mat.Dot(&influence, &influence)*players/(players-1)/variance)
		if z := math.Abs(c.of(cov.w)) / math.Sqrt(variance*inflation); z > 1.5 && z < 6 && skewed && c.over == nothing {
			var err error
			if variance, err = cov.profileVariance(ctx, c.feature); err != nil {
				return nil, err
			}
		}
		stdErrs[i] = math.Sqrt(variance * inflation)
	}
	return stdErrs, nil
}

// profileVariance is the variance at which a weight's z score agrees with the likelihood ratio
// test of its being 0. Looking ahead skews a likelihood, so its curvature at the peak misleads
// about weights near the edge of being established. It takes a fit, so it is for small stories.
func (cov *covariance) profileVariance(ctx context.Context, feature int) (float64, error) {
	o, start := newObjective(cov.sample, cov.planner, cov.precision), slices.Clone(cov.w)
	free := o.likelihood
	peak := free(cov.w, nil) - penalty(cov.w, cov.unit, cov.precision)
	o.likelihood = func(w, gradient []float64) float64 {
		w[feature] = 0
		log := free(w, gradient)
		gradient[feature] = 0
		return log
	}
	start[feature] = 0
	f, err := o.maximise(ctx, start, maxIterations)
	return cov.w[feature] * cov.w[feature] / max(0, 2*(peak+f.loss*cov.sample.Weight)), err
}

// penalty is minus the log of the prior.
func penalty(w, unit, precision []float64) (sum float64) {
	for i := range w {
		sum += precision[i] / 2 * w[i] * w[i] * unit[i] * unit[i]
	}
	return sum
}

// largestEffects returns up to maxTested features, in order.
func largestEffects(w, unit []float64) []int {
	features := make([]int, len(w))
	for i := range features {
		features[i] = i
	}
	slices.SortStableFunc(features, func(i, j int) int { return cmp.Compare(math.Abs(w[j]*unit[j]), math.Abs(w[i]*unit[i])) })
	features = features[:min(len(features), maxTested)]
	slices.Sort(features)
	return features
}
