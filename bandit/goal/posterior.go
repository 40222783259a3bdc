package goal

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/questlog/questlog/bandit/feature"
)

// group is a set of weights with one prior, which is normal around 0.
type group struct {
	of   feature.Group
	role role
}

// The groups of the controls.
var (
	baseGroup   = group{role: roles}
	tenureGroup = group{role: roles + 1}
	periodGroup = group{role: roles + 2}
)

// tasteRole is that of a control for a player's taste for an attribute.
const tasteRole = roles + 3

// firstSpread returns the variance of a group's weights, in log-odds, and whether the data go on to set it.
func (g group) firstSpread() (variance float64, learned bool) {
	switch g {
	case baseGroup, tenureGroup:
		return 9, false
	case periodGroup:
		return 0.05, true
	}
	if g.role == tasteRole {
		return 0.3, false
	}
	switch g.of.Kind() {
	case feature.KindAll:
		return [roles]float64{0.5, 0.3, 0.1, 0.1}[g.role], false
	case feature.KindSetting:
		return [roles]float64{0.15, 0.05, 0.02, 0.02}[g.role], false
	case feature.KindQuest:
		return [roles]float64{0.06, 0.01, 0.02}[g.role], true
	}
	return [roles]float64{0.05, 0.03, 0.01, 0.02}[g.role], true
}

// posterior is a regression's weights, by Laplace's approximation.
type posterior struct {
	*regression
	family family
	y      []float64

	decay      float64
	spreads    map[group]float64
	mean       []float64
	covariance mat.SymDense

	// For each row: the sums of its weighted inputs and of its weighted controls, the first with decay, and what the family makes of them.
	inputs, controls, decayed, slopes, curvatures []float64
}

// decays are those that a fit chooses among.
var decays = []float64{0, 0.3, 0.5, 0.65, 0.8, 0.9}

var errUnstable = errors.New("the fit of the goal did not settle")

// fit finds the weights, and with them the decay and the spread of each group, by MacKay's fixed point.
func (r *regression) fit(f family, y []float64, base float64) (*posterior, error) {
	const rounds = 4
	p := &posterior{regression: r, family: f, y: y, decay: 0.65, spreads: map[group]float64{}, mean: make([]float64, len(r.groups))}
	for _, list := range []*[]float64{&p.inputs, &p.controls, &p.decayed, &p.slopes, &p.curvatures} {
		*list = make([]float64, len(r.rows))
	}
	for _, g := range r.groups {
		p.spreads[g], _ = g.firstSpread()
	}
	p.mean[r.lasting] = base
	score := p.evaluate()
	for round := range rounds {
		if round > 0 {
			p.fitSpreads()
			p.fitDecay()
			score = p.evaluate()
		}
		precision := r.information(p.curvatures, p.decay)
		for i, g := range r.groups {
			precision.SetSym(i, i, precision.At(i, i)+1/p.spreads[g])
		}
		var factor mat.Cholesky
		if !factor.Factorize(precision) || factor.InverseTo(&p.covariance) != nil {
			return nil, errUnstable
		}
		p.climb(score)
	}
	return p, nil
}

// evaluate works out each row at the weights in mean, and returns the log of the posterior there.
func (p *posterior) evaluate() (score float64) {
	for i, row := range p.rows {
		p.inputs[i], p.controls[i] = dot(p.entries[row.inputs:row.controls], p.mean), dot(p.entries[row.controls:row.end], p.mean)
	}
	p.accumulate(p.decayed, p.inputs, p.decay)
	for i, row := range p.rows {
		if row.counted {
			var logLikelihood float64
			p.slopes[i], p.curvatures[i], logLikelihood = p.family.at(p.decayed[i]+p.controls[i], p.y[i])
			score += logLikelihood
		}
	}
	for i, g := range p.groups {
		score -= p.mean[i] * p.mean[i] / p.spreads[g] / 2
	}
	return score
}

