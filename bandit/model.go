package bandit

import "maps"

// Model is what is known of the population: how each trait of a quest moves the log-odds that it is
// accepted, and then finished, for everyone and for each segment, and how far players differ.
//
// Any number of goroutines may read one. A nil Model knows nothing.
type Model struct {
	weights map[cellKey]weight
	// spreads has the variance of the weights in each pair of groups, for each stage.
	spreads   map[groupPair][stages]float64
	segments  map[feature]segment
	sightings map[feature]int

	boards, offers, endings float64
	// parts is how many tallies it was merged from.
	parts int
}

type groupPair struct{ audience, trait group }

var emptyModel = NewModel()

func (m *Model) orEmpty() *Model {
	if m == nil {
		return emptyModel
	}
	return m
}

// NewModel merges tallies, each of different players. A nil one is empty.
func NewModel(tallies ...*Tally) *Model {
	m := &Model{segments: map[feature]segment{}, sightings: map[feature]int{}, parts: max(len(tallies), 1)}
	var cells []cell
	places := map[cellKey]int{}
	for _, t := range tallies {
		if t == nil {
			continue
		}
		m.boards, m.offers, m.endings = m.boards+t.boards, m.offers+t.offers, m.endings+t.endings
		for _, c := range t.cells {
			key := keyOf(c.audience, c.trait)
			if i, ok := places[key]; ok {
				cells[i].evidence[accept].add(c.evidence[accept])
				cells[i].evidence[finish].add(c.evidence[finish])
			} else {
				places[key], cells = len(cells), append(cells, c)
			}
		}
		for f, s := range t.segments {
			s.boards += m.segments[f].boards
			m.segments[f] = s
		}
		for f, n := range t.sightings {
			m.sightings[f] += n
		}
	}
	m.spreads, m.weights = fitSpreads(cells), make(map[cellKey]weight, len(cells))
	for _, c := range cells {
		prior := m.prior(c.audience, c.trait)
		m.weights[keyOf(c.audience, c.trait)] = weight{prior[accept].given(c.evidence[accept]), prior[finish].given(c.evidence[finish])}
	}
	return m
}

func (m *Model) clone() *Model {
	c := *m
	c.weights, c.segments, c.sightings = maps.Clone(m.weights), maps.Clone(m.segments), maps.Clone(m.sightings)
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
		if c := &cells[i]; hasSpread(c.audience, c.trait) {
			pair := groupPair{c.audience.group(), c.trait.group()}
			groups[pair] = append(groups[pair], c)
		}
	}
	spreads := make(map[groupPair][stages]float64, len(groups))
	for pair, members := range groups {
		first := firstSpread(pair.audience.kind(), pair.trait.kind())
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
			if pair.audience.kind() == kindAll && pair.trait.kind() == kindQuest {
				spread[s] = max(spread[s], leastQuestSpread)
			}
		}
		spreads[pair] = spread
	}
	return spreads
}

// hasSpread tells the weights that come in groups from those with a prior of their own.
func hasSpread(audience, trait feature) bool {
	return audience != eachPlayer && trait.kind() != kindSetting && (audience != all || trait != all)
}

// prior is what is believed of a weight with no evidence on it.
func (m *Model) prior(audience, trait feature) weight {
	switch {
	case hasSpread(audience, trait):
		spread, ok := m.spreads[groupPair{audience.group(), trait.group()}]
		if !ok {
			first := firstSpread(audience.kind(), trait.kind())
			spread = [stages]float64{first, first}
		}
		return weight{{0, spread[accept]}, {0, spread[finish]}}
	case audience == eachPlayer:
		first := firstSpread(kindPlayer, trait.kind())
		return weight{{first, first * first}, {first, first * first}}
	case trait == all:
		return basePrior
	}
	return settingPrior(trait)
}

func (m *Model) weight(audience, trait feature) weight {
	if w, ok := m.weights[keyOf(audience, trait)]; ok {
		return w
	}
	return m.prior(audience, trait)
}

// sum returns a trait's weight for everyone plus its weights for each of audiences.
func (m *Model) sum(audiences []feature, trait feature) weight {
	total := m.weight(all, trait)
	for _, a := range audiences {
		total.add(m.weight(a, trait))
	}
	return total
}

// means is sum without the variances, and quicker.
func (m *Model) means(audiences []feature, trait feature) [stages]float64 {
	w := m.weights[keyOf(all, trait)]
	if trait == all {
		w = m.weight(all, all)
	}
	total := [stages]float64{w[accept].mean, w[finish].mean}
	for _, a := range audiences {
		w = m.weights[keyOf(a, trait)]
		total[accept] += w[accept].mean
		total[finish] += w[finish].mean
	}
	return total
}

// known appends to list those of audiences that are segments.
func (m *Model) known(list, audiences []feature) []feature {
	for _, a := range audiences {
		if _, ok := m.segments[a]; ok {
			list = append(list, a)
		}
	}
	return list
}

// spreadOf is the setting that says how far players differ on the traits of trait's group.
func spreadOf(trait feature) feature { return feature(trait.group()) << 32 }

// playerSpread returns the variance of players' own weights for a trait.
func (m *Model) playerSpread(trait feature) [stages]float64 {
	w := m.weight(eachPlayer, spreadOf(trait))
	return [stages]float64{bounded(eachPlayer, trait, w[accept].mean), bounded(eachPlayer, trait, w[finish].mean)}
}

func (m *Model) setting(f feature) float64 { return bounded(all, f, m.weight(all, f)[accept].mean) }

// bounded returns the value that is used for a weight whose mean may have strayed out of its range.
func bounded(audience, trait feature, mean float64) float64 {
	switch {
	case audience == eachPlayer:
		return min(max(mean, leastSpread), mostSpread)
	case trait == drift:
		return min(max(mean, 0), mostDrift)
	}
	return mean
}
