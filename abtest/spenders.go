package abtest

import (
	"math"
	"slices"
)

const (
	// An amount is spending if at most this share of players have any.
	mostPayers = 0.2
	// AwaitedPlayers are how many a control needs, for two spenders who are each one in 1,000 to be among them 24 times in 25.
	AwaitedPlayers = 5000
	// A lead must be over this many standard errors of what the control's players have above the variant's largest amount.
	// One such player makes one standard error, and where one has come, a Poisson count allows 7 at 99%.
	unseenSpenders = 7
	// If the cap cuts off more than largeTail of the takings, a lead must be more than tailErrors of the standard errors of that part.
	largeTail, tailErrors = 1.0 / 3, 3
)

// Spenders is how far a comparison of spending may be from the truth, for lack of the few players who bring most of it.
// No interval knows of them until they have come.
type Spenders struct {
	// Players are the control's.
	Players int
	// Doubt is how much of the variant's lead they could well take back.
	Doubt float64
}

// SpendersOf looks at each player's whole amount, and reports whether the amounts are spending.
func SpendersOf(variant, control []float64) (s Spenders, isSpending bool) {
	payers := 0
	for _, side := range [][]float64{variant, control} {
		for _, v := range side {
			if v > 0 {
				payers++
			}
		}
	}
	if payers == 0 || len(variant) == 0 || len(control) == 0 || float64(payers) > mostPayers*float64(len(variant)+len(control)) {
		return s, false
	}
	all := slices.Concat(variant, control)
	bots, capped, largest := BotLimit(all), Cap(all, DefaultCap)[1], 0.0
	for _, v := range variant {
		if v <= bots {
			largest = max(largest, v)
		}
	}
	x, y := excessOf(variant, capped, bots), excessOf(control, capped, bots)
	s = Spenders{Players: len(control), Doubt: unseenSpenders * excessOf(control, largest, bots).se}
	if x.sum+y.sum > largeTail*(x.total+y.total) {
		s.Doubt = max(s.Doubt, tailErrors*math.Hypot(x.se, y.se))
	}
	return s, true
}

// excess is what some players have above a limit. se is the error that it brings to their mean, and total all that they have.
type excess struct{ sum, se, total float64 }

// excessOf leaves out the values above bots.
func excessOf(values []float64, limit, bots float64) (e excess) {
	var squares float64
	for _, v := range values {
		if over := max(v-limit, 0); v <= bots {
			e.sum, e.total, squares = e.sum+over, e.total+v, squares+over*over
		}
	}
	e.se = math.Sqrt(squares) / float64(len(values))
	return e
}

// Growth returns the factor by which the players must grow before a lead of some size can stand, which is 1 if it does.
// If more are arriving, it waits for AwaitedPlayers.
func (s Spenders) Growth(lead float64, arriving bool) float64 {
	growth := 1.0
	if arriving {
		growth = max(growth, AwaitedPlayers/float64(s.Players))
	}
	if lead > 0 {
		growth = max(growth, square(s.Doubt/lead))
	}
	return growth
}
