package analysis

import (
	"math"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/metric"
)

// evidence is what the rule reads from one metric, with the share of its variance that earlier values took out.
func (b *builder) evidence(c *cohort, v *values, variant string) (e abtest.Evidence, reduction float64) {
	numbers, fewest := c.linear(v, tamed, variant, b.Control)
	if v.cappedEarlier == nil {
		e = b.evidenceOf(c, numbers, variant)
	} else {
		e, reduction = abtest.Adjusted(c.strata(numbers, variant, b.Control), c.strata(v.cappedEarlier, variant, b.Control))
	}
	e.Smallest = min(e.Smallest, fewest)
	return e, reduction
}

// evidenceOf compares the means of some numbers, of which each player has one or NaN.
func (b *builder) evidenceOf(c *cohort, numbers []float64, variant string) abtest.Evidence {
	if !b.Paired {
		return abtest.Independent(c.strata(numbers, variant, b.Control)...)
	}
	e := abtest.Crossover(c.pairs(numbers, variant, b.Control)...)
	e.Baseline = abtest.Crossover(c.pairsOf(numbers, variant, b.Control, underControl)...).Difference.Value
	return e
}

// judgeComparison adds the difference as the verdict reads it, and for the verdict's own metrics how that came about.
func (m measurement) judgeComparison(c *Comparison, variant string) {
	direction, bounds, v := m.direction(m.name), m.boundsOf(m.name, m.parts), m.values[variant]
	among := func(players *cohort) *Judged {
		e, reduction := m.evidence(players, v, variant)
		e.LowerIsBetter = direction == metric.Lower
		j := judged(e, bounds, direction != metric.Unstated)
		if j.VarianceReduction = reduction; j.LiftCI != nil && !v.negative {
			j.LiftCI[0] = max(j.LiftCI[0], -1) // no more than all of it can be lost
		}
		return j
	}
	players := m.players[variant]
	if c.Judged = among(players); m.Paired || m.parts > 1 || !m.Verdict.RestsOn(m.name) {
		return
	}
	last := int64(metric.Beginning)
	for _, at := range players.joinTimes(variant, m.Control) {
		if at > last {
			if j := among(players.joinedBy(at)); j.CI != nil {
				c.Timeline, last = append(c.Timeline, Point{Time: timeOf(at), Players: j.Evidence.Observations, Difference: *j.Estimate, CI: *j.CI}), at
			}
		}
	}
}

// joinTimes returns the times by which equal parts of two variants' players had joined, or nil if any came from a table.
func (c *cohort) joinTimes(variant, control string) (times []int64) {
	x, y := c.byVariant[variant], c.byVariant[control]
	all, points := len(x)+len(y), 20
	if all > 100_000 { // each takes a pass over the players, and among so many the line is smooth
		points = 5
	}
	for i := 1; i <= all; i++ {
		next := &x
		if len(x) == 0 || len(y) > 0 && y[0] < x[0] {
			next = &y
		}
		place := (*next)[0]
		if *next = (*next)[1:]; i == 1 && c.players[place].FromTable {
			return nil
		}
		for len(times) < points && (all*(len(times)+1)-1)/points == i-1 {
			times = append(times, c.players[place].Start)
		}
	}
	return times
}

// judged reads some evidence. Only a directed metric can be better or worse.
func judged(e abtest.Evidence, bounds abtest.Bounds, directed bool) *Judged {
	reading := bounds.Read(e)
	j := &Judged{CI: reading.CI, Change: Unclear, Evidence: e}
	if e.Observations > 0 {
		j.Baseline, j.Estimate = &e.Baseline, &e.Difference.Value
	}
	// A baseline that is lost in the difference's rounding gives no lift worth the name.
	if base := math.Abs(e.Baseline); base > 1e-12*(math.Abs(e.Difference.Value)+e.Difference.SE) {
		if j.Lift = new(e.Difference.Value / base); j.CI != nil {
			j.LiftCI = &abtest.Interval{j.CI[0] / base, j.CI[1] / base}
		}
	}
	switch {
	case reading.Change == abtest.Unclear && e.Smallest < abtest.MinPlayers:
		j.Change = FewPlayers
	case reading.Change == abtest.Unclear:
	case !directed && e.Difference.Value > 0:
		j.Change = Higher
	case !directed:
		j.Change = Lower
	case reading.Change == abtest.Gained:
		j.Change = Improved
	default:
		j.Change = Harmed
	}
	return j
}
