package report

import (
	"cmp"
	"math"
	"slices"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/internal/config"
)

// metricValues is one metric's values in one reading, by row. A row with none has NaN.
type metricValues struct {
	raw, capped []float64
	// earlier is of the previous 14 days, and nil if there are none. The verdict uses cappedEarlier, if that is not nil.
	earlier, cappedEarlier []float64
	cap                    *Cap
	share, negative        bool
}

// valuesIn returns a metric's values in each variant's reading.
func (b *builder) valuesIn(metric string) map[string]*metricValues {
	byVariant, made := map[string]*metricValues{}, map[*reading]*metricValues{}
	for variant, r := range b.readings {
		if made[r] == nil {
			made[r] = r.valuesOf(metric, b.people.metrics[metric], b.definition.Metrics[metric].Cap)
		}
		byVariant[variant] = made[r]
	}
	return byVariant
}

// valuesOf reads a metric. If no player had sent it by the reading's end, it has values as in the report's own series.
func (r *reading) valuesOf(metric string, own *series, said *config.Cap) *metricValues {
	v := &metricValues{raw: r.spread(cmp.Or(r.metrics[metric], &series{zeroIfAbsent: own.zeroIfAbsent}))}
	all := valuesOf(r.units, v.raw)
	v.negative = slices.ContainsFunc(all, func(x float64) bool { return x < 0 })
	// An imported table may have a column with a rate's name, in other units.
	_, isRate := ratios[metric]
	v.share = !own.numeric || isRate && !slices.ContainsFunc(all, func(x float64) bool { return x > 1 })
	if said == nil && !v.share {
		said = &config.Cap{Quantile: abtest.DefaultCap}
	}
	v.capped, v.cap = r.capped(v.raw, said)
	// After a restart, the days before a player's assignment were already spent under their variant.
	if v.earlier = r.earlierValues(metric, v.raw); v.earlier != nil && !r.restarted {
		v.cappedEarlier, _ = r.capped(v.earlier, said)
	}
	return v
}

// capped returns values held to a cap, which may be nil for none. The Cap is nil if that changed no value.
func (r *reading) capped(byRow []float64, said *config.Cap) ([]float64, *Cap) {
	limits := abtest.Unlimited
	switch {
	case said == nil:
	case said.Value > 0:
		limits[1] = said.Value
	case said.Quantile > 0:
		limits = abtest.Cap(valuesOf(r.units, byRow), said.Quantile)
	}
	beyond := those(r.units, func(u *unit) bool { return byRow[u.row] < limits[0] || byRow[u.row] > limits[1] })
	if len(beyond) == 0 {
		return byRow, nil
	}
	held, applied := slices.Clone(byRow), &Cap{High: limits[1], Players: len(beyond)}
	for _, u := range beyond {
		held[u.row] = limits.Clamp(byRow[u.row])
		applied.removed += math.Abs(byRow[u.row] - held[u.row])
	}
	if !math.IsInf(limits[0], 0) {
		applied.Low = &limits[0]
	}
	return held, applied
}

// evidence is what the rule reads from one metric, with the share of its variance that earlier values took out.
func (b *builder) evidence(c *cohort, v *metricValues, variant string) (e abtest.Evidence, reduction float64) {
	if b.Paired {
		e = abtest.Crossover(c.pairs(v.capped, variant, b.Control)...)
		e.Baseline = abtest.Crossover(c.pairsOf(v.capped, variant, b.Control, underControl)...).Difference.Value
		return e, 0
	}
	strata := c.strata(v.capped, variant, b.Control)
	if v.cappedEarlier == nil {
		return abtest.Independent(strata...), 0
	}
	return abtest.Adjusted(strata, c.strata(v.cappedEarlier, variant, b.Control))
}

// judgeComparison adds the difference as the verdict reads it, and for the verdict's own metrics how that came about.
func (m measurement) judgeComparison(c *Comparison, variant string) {
	lower, directed := m.direction(m.name)
	bounds := m.boundsOf(m.name, m.parts)
	among := func(players *cohort) *Judged {
		e, reduction := m.evidence(players, m.values[variant], variant)
		e.LowerIsBetter = lower
		j := judged(e, bounds, directed)
		if j.VarianceReduction = reduction; j.LiftCI != nil && !m.values[variant].negative {
			j.LiftCI[0] = max(j.LiftCI[0], -1) // no more than all of it can be lost
		}
		return j
	}
	players := m.players[variant]
	if c.Judged = among(players); m.Paired || m.parts > 1 || !m.Verdict.restsOn(m.name) {
		return
	}

	const points = 20
	joined := those(players.units, func(u *unit) bool { return u.variant == variant || u.variant == m.Control })
	if len(joined) == 0 || joined[0].tableOnly {
		return
	}
	for i := 1; i <= points; i++ {
		at := joined[(len(joined)*i-1)/points].assignedAt
		if last := len(c.Timeline) - 1; last >= 0 && !at.After(c.Timeline[last].Time) {
			continue
		}
		if j := among(players.joinedBy(at)); j.CI != nil {
			c.Timeline = append(c.Timeline, Point{Time: at, Players: j.evidence.Observations, Difference: *j.Estimate, CI: *j.CI})
		}
	}
}

// judged reads some evidence. Only a directed metric can be better or worse.
func judged(e abtest.Evidence, bounds abtest.Bounds, directed bool) *Judged {
	reading := bounds.Read(e)
	j := &Judged{CI: reading.CI, Change: Unclear, evidence: e}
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
