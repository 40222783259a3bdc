package model

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/questlog/questlog/bandit/catalog"
	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// Quality is what the population's model holds about one quest.
type Quality struct {
	Quest quest.ID `json:"quest"`
	// Known is false if no board with it has been learned from. The rest then follows from its type, tags and rewards.
	Known bool `json:"known"`
	// Accept is the chance that a player drawn at random accepts it. Unlike its rate in the log, this does not depend on who was shown it.
	Accept Chance `json:"accept"`
	// Finish is the chance that they then finish it. It is nil if the game reports no endings.
	Finish *Chance `json:"finish"`
	// Suits lists the segments with which it clearly does better than other quests do, the largest effect first.
	Suits []Suit `json:"suits"`
}

// Chance is a probability with its 95% interval.
type Chance struct {
	Mean float64 `json:"mean"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// Suit is a segment that a quest suits: the players with one Value, or a band of them, in a Field of their context.
type Suit struct {
	Field string `json:"field"`
	Value string `json:"value"`
	// Odds is the factor by which the odds of an accept are higher there.
	Odds float64 `json:"odds"`
}

// What a Suit must have to be listed.
const (
	leastSuitEffect = 0.2 // in log-odds
	leastSuitZ      = 3   // standard deviations, since many segments are tried
	maxSuits        = 3
)

// Qualities returns what is known of each of the catalog's Quests.
func (m *Model) Qualities(quests *catalog.Catalog) []Quality {
	m = m.orEmpty()
	layout, segments := quests.Layout(), slices.Sorted(maps.Keys(m.segments))
	shared := make([]attributeProfile, len(layout.Attributes))
	for i, attribute := range layout.Attributes {
		shared[i] = m.profile(segments, attribute.Feature)
	}
	base := m.profile(segments, all)

	qualities := make([]Quality, quests.Len())
	for position, id := range layout.IDs {
		// What the quest's own weight has learned is in its record, so only the prior for it counts here.
		whole := m.profile(segments, id)
		for s, prior := range m.prior(all, id) {
			whole.mean[s], whole.shared[s] = 0, prior.variance
		}
		for _, i := range layout.Shared[position] {
			whole.add(shared[i])
		}
		counted, known := m.records[id]
		q := Quality{Quest: quests.At(position).ID, Known: known, Suits: m.suits(segments, whole.bySegment)}
		whole.add(base)
		q.Accept = counted[accept].chance(whole.overPlayers(accept))
		if m.endings > 0 {
			q.Finish = new(counted[finish].chance(whole.overPlayers(finish)))
		}
		qualities[position] = q
	}
	return qualities
}

// LogOdds returns, for each of the catalog's Quests, the log-odds that a middling player
// with this context accepts it, and that they then finish it.
func (m *Model) LogOdds(quests *catalog.Catalog, context person.Context) (ofAccept, ofFinish []float64) {
	var a Appraisal
	a.reset(quests, study(m.orEmpty(), nil, nil, nil), feature.AppendAudiences(nil, "", context), nil)
	defer a.Release()
	for position := range quests.Len() {
		e := a.quest(position)
		ofAccept, ofFinish = append(ofAccept, e.mean[accept]), append(ofFinish, e.mean[finish])
	}
	return ofAccept, ofFinish
}

// attributeProfile is an attribute's part in the log-odds over the whole population. Its own is the variance between players.
type attributeProfile struct {
	estimate
	// bySegment is how far each segment departs from the rest of its field, on the stage accept.
	bySegment []normal
}

func (m *Model) profile(segments []feature.Feature, attribute feature.Feature) attributeProfile {
	p := attributeProfile{estimate{own: m.playerSpread(attribute)}, make([]normal, len(segments))}
	for s, w := range m.weight(all, attribute) {
		p.mean[s], p.shared[s] = w.mean, w.variance
	}
	// The segments of one group are next to each other.
	for first, last := 0, 0; first < len(segments); first = last {
		var mean, square [stages]float64
		for ; last < len(segments) && segments[last].Group() == segments[first].Group(); last++ {
			w, share := m.weight(segments[last], attribute), m.segments[segments[last]].boards/max(m.boards, 1)
			p.bySegment[last] = w[accept]
			for s := range stages {
				mean[s] += share * w[s].mean
				square[s] += share * w[s].mean * w[s].mean
				p.shared[s] += share * share * w[s].variance
			}
		}
		for s := range stages {
			p.mean[s] += mean[s]
			p.own[s] += max(square[s]-mean[s]*mean[s], 0)
		}
		for i := first; i < last; i++ {
			p.bySegment[i].mean -= mean[accept]
		}
	}
	return p
}

func (p *attributeProfile) add(other attributeProfile) {
	p.estimate.add(&other.estimate)
	for i, n := range other.bySegment {
		p.bySegment[i].mean += n.mean
		p.bySegment[i].variance += n.variance
	}
}

// overPlayers returns the belief about the log-odds of the chance with a player drawn at random.
func (p *attributeProfile) overPlayers(s stage) normal {
	k := normal{variance: p.own[s]}.flatten()
	return normal{k * p.mean[s], k * k * p.shared[s]}
}

func (m *Model) suits(segments []feature.Feature, effects []normal) []Suit {
	suits := []Suit{}
	for i, effect := range effects {
		if s := m.segments[segments[i]]; s.Field != "" && effect.mean > max(leastSuitEffect, leastSuitZ*math.Sqrt(effect.variance)) {
			suits = append(suits, Suit{s.Field, s.Value, math.Exp(effect.mean)})
		}
	}
	slices.SortStableFunc(suits, func(a, b Suit) int { return cmp.Compare(b.Odds, a.Odds) })
	return suits[:min(len(suits), maxSuits)]
}
