package bandit

import "math"

// stage is one of the two chances that the model gives a quest. Their product is what adaptive aims at.
type stage int

const (
	accept stage = iota
	finish       // given that it was accepted, and has ended
	stages
)

// normal is a belief about one number.
type normal struct{ mean, variance float64 }

// weight is what a pair of features adds to the log-odds of each stage.
type weight [stages]normal

func (w *weight) add(other weight) {
	for s := range w {
		w[s].mean += other[s].mean
		w[s].variance += other[s].variance
	}
}

// evidence is a Gaussian likelihood in the form that adds up: 1/variance, and mean/variance.
type evidence struct{ precision, shift float64 }

func (e *evidence) add(other evidence) {
	e.precision += other.precision
	e.shift += other.shift
}

// given returns the belief that n becomes on e.
func (n normal) given(e evidence) normal {
	variance := n.variance / (1 + n.variance*e.precision)
	return normal{n.mean + variance*(e.shift-e.precision*n.mean), variance}
}

func logistic(x float64) float64 { return 1 / (1 + math.Exp(-min(max(x, -20), 20))) }

// flatten is the factor by which doubt about log-odds draws their chance towards a half:
// E[logistic(x)] ≈ logistic(mean / sqrt(1 + π·variance/8)), by the probit approximation.
func (n normal) flatten() float64 { return 1 / math.Sqrt(1+math.Pi/8*n.variance) }

func (n normal) chance() float64 { return logistic(n.mean * n.flatten()) }

// surprise returns the slope and the negated curvature, in the mean, of the log of the chance that the
// log-odds n gave to what happened. To match moments, a term of variance v in them moves by v·slope,
// and its variance falls by v²·curvature.
func (n normal) surprise(happened bool) (slope, curvature float64) {
	k := n.flatten()
	p := logistic(k * n.mean)
	slope = -k * p
	if happened {
		slope += k
	}
	return slope, k * k * p * (1 - p)
}

// sign is something about an offer that is not a trait of its quest. Each has one weight, on the stage accept.
type sign int

const (
	signGoal    sign = iota // it pays an item that the request named as a goal
	signSated               // from 0 to 1: the player has lately taken quests of its type
	signRefused             // it was on one of the player's last boards, and not kept
	signTaken               // the player has taken it before
	signHolding             // from 0 to 1: the player holds other quests from the board
	signs
)

func (s sign) feature() feature { return feature(kindSetting)<<45 | feature(s) }

// drift is the setting for the share of a player's taste that is drawn afresh with each board.
const drift = feature(kindSetting)<<45 | 100

// The bounds that are put on learned settings.
const (
	leastSpread = 0.002
	mostSpread  = 6
	mostDrift   = 0.3
)

// settingPrior is what is believed of a setting before any data.
func settingPrior(setting feature) weight {
	switch setting {
	case signGoal.feature():
		return weight{{1.5, 0.25}, {}}
	case drift:
		return weight{{0.02, 0.02 * 0.02}, {}}
	}
	return weight{{0, 0.25}, {}}
}

// basePrior is what is believed of the overall rates: a quarter accepted, and four in five finished.
var basePrior = weight{{-1.1, 1}, {1.5, 2}}

// firstSpread is the variance of a group's weights until the population says otherwise.
func firstSpread(audience, trait featureKind) float64 {
	switch {
	case audience == kindPlayer && trait == kindType:
		return 0.6
	case audience == kindPlayer && trait == kindAll:
		return 0.3
	case audience == kindPlayer:
		return 0.15
	case audience == kindAll && trait == kindQuest:
		return 0.3
	case audience == kindAll:
		return 0.1
	case trait == kindQuest:
		return 0.005
	}
	return 0.04
}
