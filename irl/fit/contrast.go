package fit

import (
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"
)

// placePriors are the precisions that the weights of places may be given, where they stand in a named feature's way.
var placePriors = []float64{200, 60, 25, 12, 6, 4, 2.5, 1.5, 1, 0.5, 0.25}

// priorOfPlaces returns the precision of each weight's prior.
//
// A tag cannot be told from the passages that have it, if each of those has a feature too. Such passages are
// therefore taken as random effects: they differ from one another by as much as the traces show, and what they share is the tag's.
func (cov *covariance) priorOfPlaces() []float64 {
	features, precision := cov.sample.Story.Features, slices.Clone(cov.precision)
	confounded := cov.confounded()
	if len(confounded) == 0 {
		return precision
	}
	// Near its peak the likelihood is Gaussian, so the places can be integrated out. The other weights get a flat prior.
	const flat = 1e-4
	n := len(cov.features)
	x, pull := mat.NewVecDense(n, nil), mat.NewVecDense(n, nil)
	for a, feature := range cov.features {
		x.SetVec(a, cov.w[feature]*cov.unit[feature])
	}
	pull.MulVec(cov.information, x)
	pull.AddScaledVec(pull, weakPrior, x)
	chosen, best := weakPrior, math.Inf(-1)
	for _, prior := range placePriors {
		sharpness := mat.NewSymDense(n, nil)
		sharpness.CopySym(cov.information)
		for a, feature := range cov.features {
			if confounded[feature] {
				sharpness.SetSym(a, a, sharpness.At(a, a)+prior)
			} else {
				sharpness.SetSym(a, a, sharpness.At(a, a)+flat)
			}
		}
		var factors mat.Cholesky
		if !factors.Factorize(sharpness) || factors.SolveVecTo(x, pull) != nil {
			continue
		}
		// Where the traces cannot say, the named feature gets the credit.
		if evidence := (mat.Dot(x, pull) + float64(len(confounded))*math.Log(prior) - factors.LogDet()) / 2; evidence > best+0.05 {
			chosen, best = prior, evidence
		}
	}
	for i, f := range features {
		if _, informed := cov.column[i]; confounded[i] || f.OfPlace && !informed {
			precision[i] = chosen
		}
	}
	return precision
}

// confounded returns the features of places whose weights can be traded for a named feature's, with no change in any choice.
func (cov *covariance) confounded() map[int]bool {
	features := cov.sample.Story.Features
	ofPlace := func(feature int) bool { return features[feature].OfPlace }
	if !slices.ContainsFunc(cov.features, ofPlace) {
		return nil
	}
	// For correlations C and a small ε, ε(C + εI)⁻¹ projects onto the directions in which the likelihood is flat.
	const epsilon, least = 1e-7, 1e-3
	n := len(cov.features)
	correlations := mat.NewSymDense(n, nil)
	for a := range n {
		for b := range a {
			correlations.SetSym(a, b, cov.information.At(a, b)/math.Sqrt(cov.information.At(a, a)*cov.information.At(b, b)))
		}
		correlations.SetSym(a, a, 1+epsilon)
	}
	var inverse mat.SymDense
	if !invert(&inverse, correlations) {
		return nil
	}
	confounded := map[int]bool{}
	for a, place := range cov.features {
		for b, named := range cov.features {
			if ofPlace(place) && !ofPlace(named) && epsilon*math.Abs(inverse.At(a, b)) > least {
				confounded[place] = true
			}
		}
	}
	return confounded
}

// hypotheses lists what is worth testing. Where each option has one of several features, no weight of theirs
// can be established, but the differences can: those are tested in their place.
func (cov *covariance) hypotheses() (hypotheses []hypothesis) {
	features := cov.sample.Story.Features
	tested := slices.DeleteFunc(slices.Clone(cov.features), func(feature int) bool { return cov.precision[feature] > weakPrior })
	paired := map[int]bool{}
	for a, i := range tested {
		for _, j := range tested[:a] {
			alone := min(cov.variance(hypothesis{i, nothing}), cov.variance(hypothesis{j, nothing}))
			if family(features[i].Name) == family(features[j].Name) && cov.variance(hypothesis{j, i}) < alone/5 {
				hypotheses, paired[i], paired[j] = append(hypotheses, hypothesis{j, i}), true, true
			}
		}
	}
	for _, i := range tested {
		if !paired[i] || !cov.restsOnPrior(i) {
			hypotheses = append(hypotheses, hypothesis{i, nothing})
		}
	}
	return hypotheses
}

// restsOnPrior reports whether nearly all of a weight's variance is the prior's, so that more traces would not narrow it.
func (cov *covariance) restsOnPrior(feature int) bool {
	a, ofPrior := cov.column[feature], 0.0
	for b, other := range cov.features {
		ofPrior += cov.precision[other] * cov.inverse.At(a, b) * cov.inverse.At(a, b)
	}
	return ofPrior > 0.8*cov.inverse.At(a, a)
}

// family is what the features that can be set against each other share, such as "tag".
func family(feature string) string { return feature[:strings.Index(feature, ":")+1] }
