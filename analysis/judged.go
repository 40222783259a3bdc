package analysis

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/metric"
)

// evidence is what the rule reads from one metric, with the share of its variance that was taken out by what was known beforehand.
func (b *builder) evidence(c *cohort, v *values, variant string, t taming) (e abtest.Evidence, reduction float64) {
	numbers, fewest := c.linear(v, t, variant, b.Control)
	if v.expected == nil {
		e = b.evidenceOf(c, numbers, variant)
	} else {
		e, reduction = abtest.Adjusted(c.strata(numbers, variant, b.Control), c.strata(v.expected, variant, b.Control))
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
	e.SetBaseline(abtest.Crossover(c.pairsOf(numbers, variant, b.Control, underControl)...).Difference.Value)
	return e
}

// judge reads some values among some players.
func (m measurement) judge(players *cohort, v *values, variant string, t taming) *Judged {
	e, reduction := m.evidence(players, v, variant, t)
	direction := m.direction(m.name)
	e.LowerIsBetter = direction == metric.Lower
	j := judged(e, m.boundsOf(m.name, m.parts, e), direction != metric.Unstated)
	if j.VarianceReduction = reduction; j.LiftCI != nil && !v.negative {
		j.LiftCI[0] = max(j.LiftCI[0], -1) // no more than all of it can be lost
	}
	return j
}

// judgeWithTail reads capped values, unless what they show may be the cap's doing. A cap that the studio has set stands even so.
func (m measurement) judgeWithTail(variant string) (*Judged, taming) {
	players, v := m.players[variant], m.values[variant]
	held := m.judge(players, v, variant, tamed)
	if !v.hasTail() || held.Reading.Change == abtest.Unclear && !m.Verdict.RestsOn(m.name) {
		return held, tamed
	}
	whole := m.judge(players, v, variant, straysTamed)
	all, _ := players.linear(v, straysTamed, variant, m.Control)
	within, _ := players.linear(v, tamed, variant, m.Control)
	tail := m.evidenceOf(players, floats.SubTo(make([]float64, len(all)), all, within), variant)
	if !m.boundsOf(m.name, m.parts, held.Evidence).CapMisleads(held.Evidence, whole.Evidence, tail) {
		return held, tamed
	}
	_, set := m.design.Caps[m.name]
	held.Tail = &Tail{Capped: held.Evidence.Difference.Value, Whole: whole.Evidence.Difference.Value, Counted: !set}
	if set {
		return held, tamed
	}
	whole.Tail = held.Tail
	return whole, straysTamed
}

// judgeComparison adds the difference as the verdict reads it, and for the verdict's own metrics how that came about.
func (m measurement) judgeComparison(c *Comparison, variant string) {
	players, v := m.players[variant], m.values[variant]
	var t taming
	if c.Judged, t = m.judgeWithTail(variant); m.Paired || m.parts > 1 {
		return
	}
	if slices.Contains(m.mayBeSpending(), m.name) {
		c.Judged.spenders = m.spendersOf(variant)
	}
	if !m.Verdict.RestsOn(m.name) {
		return
	}
	if m.followDays(c, variant); m.name != m.Verdict.Primary && v.Wait() > 0 && players.waited(v.Wait().Milliseconds()) < len(players.players) {
		c.SoFar = m.judge(players, m.valuesAfter(players.reading, v.Metric, 0), variant, tamed)
	}
	last := int64(metric.Beginning)
	for _, at := range players.joinTimes(variant, m.Control) {
		if at > last {
			if j := m.judge(players.joinedBy(at), v, variant, t); j.CI != nil {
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
	j := &Judged{CI: reading.CI, Change: Unclear, Evidence: e, Reading: reading}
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
	case reading.Change == abtest.Unclear && !e.Enough():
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
