package bandit

import (
	"cmp"
	"maps"
	"math"
	"slices"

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
func (m *Model) Qualities(catalog *Catalog) []Quality {
	m = m.orEmpty()
	segments := slices.Sorted(maps.Keys(m.segments))
	shared := make([]traitProfile, len(catalog.traits))
	for i, trait := range catalog.traits {
		shared[i] = m.profile(segments, trait.feature)
	}
	base := m.profile(segments, all)

	qualities := make([]Quality, catalog.Len())
	for position := range qualities {
		whole := m.profile(segments, catalog.ids[position])
		for _, i := range catalog.shares[position] {
			whole.add(shared[i])
		}
		q := Quality{Quest: catalog.quests[position].ID, Suits: m.suits(segments, whole.bySegment)}
		_, q.Known = m.weights[keyOf(all, catalog.ids[position])]
		whole.add(base)
		q.Accept = whole.chance(accept)
		if m.endings > 0 {
			q.Finish = new(whole.chance(finish))
		}
		qualities[position] = q
	}
	return qualities
}

// LogOdds returns, for each of the catalog's Quests, the log-odds that a middling player
// with this context accepts it, and that they then finish it.
func (m *Model) LogOdds(catalog *Catalog, context person.Context) (ofAccept, ofFinish []float64) {
	var a appraisal
	a.reset(catalog, study(m.orEmpty(), nil, nil, nil), audienceFeatures(audiencesOf("", context)), nil)
	defer a.release()
	for position := range catalog.Len() {
		e := a.quest(position)
		ofAccept, ofFinish = append(ofAccept, e.mean[accept]), append(ofFinish, e.mean[finish])
	}
	return ofAccept, ofFinish
}

// traitProfile is a trait's part in the log-odds over the whole population. Its own is the variance between players.
type traitProfile struct {
	estimate
	// bySegment is how far each segment departs from the rest of its field, on the stage accept.
	bySegment []normal
}

func (m *Model) profile(segments []feature, trait feature) traitProfile {
	p := traitProfile{estimate{own: m.playerSpread(trait)}, make([]normal, len(segments))}
	for s, w := range m.weight(all, trait) {
		p.mean[s], p.shared[s] = w.mean, w.variance
	}
	// The segments of one group are next to each other.
	for first, last := 0, 0; first < len(segments); first = last {
		var mean, square [stages]float64
		for ; last < len(segments) && segments[last].group() == segments[first].group(); last++ {
			w, share := m.weight(segments[last], trait), m.segments[segments[last]].boards/max(m.boards, 1)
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

func (p *traitProfile) add(other traitProfile) {
	p.estimate.add(&other.estimate)
	for i, n := range other.bySegment {
		p.bySegment[i].mean += n.mean
		p.bySegment[i].variance += n.variance
	}
}

func (p *traitProfile) chance(s stage) Chance {
	at := func(z float64) float64 { return normal{p.mean[s] + z*math.Sqrt(p.shared[s]), p.own[s]}.chance() }
	return Chance{Mean: at(0), Low: at(-z95), High: at(z95)}
}

func (m *Model) suits(segments []feature, effects []normal) []Suit {
	suits := []Suit{}
	for i, effect := range effects {
		if effect.mean > max(leastSuitEffect, leastSuitZ*math.Sqrt(effect.variance)) {
			s := m.segments[segments[i]]
			suits = append(suits, Suit{s.field, s.value, math.Exp(effect.mean)})
		}
	}
	slices.SortStableFunc(suits, func(a, b Suit) int { return cmp.Compare(b.Odds, a.Odds) })
	return suits[:min(len(suits), maxSuits)]
}
