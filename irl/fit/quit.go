package fit

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"

	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
)

// stopCount is how often players could have quit in a place, and did or went on.
type stopCount struct{ quit, wentOn float64 }

// Stops counts, by place, how often traces came there and how often they stopped.
type Stops map[string]stopCount

// CountStops counts each place's quits, and the visits that went on, scaled by atOneRate.
func CountStops(s *lookahead.Sample) Stops {
	byVisit, visits := map[string][]stopCount{}, map[string]int{}
	add := func(place string, quit, wentOn float64) {
		n := visits[place]
		if visits[place]++; n == len(byVisit[place]) {
			byVisit[place] = append(byVisit[place], stopCount{})
		}
		byVisit[place][n].quit += quit
		byVisit[place][n].wentOn += wentOn
	}
	for i, t := range s.Pick(s.Members) {
		if clear(visits); s.Weights[i] == 0 {
			continue
		}
		first := 1
		if t.Logged() {
			first = 0
		}
		for j := first; j < t.Counted(); j++ {
			add(s.Story.Place(t.States[j]), 0, s.Weights[i])
		}
		// At an ending or a dead end there is nothing else to do.
		if !t.Open && t.Ignored == 0 && len(t.Actions) >= first && len(s.Story.Actions(t.Last())) > 0 {
			add(s.Story.Place(t.Last()), s.Weights[i], 0)
		}
	}
	counts := Stops{}
	for place, visits := range byVisit {
		counts[place] = atOneRate(visits)
	}
	return counts
}

// atOneRate adds up the counts of players' first visits to a place, their second, and so on.
// Many who give up on a place do so at once while the rest keep coming back, and then quits over
// visits makes too many modelled players quit in the end. It gives the rate at which as many would
// as did, if they came back as often as those who went on.
func atOneRate(visits []stopCount) (sum stopCount) {
	for _, c := range visits {
		sum = stopCount{sum.quit + c.quit, sum.wentOn + c.wentOn}
	}
	if sum.quit == 0 || len(visits) == 1 {
		return sum
	}
	low, high := 0.0, 1.0
	for range 40 {
		rate, quit := (low+high)/2, 0.0
		comeBack := 1.0 // as a multiple of the players who were seen to
		for _, c := range visits {
			here := comeBack * (c.quit + c.wentOn)
			quit, comeBack = quit+here*rate, here*(1-rate)/c.wentOn
		}
		if quit > sum.quit {
			high = rate
		} else {
			low = rate
		}
	}
	return stopCount{sum.quit, sum.quit * (1 - high) / high}
}

func (st Stops) total() (sum stopCount) {
	for _, place := range slices.Sorted(maps.Keys(st)) {
		sum = stopCount{sum.quit + st[place].quit, sum.wentOn + st[place].wentOn}
	}
	return sum
}

// fit shrinks each place's rate by the Beta prior under which all the counts are likeliest.
func (st Stops) fit() *model.Quitting {
	q := &model.Quitting{Places: map[string]float64{}}
	total := st.total()
	if total.quit == 0 {
		return q
	}
	places := slices.Sorted(maps.Keys(st))
	var distinct []stopCount
	copies := map[stopCount]float64{}
	for _, place := range places {
		if copies[st[place]]++; copies[st[place]] == 1 {
			distinct = append(distinct, st[place])
		}
	}
	var prior stopCount
	best, odds := math.Inf(-1), total.quit/(total.wentOn+0.5)
	for strength := 0.25; strength < 1e5; strength *= 2 {
		for shift := -4.0; shift <= 4; shift++ {
			mean := 1 - 1/(1+odds*math.Exp2(shift/2))
			a, b := strength*mean, strength*(1-mean)
			log := -float64(len(places)) * mathext.Lbeta(a, b)
			for _, c := range distinct {
				log += copies[c] * mathext.Lbeta(a+c.quit, b+c.wentOn)
			}
			if log > best {
				best, prior = log, stopCount{a, b}
			}
		}
	}
	for place, c := range st {
		rate := (c.quit + prior.quit) / (c.quit + c.wentOn + prior.quit + prior.wentOn)
		q.Places[place] = math.Round(rate*1e6) / 1e6
	}
	q.Rate = slices.Sorted(maps.Values(q.Places))[(len(places)-1)/2]
	return q
}

// Lead is how much likelier the counts are under the rates fitted to other counts than under those counts' one rate.
func (st Stops) Lead(others Stops) (sum float64) {
	q, total := others.fit(), others.total()
	// A rate of 0 or 1 only says that the other case had not come up yet.
	least := 0.1 / (1 + total.quit + total.wentOn)
	log := func(c stopCount, rate float64) float64 {
		rate = min(max(rate, least), 1-least)
		return c.quit*math.Log(rate) + c.wentOn*math.Log1p(-rate)
	}
	for _, place := range slices.Sorted(maps.Keys(st)) {
		sum += log(st[place], q.At(place)) - log(st[place], total.quit/max(1, total.quit+total.wentOn))
	}
	return sum
}

// countConversations returns nil if the sample's game started none.
func countConversations(s *lookahead.Sample) *model.Conversations {
	c := &model.Conversations{Next: map[string]map[string]float64{}, Last: map[string]float64{}}
	for i, t := range s.Pick(s.Members) {
		if s.Weights[i] == 0 {
			continue
		}
		for _, h := range t.Handovers {
			if h.From != "" && h.Before <= t.Counted() {
				if c.Next[h.From] == nil {
					c.Next[h.From] = map[string]float64{}
				}
				c.Next[h.From][h.To] += s.Weights[i]
			}
		}
		if !t.Open && t.Ignored == 0 && s.Story.BetweenConversations(t.Last()) {
			c.Last[s.Story.Place(t.Last())] += s.Weights[i]
		}
	}
	if len(c.Next) == 0 {
		return nil
	}
	return c
}
