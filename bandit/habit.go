package bandit

// Whether a quest that a player has just done makes the next of its type more
// welcome or less differs from game to game. A director that assumed "more" would
// lose to random wherever players tire of what they do. So it is measured, by a
// least-squares fit over every quest shown to every player:
//
//	kept ≈ constant + trust·(own − weight·rate) − tiring·sated

// signs is what a player's past says about a quest before it is shown. Each is from 0 to 1.
type signs struct {
	// With a population's rate, own + (1 − weight)·rate is the player's posterior mean.
	own, weight float64
	// sated rises with the quests of the type that the player has just taken.
	sated float64
}

// The variables of the fit.
const (
	varOne = iota
	varOwn
	varWeight
	varSated
	varKept
	vars
)

// moments sums the product of each pair of variables.
type moments[N float64 | int64] [vars * (vars + 1) / 2]N

// pair returns the place in moments of variables i and j.
func pair(i, j int) int { return max(i, j)*(max(i, j)+1)/2 + min(i, j) }

// study adds the quests on boards to m, and returns ts as those boards leave it.
func study(m *moments[float64], ts tastes, boards []*record) tastes {
	for _, board := range boards {
		for i := range board.offers {
			t := ts.of(board.offers[i].Type)
			s := t.signs()
			x := [vars]float64{varOne: 1, varOwn: s.own, varWeight: s.weight, varSated: s.sated}
			if board.offers[i].kept() {
				x[varKept] = 1
			}
			at := 0
			for j := range x {
				for k := range j + 1 {
					m[at] += float64(x[j] * x[k]) // rounded apart, so that every processor agrees
					at++
				}
			}
		}
		ts = ts.after(board)
	}
	return ts
}

// habit is the result of the fit.
type habit struct {
	// trust, from 0 to 1, is how far a player's own record predicts the next choice.
	trust float64
	// tiring, from 0 up, is how far a type's rate falls when the player is fully sated.
	tiring float64
	// usualSated is the mean of sated, which the population's rates already allow for.
	usualSated float64
}

// habitInertia is how firmly the fit starts from full trust and no tiring. It gives
// way over about a hundred players.
const habitInertia = 10

// fitHabit solves the fit by ridge regression, for a population with this overall rate.
func fitHabit(m *moments[int64], rate float64) habit {
	n := float64(m[pair(varOne, varOne)])
	if n == 0 {
		return habit{trust: 1}
	}
	total := func(i int) float64 { return float64(m[pair(i, varOne)]) }
	scatter := func(i, j int) float64 { return (float64(m[pair(i, j)]) - total(i)*total(j)/n) / unit }
	withLead := func(j int) float64 { return scatter(varOwn, j) - rate*scatter(varWeight, j) }

	leadLead := withLead(varOwn) - rate*withLead(varWeight) + habitInertia
	leadKept := withLead(varKept) + habitInertia
	satedSated := scatter(varSated, varSated) + habitInertia
	leadSated, satedKept := withLead(varSated), scatter(varSated, varKept)

	trust := (leadKept*satedSated - satedKept*leadSated) / (leadLead*satedSated - leadSated*leadSated)
	trust = min(max(trust, 0), 1)
	tiring := (trust*leadSated - satedKept) / satedSated
	if tiring <= 0 {
		return habit{trust: min(max(leadKept/leadLead, 0), 1)}
	}
	return habit{trust: trust, tiring: tiring, usualSated: total(varSated) / n}
}

// expect returns the chance that a player with these signs keeps a quest, of a type
// that the population keeps at this rate. With full trust and no tiring, it is the
// mean of a Beta posterior.
func (h habit) expect(s signs, rate float64) float64 {
	rested := rate + h.trust*(s.own-s.weight*rate)
	// A straight line can leave the range of a probability.
	return min(max(rested-h.tiring*(s.sated-h.usualSated), rested/4), (1+rested)/2)
}
