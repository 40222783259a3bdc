package bandit

import (
	"cmp"
	"slices"

	"github.com/questlog/questlog/quest"
)

// lesson is a board as the population learns from it: its features, and what the player's
// earlier boards already explain.
type lesson struct {
	key       uint64 // tells it from every other player's boards
	audiences []feature
	offers    []lessonOffer
	result    result
	// weight is what the board counts for.
	weight float64
}

type lessonOffer struct {
	traits []feature
	signs  [signs]float64
	// own is the sum of the player's own weights, and slopes its derivatives by the settings that shaped it.
	own    weight
	slopes []slope
	// unexplained has, for each of traits, the share of the doubt about the player's own weight that is left. That much of a change
	// in the population's weight would show in the log-odds: the player's own would take up the rest.
	unexplained [][stages]float64
	// repeats is how often the player has lately been shown this quest.
	repeats int
}

type slope struct {
	audience, setting feature
	by                [stages]float64
}

// newLesson takes a board with details d, which followed the player's boards before.
func newLesson(m *Model, p *Player, before []*quest.Board, d *details, held int) *lesson {
	t := study(m, p, before, nil)
	defer t.release()
	t.lay(d, held)
	l := &lesson{audiences: slices.Clone(t.audiences), offers: make([]lessonOffer, len(t.offers))}
	for i, studied := range t.offers {
		o := &l.offers[i]
		o.traits, o.signs, o.repeats = d.traits[i], studied.signs, t.list[studied.tastes[atQuest]].shown
		o.unexplained = make([][stages]float64, len(o.traits))
		o.slopes = append(make([]slope, 0, len(o.traits)+1), slope{audience: all, setting: drift})
		for j, place := range studied.tastes {
			own, spread := &t.list[place].own, t.list[place].spread
			o.unexplained[j] = [stages]float64{own[accept].variance / spread[accept], own[finish].variance / spread[finish]}
			o.own.add(weight{own[accept].normal, own[finish].normal})
			o.slopes[0].by[accept] += own[accept].byDrift.mean
			// Traits of one group are next to each other.
			if setting := spreadOf(o.traits[j]); o.slopes[len(o.slopes)-1].setting != setting {
				o.slopes = append(o.slopes, slope{audience: eachPlayer, setting: setting})
			}
			for s := range stages {
				o.slopes[len(o.slopes)-1].by[s] += own[s].bySpread.mean
			}
		}
	}
	return l
}

// term is a weight's part in some log-odds, which move by x for each 1 that it moves.
type term struct {
	audience, trait feature
	x               float64
	weight          weight
}

// terms appends the weights that an offer's log-odds rest on. It returns the log-odds too, and how much of their variance is the model's.
func (m *Model) terms(list []term, audiences []feature, o *lessonOffer, s stage) (terms []term, logOdds normal, shared float64) {
	logOdds = o.own[s]
	include := func(audience, trait feature, value, x float64) {
		w := m.weight(audience, trait)
		logOdds.mean += value * w[s].mean
		list = append(list, term{audience, trait, x, w})
	}
	for i, trait := range o.traits {
		include(all, trait, 1, o.unexplained[i][s])
		for _, a := range audiences {
			include(a, trait, 1, o.unexplained[i][s])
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
// It covers the first MaxSize quests.
func (m *Model) Predict(p *Player, board Event) []float64 {
	m = m.orEmpty()
	l := newLesson(m, p, p.boards, newDetails(&board, audiencesOf(board.Board, board.Context)), p.heldFrom(cmp.Or(board.Board, quest.DefaultBoard), board.Held))
	chances := make([]float64, len(l.offers))
	var room [64]term
	for i := range l.offers {
		_, logOdds, _ := m.terms(room[:0], l.audiences, &l.offers[i], accept)
		chances[i] = logOdds.chance()
	}
	return chances
}
