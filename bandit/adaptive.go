package bandit

import (
	"math"
	"slices"

	"github.com/questlog/questlog/bandit/lottery"
	"github.com/questlog/questlog/bandit/model"
	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/quest"
)

// adaptive's settings. They are read when choosing, so stored state does not depend on them.
const (
	// sharpness is how far, in log-odds of being drawn, a quest that is worth nothing lies below the best one.
	sharpness = 40.0
	// exploration is the share of boards that are drawn without regard to beliefs, so that every allowed quest has a chance.
	exploration = 0.005
	// A quest that was on one of the last few boards, and not kept, has its odds multiplied by refusalPenalty each time.
	refusalPenalty = 0.02
	// A type that was on the last board, with none of it kept, has restSharpness added. The types
	// that fill a board around a favourite then take turns, and the favourite stays.
	restSharpness = 6.0
)

// adaptive draws a board with odds equal to the product of its quests' odds. Those rise steeply with a quest's score: the chance
// that the player finishes it, times what that does for the goal, both taken at the upper end of what is known.
type adaptive struct{}

func (adaptive) plan(c *choice) {
	best, scale := c.score()
	var room [model.RefusalMemory]*quest.Board
	recent := appendLastBoards(room[:0], c.player)
	for t, questType := range c.types {
		steepness := sharpness / scale
		if len(recent) > 0 && refusedAll(recent[0], questType) {
			steepness += restSharpness / scale
		}
		odds, weights := c.ofType(c.odds, t), c.ofType(c.weights, t)
		for i, score := range odds {
			switch logOdds := steepness * (score - best); {
			case weights[i] == 0:
				odds[i] = 0
			case logOdds > mostAboveBest:
				odds[i] = model.RoughExp(mostAboveBest)
			default:
				odds[i] = model.RoughExp(logOdds)
			}
		}
	}
	for _, b := range recent {
		for i := range b.Offers {
			if position, ok := c.catalog.Position(b.Offers[i].Quest); ok && !kept(&b.Offers[i]) {
				c.odds[position] *= refusalPenalty
			}
		}
	}
	shape := c.shape(c.typeLimit())
	c.rescale(shape)
	c.exploit.Reset(shape, c.odds)
	c.exploit.Steer(c.weighted)
	c.explore.Reset(shape, append(c.exploreOdds[:0], c.weights...))
	c.explore.Steer(c.capped)
	if c.exploreShare = exploration; c.request.Effects != nil {
		c.exploreShare = max(exploration, c.request.Effects.Exploration)
	}
}

// mostAboveBest bounds the log-odds of a quest that the designer holds back, and that would otherwise be the best.
const mostAboveBest = 6

// score sets c.odds to each quest's score. It returns the best of those that are allowed and not held back, and the size of a good one.
func (c *choice) score() (best, scale float64) {
	c.appraise().UpperChances(c.odds)
	best = math.Inf(-1)
	if effects := c.request.Effects; effects != nil {
		c.usualWorth = effects.Worths(c.worths, c.catalog, c.player)
		for i, worth := range c.worths {
			// Where no allowed quest does much good, they are told apart on the scale of the likeliest.
			if c.weights[i] > 0 && c.odds[i] > scale {
				scale = c.odds[i]
			}
			c.odds[i] *= worth
		}
		scale /= 10
	}
	for _, all := range []bool{false, true} {
		for i, score := range c.odds {
			if score > best && c.weights[i] > 0 && (all || !c.heldBack[i]) {
				best = score
			}
		}
		if !math.IsInf(best, -1) {
			break
		}
	}
	return best, max(best, scale)
}

// appendLastBoards fills a list's capacity with the boards that the player could last take from, or is about to be shown, the latest first.
func appendLastBoards(list []*quest.Board, p *Player) []*quest.Board {
	for _, b := range slices.Backward(p.Recent()) {
		if len(list) == cap(list) {
			break
		}
		if b.Status == quest.Unopened || player.Teaches(b) {
			list = append(list, b)
		}
	}
	return list
}

func kept(o *quest.Offer) bool { return o.Fate == quest.FateActive || o.Fate == quest.FateSubmitted }

// refusedAll reports whether a board showed a type, and none of it was kept.
func refusedAll(b *quest.Board, questType quest.Type) bool {
	shown := false
	for i := range b.Offers {
		if o := &b.Offers[i]; o.Type == questType {
			if shown = true; kept(o) {
				return false
			}
		}
	}
	return shown
}

// rescale keeps a board's product of odds within a float64. It measures them against the last quest
// to get on the likeliest board, since those that are far from it are in or out whatever their odds.
func (c *choice) rescale(shape lottery.Shape) {
	var best, bestOfType [MaxSize]float64
	places := shape.Size - len(c.pins)
	for t := range c.available {
		highest := bestOfType[:max(shape.Limit-c.pinsOf(t), 0)]
		if len(highest) == 0 {
			continue
		}
		clear(highest)
		for _, odds := range c.ofType(c.odds, t) {
			if odds > highest[len(highest)-1] {
				keepHighest(highest, odds)
			}
		}
		for _, odds := range highest {
			keepHighest(best[:places], odds)
		}
	}
	most := lottery.OddsRange(shape.Size)
	scale, least := 1/max(best[places-1], math.SmallestNonzeroFloat64*1e30), 1/most
	for i, odds := range c.odds {
		if odds *= scale; odds > most {
			odds = most
		} else if odds < least && odds > 0 {
			odds = least
		}
		c.odds[i] = odds
	}
}

// keepHighest puts v in its place in highest, which is in falling order, if it has one.
func keepHighest(highest []float64, v float64) {
	i := len(highest) - 1
	if v <= highest[i] {
		return
	}
	for ; i > 0 && v > highest[i-1]; i-- {
		highest[i] = highest[i-1]
	}
	highest[i] = v
}
