package model

import (
	"math"

	"github.com/questlog/questlog/bandit/feature"
)

const (
	// all is the audience of everyone, and the attribute that every quest has.
	all = feature.All
	// eachPlayer is the audience under which the model keeps how far players differ on a group of attributes.
	eachPlayer = feature.Feature(feature.KindPlayer) << 45
)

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

// logistic is never quite 0 or 1.
func logistic(x float64) float64 {
	if x > 20 {
		x = 20
	} else if x < -20 {
		x = -20
	}
	return 1 / (1 + math.Exp(-x))
}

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

// sign is something about an offer that is not an attribute of its quest. Each has one weight, on the stage accept.
type sign int

const (
	signGoal    sign = iota // it pays an item that the request named as a goal
	signSated               // from 0 to 1: the player has lately taken quests of its type
	signRefused             // it was on one of the player's last boards, and not kept
	signTaken               // the player has taken it before
	signHolding             // from 0 to 1: the player holds other quests from the board
	signs
)

func (s sign) feature() feature.Feature {
	return feature.Feature(feature.KindSetting)<<45 | feature.Feature(s)
}

// drift is the setting for the share of a player's taste that is drawn afresh with each board.
const drift = feature.Feature(feature.KindSetting)<<45 | 100

// The bounds that are put on learned settings.
const (
	leastSpread = 0.002
	mostSpread  = 6
	mostDrift   = 0.3
)

// settingPrior is what is believed of a setting before any data.
func settingPrior(setting feature.Feature) weight {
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
func firstSpread(audience, attribute feature.Kind) float64 {
	switch {
	case audience == feature.KindPlayer && attribute == feature.KindType:
		return 0.6
	case audience == feature.KindPlayer && attribute == feature.KindAll:
		return 0.3
	case audience == feature.KindPlayer:
		return 0.15
	case audience == feature.KindAll && attribute == feature.KindQuest:
		return 0.3
	case audience == feature.KindAll:
		return 0.1
	case attribute == feature.KindQuest:
		return 0.005
	}
	return 0.04
}
