// Package model learns the chance that a player accepts a quest, and then finishes it.
//
// Each chance is a logistic model, with a Gaussian weight for each pair of an audience and an attribute, and one for each
// attribute that is the player's own. A [Census] learns from players' events, and the [Tally] of each census merges into a [Model].
package model

import (
	"maps"
	"sync/atomic"

	"github.com/questlog/questlog/bandit/feature"
)

// Model is what is known of the population: how each attribute of a quest moves the log-odds that it is
// accepted, and then finished, for everyone and for each segment, and how far players differ.
//
// Any number of goroutines may read one. A nil Model knows nothing.
type Model struct {
	weights map[cellKey]weight
	// spreads has the variance of the weights in each pair of groups, for each stage.
	spreads   map[groupPair][stages]float64
	segments  map[feature.Feature]segment
	sightings map[feature.Feature]int
	// records has what came of each quest's showings, and inContext what segments add to each attribute, over the population.
	records   map[feature.Feature]record
	inContext map[feature.Feature]weight
	// byPosition keeps the weights of one catalog's quests. A census empties it as it changes the model.
	byPosition *atomic.Pointer[questWeights]

	boards, offers, endings float64
	// parts is how many tallies it was merged from.
	parts int
}

type groupPair struct{ audience, attribute feature.Group }

var emptyModel = New()

func (m *Model) orEmpty() *Model {
	if m == nil {
		return emptyModel
	}
	return m
}

// New merges tallies, each of different players. A nil one is empty.
func New(tallies ...*Tally) *Model {
	m := &Model{segments: map[feature.Feature]segment{}, sightings: map[feature.Feature]int{}, parts: max(len(tallies), 1)}
	m.records, m.byPosition = map[feature.Feature]record{}, new(atomic.Pointer[questWeights])
	most := 0
	for _, t := range tallies {
		if t != nil {
			most = max(most, len(t.cells))
		}
	}
	cells, places := make([]cell, 0, most), make(map[cellKey]int, most)
	for _, t := range tallies {
		if t == nil {
			continue
		}
		m.boards, m.offers, m.endings = m.boards+t.boards, m.offers+t.offers, m.endings+t.endings
		for _, c := range t.cells {
			key := keyOf(c.audience, c.attribute)
			if i, ok := places[key]; ok {
				cells[i].evidence[accept].add(c.evidence[accept])
				cells[i].evidence[finish].add(c.evidence[finish])
			} else {
				places[key], cells = len(cells), append(cells, c)
			}
		}
		for f, s := range t.segments {
			if s.boards += m.segments[f].boards; s.Field == "" {
				s.Label = m.segments[f].Label
			}
			m.segments[f] = s
		}
		for f, n := range t.sightings {
			m.sightings[f] += n
		}
		for f, r := range t.records {
			m.records[f] = m.records[f].plus(r)
		}
	}
	m.spreads, m.weights = fitSpreads(cells), make(map[cellKey]weight, len(cells))
	for _, c := range cells {
		prior := m.prior(c.audience, c.attribute)
		m.weights[keyOf(c.audience, c.attribute)] = weight{prior[accept].given(c.evidence[accept]), prior[finish].given(c.evidence[finish])}
	}
	m.inContext = m.averageSegments(cells)
	return m
}

// Boards returns how many the model rests on, each counted by its weight.
func (m *Model) Boards() float64 { return m.orEmpty().boards }

// averageSegments returns, for each attribute, the mean and the variance over the population of what its segments add.
func (m *Model) averageSegments(cells []cell) map[feature.Feature]weight {
	averages, fieldMeans := map[feature.Feature]weight{}, map[cellKey][stages]float64{}
	for _, c := range cells {
		if c.audience.Kind() != feature.KindContext {
			continue
		}
		share, field := m.segments[c.audience].boards/max(m.boards, 1), keyOf(spreadOf(c.audience), c.attribute)
		average, fieldMean := averages[c.attribute], fieldMeans[field]
		for s, w := range m.weights[keyOf(c.audience, c.attribute)] {
			before := fieldMean[s]
			fieldMean[s] += share * w.mean
			average[s].mean += share * w.mean
			average[s].variance += share*w.mean*w.mean - fieldMean[s]*fieldMean[s] + before*before
		}
		averages[c.attribute], fieldMeans[field] = average, fieldMean
	}
	return averages
}

func (m *Model) clone() *Model {
	c := *m
	c.weights, c.segments, c.sightings = maps.Clone(m.weights), maps.Clone(m.segments), maps.Clone(m.sightings)
	c.records, c.byPosition = maps.Clone(m.records), new(atomic.Pointer[questWeights])
	return &c
}

