package goal

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// What a list of pursuits leaves out.
const (
	leastShare = 0.01
	mostPlaces = 3
)

// Pursuit is how players fare who are after one goal, as a model makes it out from their traces.
type Pursuit struct {
	Goal string `json:"goal"`
	// Share is that of the playthroughs that were after it at some time.
	Share float64 `json:"share"`
	// These add up to 1: the shares of their attempts that reached it, that turned to something else, and in which the player quit.
	Reached float64 `json:"reached"`
	GaveUp  float64 `json:"gave_up"`
	Quit    float64 `json:"quit"`
	// Places are where most attempts were given up or quit.
	Places []Setback `json:"places"`
}

// Setback is a place, and the share of the attempts at a goal that stopped there.
type Setback struct {
	Place string  `json:"place"`
	Share float64 `json:"share"`
}

// Pursuits sums up the goals of some traces, which count by their weights. The commonest comes first.
func (m *Mind) Pursuits(traces []ScoredReading, weights []float64) []Pursuit {
	goals := len(m.ways.Goals)
	pursuits, stops := make([]Pursuit, goals), make([]map[int32]float64, goals)
	for goal := range stops {
		stops[goal] = map[int32]float64{}
	}
	p, total := &passes{Mind: m}, 0.0
	for n, t := range traces {
		weight, attempts := weights[n], make([]float64, goals+1)
		var carried []float64 // by goal: the chance that it was had both for this action and for the next
		p.forward(t)
		p.backward(t, func(i int, h *hindsight) {
			aims, before := t.scenes[i].aims, make([]float64, goals+1)
			for k, a := range aims[:len(aims)-1] {
				// To drop a goal and adopt it again at once is to keep it.
				before[a.goal] = h.kept(k) + h.held[k]*(1-h.keep[k])*h.adopt[k]*h.onward[k]
				if i == len(t.logs) {
					continue
				}
				next, isLast, pursuit := &t.scenes[i+1], i+1 == len(t.logs), &pursuits[a.goal]
				attempts[a.goal] += h.had(k) - before[a.goal]
				switch stopped := weight * (h.had(k) - carried[a.goal]); {
				case next.reached.has(int(a.goal)):
					pursuit.Reached += stopped
				case isLast && t.quit:
					pursuit.Quit += weight * h.had(k)
					stops[a.goal][next.place] += weight * h.had(k)
				case len(next.options) == 0:
					// The player chose another ending, so they gave this goal up where they did that.
					pursuit.GaveUp += stopped
					stops[a.goal][t.scenes[i].place] += stopped
				default:
					pursuit.GaveUp += stopped
					stops[a.goal][next.place] += stopped
				}
			}
			carried = before
		})
		for goal := range pursuits {
			pursuits[goal].Share += weight * min(1, attempts[goal])
		}
		total += weight
	}
	for goal := range pursuits {
		pursuits[goal].Goal = m.ways.Goals[goal]
		pursuits[goal].finish(total, stops[goal], m.ways.places.List)
	}
	slices.SortStableFunc(pursuits, func(a, b Pursuit) int { return cmp.Compare(b.Share, a.Share) })
	return slices.DeleteFunc(pursuits, func(p Pursuit) bool { return !(p.Share >= leastShare && p.Reached >= 0) })
}

// finish turns counts into shares.
func (p *Pursuit) finish(traces float64, stops map[int32]float64, places []string) {
	attempts := p.Reached + p.GaveUp + p.Quit
	p.Share, p.Reached, p.GaveUp, p.Quit, p.Places = p.Share/traces, p.Reached/attempts, p.GaveUp/attempts, p.Quit/attempts, []Setback{}
	worst := slices.SortedFunc(maps.Keys(stops), func(a, b int32) int {
		return cmp.Or(cmp.Compare(stops[b], stops[a]), strings.Compare(places[a], places[b]))
	})
	for _, place := range worst[:min(len(worst), mostPlaces)] {
		if share := stops[place] / attempts; share >= leastShare {
			p.Places = append(p.Places, Setback{places[place], share})
		}
	}
}
