package model

import (
	"cmp"
	"slices"

	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/quest"
)

// example is a board as the population learns from it: its features, and what the player's
// earlier boards already explain.
type example struct {
	key       uint64 // tells it from every other player's boards
	audiences []feature.Feature
	offers    []exampleOffer
	result    player.Result
	// drawn is set if one of our directors drew it, and newcomer if the player had accepted nothing before.
	drawn, newcomer bool
	// weight is what the board counts for.
	weight float64
}

type exampleOffer struct {
	attributes []feature.Feature
	signs      [signs]float64
	// own is the sum of the player's own weights, and slopes its derivatives by the settings that shaped it.
	own    weight
	slopes []slope
	// spread is the variance of that sum over all players.
	spread [stages]float64
	// unexplained has, for each of attributes, the share of the doubt about the player's own weight that is left. That much of a change
	// in the population's weight would show in the log-odds: the player's own would take up the rest.
	unexplained [][stages]float64
	// repeats is how often the player has lately been shown this quest.
	repeats int
}

type slope struct {
	audience, setting feature.Feature
	by                [stages]float64
}

// newExample takes the board in hand.
func newExample(t *tastes) *example {
	ex := &example{audiences: slices.Clone(t.audiences), offers: make([]exampleOffer, len(t.offers))}
	for i, studied := range t.offers {
		o := &ex.offers[i]
		o.attributes, o.signs, o.repeats = slices.Clone(studied.attributes), studied.signs, t.list[studied.tastes[player.AtQuest]].shown
		o.unexplained = make([][stages]float64, len(o.attributes))
		o.slopes = append(make([]slope, 0, len(o.attributes)+1), slope{audience: all, setting: drift})
		for j, place := range studied.tastes {
			own, spread := &t.list[place].own, t.list[place].spread
			o.unexplained[j] = [stages]float64{min(own[accept].variance/spread[accept], 1), min(own[finish].variance/spread[finish], 1)}
			o.own.add(weight{own[accept].normal, own[finish].normal})
			o.slopes[0].by[accept] += own[accept].byDrift.mean
			// Traits of one group are next to each other.
			if setting := spreadOf(o.attributes[j]); o.slopes[len(o.slopes)-1].setting != setting {
				o.slopes = append(o.slopes, slope{audience: eachPlayer, setting: setting})
			}
			for s := range stages {
				o.slopes[len(o.slopes)-1].by[s] += own[s].bySpread.mean
				o.spread[s] += spread[s]
			}
		}
	}
	return ex
}

// term is a weight's part in some log-odds, which move by x for each 1 that it moves.
type term struct {
	audience, attribute feature.Feature
	x                   float64
	weight              weight
}

// terms appends the weights that an offer's log-odds rest on. It returns the log-odds too, and how much of their variance is the model's.
func (m *Model) terms(list []term, audiences []feature.Feature, o *exampleOffer, s stage) (terms []term, logOdds normal, shared float64) {
	logOdds = o.own[s]
	include := func(audience, attribute feature.Feature, value, x float64) {
		w := m.weight(audience, attribute)
		logOdds.mean += value * w[s].mean
		list = append(list, term{audience, attribute, x, w})
	}
	for i, attribute := range o.attributes {
		include(all, attribute, 1, o.unexplained[i][s])
		for _, a := range audiences {
			include(a, attribute, 1, o.unexplained[i][s])
		}
	}
	for i, value := range o.signs {
		if s == accept && value != 0 {
			include(all, sign(i).feature(), value, value)
		}
	}
	// These have had their say in o.own, so they add only doubt.
	for _, d := range o.slopes {
		if d.by[s] != 0 {
			include(d.audience, d.setting, 0, d.by[s])
		}
	}
	for i := range list {
		shared += list[i].x * list[i].x * list[i].weight[s].variance
	}
	logOdds.variance += shared
	return list, logOdds, shared
}

// Predict returns the chance that each quest on a board is accepted, for a player who has yet to be told of the board.
// It covers the first player.MaxOffers quests.
func (m *Model) Predict(p *player.Player, e player.Event) []float64 {
	m = m.orEmpty()
	board := &quest.Board{Note: e.Note, Held: p.HeldFrom(cmp.Or(e.Board, quest.DefaultBoard), e.Held)}
	for _, shown := range e.Shown {
		board.Offers = append(board.Offers, quest.Offer{Shown: shown})
	}
	t := study(m, p.Traits, p.Recent(), nil)
	defer t.release()
	t.setBoard(board)
	ex := newExample(t)
	chances := make([]float64, len(ex.offers))
	var room [64]term
	for i := range ex.offers {
		_, logOdds, _ := m.terms(room[:0], ex.audiences, &ex.offers[i], accept)
		chances[i] = logOdds.chance()
	}
	return chances
}
