package irl

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

const (
	// maxTested bounds the features that get an interval: those with the largest effects.
	maxTested = 500
	// slopeStep is the change in βQ by which a slope is measured.
	slopeStep = 1e-5
	// partsAtOnce bounds the slopes that are held in memory.
	partsAtOnce = 64
)

// stdErrs returns the standard error of each weight, at a peak found with the weak
// prior. It is +Inf where the traces say nothing.
//
// With A the Fisher information plus the prior's precision, and g a player's gradient,
// the variance is A⁻¹ (Σ g gᵀ) A⁻¹ (White 1982), which holds when players differ or the
// model is wrong. It runs low with few players, so A⁻¹ is taken where that is larger.
func (s *sample) stdErrs(ctx context.Context, p Planner, w []float64, player []int) ([]float64, error) {
	stdErrs := slices.Repeat([]float64{math.Inf(1)}, len(w))
	unit := s.units(p)
	tested := largestEffects(w, unit)
	position, players := s.positions(player)
	if len(tested) == 0 || players < 2 {
		return stdErrs, nil
	}
	information, gradients, err := s.information(ctx, p, w, tested)
	if err != nil {
		return nil, err
	}
	informed := make([]bool, len(tested))
	for j := range tested {
		informed[j] = information.At(j, j) > slopeStep
		information.SetSym(j, j, information.At(j, j)+weakPrior)
	}
	byPlayer, mean := mat.NewDense(players, len(tested), nil), make([]float64, len(tested))
	for i, weight := range s.weights {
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
	skewed := p.Horizon > 1 && s.edges() < restartEdges && floats.Min(s.weights) == 1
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
			if variance, err = s.profileVariance(ctx, p, w, feature); err != nil {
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
func (s *sample) profileVariance(ctx context.Context, p Planner, w []float64, feature int) (float64, error) {
	o, start := s.objective(p, nil), slices.Clone(w)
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
	return x[feature] * x[feature] / max(0, 2*(peak+f.loss*s.weight)), err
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

// information returns the Fisher information of some features, and each trace's
// gradient in them, with weights measured as for the prior.
func (s *sample) information(ctx context.Context, p Planner, w []float64, features []int) (*mat.SymDense, *mat.Dense, error) {
	information, gradients := mat.NewSymDense(len(features), nil), mat.NewDense(len(s.members), len(features), nil)
	unit := s.units(p)
	for shares := range slices.Chunk(s.shares, partsAtOnce) {
		found := make([]slopes, len(shares))
		err := inParallel(ctx, s.workers, len(shares), func(worker, i int) error {
			found[i] = s.sweeps[worker].slopes(&shares[i], p, w, unit, features)
			return nil
		})
		if err != nil {
			return nil, nil, err
		}
		for i, f := range found {
			for a, first := range f.columns {
				for b, second := range f.columns[:a+1] {
					information.SetSym(first, second, information.At(first, second)+f.information.At(a, b))
				}
			}
			for j, c := range shares[i].choices {
				gradient := gradients.RawRowView(int(c.trace))
				for a, column := range f.columns {
					gradient[column] += f.byChoice[j][a]
				}
			}
		}
	}
	return information, gradients, nil
}

// slopes is what one part adds to the information.
type slopes struct {
	columns     []int       // indexes into the features asked for: those that occur in the part
	byChoice    [][]float64 // the gradient of ln π
	information mat.SymDense
}

// slopes measures how ln π of each action at each root moves with each weight, by a forward pass for each.
func (s *sweep) slopes(of *share, p Planner, w, unit []float64, features []int) (found slopes) {
	occurs := make([]bool, len(w))
	for _, t := range of.part.terms[:of.part.labelStart[of.part.needed[p.Horizon-1]]] {
		occurs[t.Feature] = true
	}
	for column, feature := range features {
		if occurs[feature] {
			found.columns = append(found.columns, column)
		}
	}
	if len(found.columns) == 0 {
		return found
	}
	visits := make([]float64, len(of.part.roots))
	for _, c := range of.choices {
		visits[c.root] += c.weight
	}
	// A root has a row for its self-loops, then one for each edge.
	row := func(root, edge int32) int { return int(of.part.first[root] + root + 1 + edge) }
	logs := func(dst, w []float64) {
		s.forward(of.part, p, w)
		for root := range int32(len(visits)) {
			if visits[root] == 0 {
				continue
			}
			v := &s.levels[p.Horizon].nodes[root]
			for edge, total := int32(idle), v.shift-math.Log(v.inverse); edge < s.first[root+1]-s.first[root]; edge++ {
				dst[row(root, edge)] = p.Beta*s.q(p.Horizon, root, edge).value - total
			}
		}
	}
	rows := row(int32(len(visits)), idle)
	base, moved, shifted := make([]float64, rows), make([]float64, rows), slices.Clone(w)
	logs(base, w)
	matrix := mat.NewDense(rows, len(found.columns), nil)
	for a, column := range found.columns {
		feature := features[column]
		shifted[feature] += slopeStep / unit[feature]
		logs(moved, shifted)
		shifted[feature] = w[feature]
		floats.Sub(moved, base)
		floats.Scale(1/slopeStep, moved)
		matrix.SetCol(a, moved)
	}
	for _, c := range of.choices {
		found.byChoice = append(found.byChoice, matrix.RawRowView(row(c.root, c.edge)))
	}
	weighted := mat.NewDense(rows, len(found.columns), nil)
	for root := range int32(len(visits)) {
		for r, copies := row(root, idle), float64(s.idle[root]); r < row(root+1, idle); r, copies = r+1, 1 {
			if copies > 0 {
				floats.ScaleTo(weighted.RawRowView(r), math.Sqrt(visits[root]*copies*math.Exp(base[r])), matrix.RawRowView(r))
			}
		}
	}
	found.information.SymOuterK(1, weighted.T())
	return found
}
