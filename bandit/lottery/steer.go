package lottery

import "math"

// Rule is a designer's say in how often one quest is drawn.
type Rule struct {
	Position int
	// Weight multiplies the chance that the quest would have without its rule. Above 1 it multiplies the odds, which leaves room for others.
	Weight float64
	// Lift is the least that a Weight above 1 adds to a small chance.
	Lift float64
	// Most is the highest chance that it may have.
	Most float64
}

// want returns the odds of being on the board that a rule asks for, of a quest that would have these odds without it.
func (r *Rule) want(free float64) float64 {
	odds := free + max((r.Weight-1)*free, r.Lift*(1+free))
	if r.Weight < 1 {
		odds = r.Weight * free / (1 + (1-r.Weight)*free)
	}
	if r.Most < 1 {
		odds = min(odds, r.Most/(1-r.Most)/(1+2*tolerance))
	}
	return odds
}

const (
	// tolerance is how far a quest's odds may be from what its rule asks for. A cap is aimed that much lower.
	tolerance = 0.01
	// After searchRounds only the caps are seen to, by lowering odds. maxRounds ends that too where they cannot be met,
	// as when a request leaves too few other quests.
	searchRounds, maxRounds = 40, 140
	// Below smallChance, a quest's chance is taken to be in proportion to its odds.
	smallChance = 0.005
)

type steering struct {
	quests []steered
	// rates has, for each type, the chance of a quest whose odds are small, over those odds.
	rates []float64
}

type steered struct {
	// base is its odds without the rule, and missed the factor by which it was off in the last round.
	base, missed float64
	// stride is the share of that miss, as a power, that a round makes up.
	stride  float64
	overCap bool
}

// OddsRange returns the most that a quest's odds may be, and 1 over the least, for a board's product of them to fit a float64.
func OddsRange(size int) float64 { return math.Pow10(min(200/size, 30)) }

// Steer changes the odds of some quests until each is drawn as its rule asks, as far as the board has room.
// The rules are in order of position. However near it comes, the lottery's chances are exact for what it draws.
func (l *Lottery) Steer(rules []Rule) {
	s, most := &l.steering, OddsRange(l.Size)
	s.quests = s.quests[:0]
	for _, r := range rules {
		base := l.odds[r.Position]
		s.quests = append(s.quests, steered{base: base, missed: 1, stride: 1})
		if base > 0 {
			l.odds[r.Position] = min(max(base*r.Weight, 1/most), most)
		}
	}
	for round := 0; len(rules) > 0; round++ {
		l.sum()
		near, withinCaps := l.measure(rules)
		if near || round >= searchRounds && withinCaps || round == maxRounds {
			return
		}
		for i, r := range rules {
			q := &s.quests[i]
			step := q.missed
			switch {
			case round >= searchRounds && q.overCap:
				step *= math.Pow(0.95, float64(1+round-searchRounds))
			case round >= searchRounds || step == 1:
				continue
			case q.stride != 1:
				step = math.Pow(step, q.stride)
			}
			l.odds[r.Position] = min(max(l.odds[r.Position]*step, 1/most), most)
		}
	}
}

// measure notes how far each quest is from its rule, and reports whether all are near enough or can get no nearer, and whether all keep to their caps.
func (l *Lottery) measure(rules []Rule) (near, withinCaps bool) {
	s, most := &l.steering, OddsRange(l.Size)
	s.rates = zeroed(s.rates, len(l.pins))
	for t := range s.rates {
		var room [MaxSize + 1]float64
		sets := l.sets(t)
		for n, p := range l.drawn(&room, t) {
			if n > 0 && p > 0 {
				s.rates[t] += p * sets[n-1] / sets[n]
			}
		}
	}
	near, withinCaps = true, true
	t := 0
	for i := range rules {
		r, q := &rules[i], &s.quests[i]
		for r.Position >= l.Starts[t+1] {
			t++
		}
		odds := l.odds[r.Position]
		chance := odds * s.rates[t]
		if chance > smallChance {
			chance = min(l.Chance(r.Position), 1-1e-12)
		}
		q.overCap = chance > r.Most
		if withinCaps = withinCaps && !q.overCap; chance == 0 {
			q.missed = 1
			continue
		}
		has := chance / (1 - chance)
		missed := r.want(has*q.base/odds) / has
		if math.Abs(missed-1) < tolerance || missed > 1 && odds == most || missed < 1 && odds == 1/most {
			q.missed, q.stride = 1, min(q.stride, 1)
			continue
		}
		// Quests that move together may make no headway against the rest, or overshoot each other.
		switch was, is := max(q.missed, 1/q.missed), max(missed, 1/missed); {
		case (missed-1)*(q.missed-1) < 0:
			q.stride = min(q.stride/2, 0.7)
		case q.missed != 1 && is*is > was && q.stride < 1:
			q.stride = min(1.5*q.stride, 1)
		case q.missed != 1 && is > was*(1-tolerance):
			q.stride *= 2
		}
		q.missed, near = missed, false
	}
	return near, withinCaps
}