// leastQuestSpread leaves room for one quest to stand out in a game whose others are all alike.
const leastQuestSpread = 0.03

// fitSpreads finds the variance of each group's weights that makes the evidence likeliest, by MacKay's
// fixed point: Σ mean² over the number of weights that the data determine. The first guess counts as one weight.
// A tag or a context field that tells nothing so gets weights of nearly 0.
func fitSpreads(cells []cell) map[groupPair][stages]float64 {
	const rounds = 12
	groups := map[groupPair][]*cell{}
	for i := range cells {
		if c := &cells[i]; hasSpread(c.audience, c.attribute) {
			pair := groupPair{c.audience.Group(), c.attribute.Group()}
			groups[pair] = append(groups[pair], c)
		}
	}
	spreads := make(map[groupPair][stages]float64, len(groups))
	for pair, members := range groups {
		first := firstSpread(pair.audience.Kind(), pair.attribute.Kind())
		spread := [stages]float64{first, first}
		for s := range stages {
			for range rounds {
				squares, determined := first, 1.0
				for _, c := range members {
					w := normal{0, spread[s]}.given(c.evidence[s])
					squares += w.mean * w.mean
					determined += 1 - w.variance/spread[s]
				}
				spread[s] = min(squares/determined, mostSpread)
			}
			if pair.audience.Kind() == feature.KindAll && pair.attribute.Kind() == feature.KindQuest {
				spread[s] = max(spread[s], leastQuestSpread)
			}
		}
		spreads[pair] = spread
	}
	return spreads
}

// hasSpread tells the weights that come in groups from those with a prior of their own.
func hasSpread(audience, attribute feature.Feature) bool {
	return audience != eachPlayer && attribute.Kind() != feature.KindSetting && (audience != all || attribute != all)
}

// prior is what is believed of a weight with no evidence on it.
func (m *Model) prior(audience, attribute feature.Feature) weight {
	switch {
	case hasSpread(audience, attribute):
		spread, ok := m.spreads[groupPair{audience.Group(), attribute.Group()}]
		if !ok {
			first := firstSpread(audience.Kind(), attribute.Kind())
			spread = [stages]float64{first, first}
		}
		return weight{{0, spread[accept]}, {0, spread[finish]}}
	case audience == eachPlayer:
		first := firstSpread(feature.KindPlayer, attribute.Kind())
		return weight{{first, first * first}, {first, first * first}}
	case attribute == all:
		return basePrior
	}
	return settingPrior(attribute)
}

func (m *Model) weight(audience, attribute feature.Feature) weight {
	if w, ok := m.weights[keyOf(audience, attribute)]; ok {
		return w
	}
	return m.prior(audience, attribute)
}

// sum returns an attribute's weight for everyone plus its weights for each of audiences.
func (m *Model) sum(audiences []feature.Feature, attribute feature.Feature) weight {
	total := m.weight(all, attribute)
	for _, a := range audiences {
		total.add(m.weight(a, attribute))
	}
	return total
}

// means is sum without the variances, and quicker.
func (m *Model) means(audiences []feature.Feature, attribute feature.Feature) [stages]float64 {
	w := m.weights[keyOf(all, attribute)]
	if attribute == all {
		w = m.weight(all, all)
	}
	total := [stages]float64{w[accept].mean, w[finish].mean}
	for _, a := range audiences {
		w = m.weights[keyOf(a, attribute)]
		total[accept] += w[accept].mean
		total[finish] += w[finish].mean
	}
	return total
}

// known appends to list those of audiences that are segments.
func (m *Model) known(list, audiences []feature.Feature) []feature.Feature {
	for _, a := range audiences {
		if _, ok := m.segments[a]; ok {
			list = append(list, a)
		}
	}
	return list
}

// spreadOf is the setting that says how far players differ on the attributes of attribute's group.
func spreadOf(attribute feature.Feature) feature.Feature {
	return feature.Feature(attribute.Group()) << 32
}

// playerSpread returns the variance of players' own weights for an attribute.
func (m *Model) playerSpread(attribute feature.Feature) [stages]float64 {
	w := m.weight(eachPlayer, spreadOf(attribute))
	return [stages]float64{bounded(eachPlayer, attribute, w[accept].mean), bounded(eachPlayer, attribute, w[finish].mean)}
}

func (m *Model) setting(f feature.Feature) float64 {
	return bounded(all, f, m.weight(all, f)[accept].mean)
}

// bounded returns the value that is used for a weight whose mean may have strayed out of its range.
func bounded(audience, attribute feature.Feature, mean float64) float64 {
	switch {
	case audience == eachPlayer:
		return min(max(mean, leastSpread), mostSpread)
	case attribute == drift:
		return min(max(mean, 0), mostDrift)
	}
	return mean
}
