package model

import (
	"math"

	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/bandit/player"
)

// record is what came of one quest's showings, at each stage. Weights are drawn towards each other, which is right
// for choosing, and would misreport the one quest that is unlike the rest. So reports rest on these counts.
type record [stages]outcomes

// outcomes counts hits among tries. predicted is how many the model expected of the very players who were shown the
// quest, and typical how many of players drawn at random: the gap between them is how much the director's choice flattered it.
type outcomes struct{ tries, hits, predicted, typical float64 }

// recordedTries is how many a record keeps. Older ones give way.
const recordedTries = 2500

func (o outcomes) plus(other outcomes, times float64) outcomes {
	return outcomes{o.tries + times*other.tries, o.hits + times*other.hits, o.predicted + times*other.predicted, o.typical + times*other.typical}
}

func (r record) plus(other record) record {
	return record{r[accept].plus(other[accept], 1), r[finish].plus(other[finish], 1)}
}

func (c *Census) record(o *exampleOffer, s stage, seen outcomes, weight float64) {
	id, weight := o.attributes[player.AtQuest], weight*questEvidenceShare(o.repeats)
	own, merged := c.tally.records[id], c.model.records[id]
	own[s], merged[s] = own[s].plus(seen, weight), merged[s].plus(seen, weight)
	if most := recordedTries / float64(c.model.parts); own[s].tries > most {
		own[s] = outcomes{}.plus(own[s], most/own[s].tries)
	}
	c.tally.records[id], c.model.records[id] = own, merged
}

// typical returns an offer's log-odds over players drawn at random, from the terms of its own.
func (m *Model) typical(o *exampleOffer, s stage, terms []term) normal {
	logOdds := normal{variance: o.spread[s]}
	for i := range terms {
		if t := &terms[i]; t.audience == all && t.attribute.Kind() != feature.KindSetting {
			segments := m.inContext[t.attribute][s]
			logOdds.mean += t.weight[s].mean + segments.mean
			logOdds.variance += t.weight[s].variance + max(segments.variance, 0)
		}
	}
	return logOdds
}

func logit(p float64) float64 {
	p = min(max(p, 1e-9), 1-1e-9)
	return math.Log(p / (1 - p))
}

// A share of quests are outliers, whose log-odds have this much more variance.
const (
	outlierShare  = 0.1
	outlierSpread = 4
)

// chance returns the posterior of a quest's chance with a player drawn at random, given a prior on its log-odds.
func (o outcomes) chance(prior normal) Chance {
	hits, tries, bias := min(o.hits, o.tries), o.tries, 0.0
	if tries > 0 {
		bias = logit(o.predicted/tries) - logit(o.typical/tries)
	}
	// The bias is itself an estimate, so no number of showings is worth more than it is.
	rate := (hits + 0.5) / (tries + 1)
	worth := 1 / (1 + tries*rate*(1-rate)*bias*bias/9)
	hits, tries = worth*hits, worth*tries

	const steps = 100
	seen, reach := logit(rate)-bias, 5/math.Sqrt((tries+1)*rate*(1-rate))
	from, to := max(seen-reach, -12), min(seen+reach, 12)
	if tries*rate*(1-rate) < 25 { // the prior has a say
		from, to = min(from, prior.mean-1), max(to, prior.mean+1)
	}
	at := func(i float64) float64 { return from + (to-from)*i/steps }
	logLikelihood := func(x float64) float64 { return hits*(x+bias) - tries*math.Log1p(math.Exp(x+bias)) }
	top, wide := logLikelihood(seen), normal{prior.mean, prior.variance + outlierSpread}
	prior.variance = max(prior.variance, (to-from)*(to-from)/steps/steps)
	var below [steps + 1]float64
	for i := range steps {
		x := at(float64(i) + 0.5)
		below[i+1] = below[i] + ((1-outlierShare)*prior.density(x)+outlierShare*wide.density(x))*math.Exp(logLikelihood(x)-top)
	}
	quantile := func(share float64) float64 {
		i := 0
		for i < steps-1 && below[i+1] < share*below[steps] {
			i++
		}
		return logistic(at(float64(i) + (share*below[steps]-below[i])/max(below[i+1]-below[i], math.SmallestNonzeroFloat64)))
	}
	return Chance{Mean: quantile(0.5), Low: quantile(0.025), High: quantile(0.975)}
}

// density leaves out the constant factor.
func (n normal) density(x float64) float64 {
	return math.Exp(-(x-n.mean)*(x-n.mean)/2/n.variance) / math.Sqrt(n.variance)
}
