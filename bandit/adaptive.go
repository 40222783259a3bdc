package bandit

import (
	"math"

	"github.com/questlog/questlog/quest"
)

// adaptive's settings. They are read when choosing, so stored state does not depend on them.
const (
	// sharpness is how far, in log-odds of being drawn, a quest with no hope lies below the best one.
	sharpness = 40
	// exploration is the share of boards that are drawn without regard to beliefs, so that every allowed quest has a chance.
	exploration = 0.005
	// A quest that was on one of the last refusalMemory boards, and not kept, has its odds multiplied by refusalPenalty each time.
	refusalPenalty = 0.02
	// A type that was on the last board, with none of it kept, has restSharpness added. The types
	// that fill a board around a favourite then take turns, and the favourite stays.
	restSharpness = 6
	// ownOptimism is how many standard deviations of doubt about the player's own taste count in a quest's favour.
	ownOptimism = 0.5
)

// adaptive draws a board with odds equal to the product of its quests' odds. Those rise steeply
// with the chance that the player finishes the quest, taken on the hopeful side of what is known.
type adaptive struct{}

func (adaptive) plan(c *choice) {
	a := c.appraise()
	a.optimism = newOptimism(c.model.offers / float64(c.catalog.Len()))
	best := c.hope(a)
	recent := c.player.recentBoards()
	for t, questType := range c.catalog.types {
		steepness := float64(sharpness)
		if len(recent) > 0 && refusedAll(recent[0], questType) {
			steepness += restSharpness
		}
		for i := c.catalog.starts[t]; i < c.catalog.starts[t+1]; i++ {
			c.odds[i] = c.weights[i] * roughExp(steepness*(c.odds[i]/best-1))
		}
	}
	for _, b := range recent {
		for _, o := range b.Offers {
			if position, ok := c.catalog.Position(o.Quest); ok && !kept(o) {
				c.odds[position] *= refusalPenalty
			}
		}
	}
	limit := c.typeLimit()
	c.rescale(limit)
	c.exploit.reset(c.catalog, c.odds, c.rules.Size, limit)
	c.explore.reset(c.catalog, c.weights, c.rules.Size, limit)
	c.exploreShare = exploration
}

// optimism is how much doubt about the population counts in a quest's favour, as a factor on its variance. It grows with
// the offers of the average quest, as in UCB: what one player shows of a quest serves all who come later, so a busy game can afford to ask.
type optimism struct {
	// every applies to all quests. untried is added for one that is still a stranger, and must take it past the best of a large catalog.
	every, untried float64
}

func newOptimism(offers float64) optimism {
	return optimism{every: 0.4 * math.Log1p(offers/5), untried: 4 * math.Log1p(offers/50)}
}

// of returns the factor for a quest that has this share of the doubt about its own weight left.
func (o optimism) of(doubt float64) float64 { return o.every + o.untried*doubt*doubt }

// hopeful returns the log-odds of a stage, with what doubt adds to them.
func (e *estimate) hopeful(s stage, factor float64) float64 {
	return e.mean[s] + math.Sqrt(factor*e.shared[s]+ownOptimism*ownOptimism*e.own[s])
}

// hope sets c.odds to an upper estimate of each allowed quest's chance of being finished, and returns the highest.
func (c *choice) hope(a *appraisal) (best float64) {
	c.odds, c.logOdds = zeroed(c.odds, len(c.weights)), zeroed(c.logOdds, len(c.weights))
	var e estimate
	for i, w := range c.weights {
		if w > 0 {
			doubt := a.estimate(&e, i)
			c.logOdds[i][accept], c.logOdds[i][finish] = e.hopeful(accept, a.optimism.of(doubt)), e.hopeful(finish, a.optimism.every)
		}
	}
	// In a loop of its own, the processor works on several quests at once.
	knowsEndings := a.knowsEndings()
	for i, w := range c.weights {
		if w == 0 {
			continue
		}
		against := 1 + roughExp(-c.logOdds[i][accept])
		if knowsEndings {
			against *= 1 + roughExp(-c.logOdds[i][finish])
		}
		c.odds[i] = 1 / against
		if c.odds[i] > best {
			best = c.odds[i]
		}
	}
	return best
}

// roughExp is (1 + x/256)^256, which rises as exp does and is several times as quick. It only shapes the
// odds: the chances that are logged are exact for the odds that were used.
func roughExp(x float64) float64 {
	if x < -100 {
		x = -100
	} else if x > 100 {
		x = 100
	}
	x = 1 + x/256
	x *= x
	x *= x
	x *= x
	x *= x
	x *= x
	x *= x
	x *= x
	return x * x
}

// recentBoards returns the last few boards that the player could take from, or is about to be shown, the latest first.
func (p *Player) recentBoards() []*quest.Board {
	recent := make([]*quest.Board, 0, refusalMemory)
	for i := len(p.boards) - 1; i >= 0 && len(recent) < refusalMemory; i-- {
		if b := p.boards[i]; b.Status == quest.Unopened || p.details[b.Key].last.teaches {
			recent = append(recent, b)
		}
	}
	return recent
}

func kept(o quest.Offer) bool { return o.Fate == quest.FateActive || o.Fate == quest.FateSubmitted }

// refusedAll reports whether a board showed a type, and none of it was kept.
func refusedAll(b *quest.Board, questType quest.Type) bool {
	shown := false
	for _, o := range b.Offers {
		if o.Type == questType && kept(o) {
			return false
		}
		shown = shown || o.Type == questType
	}
	return shown
}

// typeLimit returns MaxPerType, raised as far as it takes to fill the board.
func (c *choice) typeLimit() int {
	for limit := c.rules.MaxPerType; ; limit++ {
		places := 0
		for _, available := range c.available {
			places += min(available, limit)
		}
		if places >= c.rules.Size {
			return limit
		}
	}
}

// rescale keeps a board's product of odds within a float64. It measures them against the last quest
// to get on the likeliest board, since those that are far from it are in or out whatever their odds.
func (c *choice) rescale(limit int) {
	var best, bestOfType [MaxSize]float64
	size := c.rules.Size
	for t := range c.available {
		clear(bestOfType[:limit])
		for _, odds := range c.catalog.ofType(c.odds, t) {
			keepHighest(bestOfType[:limit], odds)
		}
		for _, odds := range bestOfType[:limit] {
			keepHighest(best[:size], odds)
		}
	}
	most := math.Pow(10, min(200/float64(size), 30))
	scale, least := 1/max(best[size-1], math.SmallestNonzeroFloat64*1e30), 1/most
	for i, w := range c.weights {
		if w > 0 {
			c.odds[i] = min(max(c.odds[i]*scale, least), most)
		}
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