// climb takes Newton's steps with the covariance as it is, which cost far less than a new one.
func (p *posterior) climb(score float64) {
	const steps, halvings, enough = 4, 8, 0.5
	n := len(p.mean)
	for range steps {
		gradient := p.gradient(p.slopes, p.decay)
		for i, g := range p.groups {
			gradient[i] -= p.mean[i] / p.spreads[g]
		}
		step, from, before := mat.NewVecDense(n, nil), slices.Clone(p.mean), score
		step.MulVec(&p.covariance, mat.NewVecDense(n, gradient))
		for i := range halvings {
			floats.AddScaledTo(p.mean, from, math.Exp2(-float64(i)), step.RawVector().Data)
			if score = p.evaluate(); score >= before {
				break
			}
		}
		if score < before+enough {
			return
		}
	}
}

// fitSpreads sets each group's variance to Σ mean² over the number of its weights that the data determine. The first guess counts as one.
func (p *posterior) fitSpreads() {
	squares, determined := map[group]float64{}, map[group]float64{}
	for i, g := range p.groups {
		squares[g] += p.mean[i] * p.mean[i]
		determined[g] += 1 - p.covariance.At(i, i)/p.spreads[g]
	}
	for g := range p.spreads {
		if first, learned := g.firstSpread(); learned {
			p.spreads[g] = (first + squares[g]) / (1 + determined[g])
		}
	}
}

// fitDecay picks the decay under which the weights, at their best scale and level, fit best.
func (p *posterior) fitDecay() {
	best, bestScale, bestLevel := math.Inf(-1), 1.0, 0.0
	for _, decay := range decays {
		p.accumulate(p.decayed, p.inputs, decay)
		scale, level := 1.0, 0.0
		var score float64
		for range 2 {
			var byScale, byLevel, scales, both, levels float64
			score = 0
			for i, row := range p.rows {
				if x := p.decayed[i]; row.counted {
					slope, curvature, logLikelihood := p.family.at(scale*x+level+p.controls[i], p.y[i])
					byScale, byLevel, score = byScale+slope*x, byLevel+slope, score+logLikelihood
					scales, both, levels = scales+curvature*x*x, both+curvature*x, levels+curvature
				}
			}
			if determinant := scales*levels - both*both; determinant > 0 {
				toScale, toLevel := (levels*byScale-both*byLevel)/determinant, (scales*byLevel-both*byScale)/determinant
				scale, level, score = scale+toScale, level+toLevel, score+(toScale*byScale+toLevel*byLevel)/2
			}
		}
		if score > best {
			best, bestScale, bestLevel, p.decay = score, scale, level, decay
		}
	}
	// The weights were shrunk for a reason, so the best scale is only where the next climb starts, and no more than they had.
	floats.Scale(min(max(bestScale, 0), 1), p.mean[:p.lasting])
	if bestScale <= 1 {
		p.mean[p.lasting] += bestLevel
	}
}

// sum returns the belief about a sum of weights.
func (p *posterior) sum(entries []entry) (mean, variance float64) {
	for _, a := range entries {
		for _, b := range entries {
			variance += a.x * b.x * p.covariance.At(a.column, b.column)
		}
	}
	return dot(entries, p.mean), variance
}

// logBayesFactor returns how much likelier the data are than if some weights were all 0, by Savage and Dickey's ratio.
func (p *posterior) logBayesFactor(columns []int) float64 {
	var (
		marginal mat.SymDense
		factor   mat.Cholesky
		solved   mat.VecDense
	)
	marginal.SubsetSym(&p.covariance, columns)
	mean, logPrior := mat.NewVecDense(len(columns), nil), 0.0
	for i, column := range columns {
		mean.SetVec(i, p.mean[column])
		logPrior += math.Log(p.spreads[p.groups[column]])
	}
	if !factor.Factorize(&marginal) || factor.SolveVecTo(&solved, mean) != nil {
		return 0
	}
	return (mat.Dot(mean, &solved) + factor.LogDet() - logPrior) / 2
}
