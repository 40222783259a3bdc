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
func (sp *spread) priorOfPlaces() []float64 {
	features, precision := sp.sample.Story.Features, slices.Clone(sp.precision)
	shadows := sp.shadows()
	if len(shadows) == 0 {
		return precision
	}
	// Near its peak the likelihood is Gaussian, so the places can be integrated out. The other weights get a flat prior.
	const flat = 1e-4
	n := len(sp.features)
	x, pull := mat.NewVecDense(n, nil), mat.NewVecDense(n, nil)
	for a, feature := range sp.features {
		x.SetVec(a, sp.w[feature]*sp.unit[feature])
	}
	pull.MulVec(sp.information, x)
	pull.AddScaledVec(pull, weakPrior, x)
	chosen, best := weakPrior, math.Inf(-1)
	for _, prior := range placePriors {
		sharpness := mat.NewSymDense(n, nil)
		sharpness.CopySym(sp.information)
		for a, feature := range sp.features {
			if shadows[feature] {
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
		if evidence := (mat.Dot(x, pull) + float64(len(shadows))*math.Log(prior) - factors.LogDet()) / 2; evidence > best+0.05 {
			chosen, best = prior, evidence
		}
	}
	for i, f := range features {
		if _, informed := sp.column[i]; shadows[i] || f.OfPlace && !informed {
			precision[i] = chosen
		}
	}
	return precision
}

// shadows returns the features of places whose weights can be traded for a named feature's, with no change in any choice.
func (sp *spread) shadows() map[int]bool {
	features := sp.sample.Story.Features
	ofPlace := func(feature int) bool { return features[feature].OfPlace }
	if !slices.ContainsFunc(sp.features, ofPlace) {
		return nil
	}
	// For correlations C and a small ε, ε(C + εI)⁻¹ projects onto the directions in which the likelihood is flat.
	const epsilon, least = 1e-7, 1e-3
	n := len(sp.features)
	correlations := mat.NewSymDense(n, nil)
	for a := range n {
		for b := range a {
			correlations.SetSym(a, b, sp.information.At(a, b)/math.Sqrt(sp.information.At(a, a)*sp.information.At(b, b)))
		}
		correlations.SetSym(a, a, 1+epsilon)
	}
	var inverse mat.SymDense
	if !invert(&inverse, correlations) {
		return nil
	}
	shadows := map[int]bool{}
	for a, place := range sp.features {
		for b, named := range sp.features {
			if ofPlace(place) && !ofPlace(named) && epsilon*math.Abs(inverse.At(a, b)) > least {
				shadows[place] = true
			}
		}
	}
	return shadows
}

// claims lists what is worth testing. Where each option has one of several features, no weight of theirs
// can be established, but the differences can: those are tested in their place.
func (sp *spread) claims() (claims []claim) {
	features := sp.sample.Story.Features
	tested := slices.DeleteFunc(slices.Clone(sp.features), func(feature int) bool { return sp.precision[feature] > weakPrior })
	paired := map[int]bool{}
	for a, i := range tested {
		for _, j := range tested[:a] {
			alone := min(sp.variance(claim{i, nothing}), sp.variance(claim{j, nothing}))
			if family(features[i].Name) == family(features[j].Name) && sp.variance(claim{j, i}) < alone/5 {
				claims, paired[i], paired[j] = append(claims, claim{j, i}), true, true
			}
		}
	}
	for _, i := range tested {
		if !paired[i] || !sp.restsOnPrior(i) {
			claims = append(claims, claim{i, nothing})
		}
	}
	return claims
}

// restsOnPrior reports whether nearly all of a weight's variance is the prior's, so that more traces would not narrow it.
func (sp *spread) restsOnPrior(feature int) bool {
	a, ofPrior := sp.column[feature], 0.0
	for b, other := range sp.features {
		ofPrior += sp.precision[other] * sp.inverse.At(a, b) * sp.inverse.At(a, b)
	}
	return ofPrior > 0.8*sp.inverse.At(a, a)
}

// family is what the features that can be set against each other share, such as "tag".
func family(feature string) string { return feature[:strings.Index(feature, ":")+1] }
