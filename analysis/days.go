package analysis

import (
	"math"
	"slices"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/metric"
)

// A new thing is tried for being new. So the primary metric is also followed by the days since each player's assignment.

// periods are the first days of those that are told apart. The last has no end.
var periods = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 21, 28, 42, 56, 84, 168}

// laterPeriods are the days from which on a variant is looked at for doing worse.
var laterPeriods = []int{1, 2, 4, 7, 10, 14, 28, 56}

// hasWhole reports whether a metric's value over some days is a part over a whole. If not, it is their sum.
func hasWhole(m *metric.Metric) bool { return m.Ratio != nil || !m.ZeroIfAbsent(false) }

// recordDays keeps the followed metric's part and whole in each period of the nth window.
func (r *Recorder) recordDays(n int, row int32, w *metric.Window) {
	m := r.followed
	if m == nil || w.Owns != nil {
		return
	}
	add := func(kind about, period int, value float64) {
		c := &r.dayColumns[n][2*period+int(kind-aboutDayPart)]
		if value == 0 {
			return
		}
		if *c == nil {
			*c = r.sheets[n].column(subject{about: kind, period: uint8(period)})
		}
		if last := len((*c).rows) - 1; last >= 0 && (*c).rows[last] == row {
			(*c).values[last] += value
		} else {
			(*c).add(row, value)
		}
	}
	period, withWhole := 0, hasWhole(m)
	r.measurer.Daily(m, w, func(day int, v metric.Value) {
		for period+1 < len(periods) && periods[period+1] <= day {
			period++
		}
		if m.Ratio == nil {
			v.Parts = [2]float64{v.Number, 1}
		}
		if hasValue(v.Parts[0] + v.Parts[1]) {
			if add(aboutDayPart, period, v.Parts[0]); withWhole {
				add(aboutDayWhole, period, v.Parts[1])
			}
		}
	})
}

// overDays returns the evidence of some days' parts and wholes, among the players before some place. A sum is for each of so many days.
func (m measurement) overDays(variant string, parts, wholes []float64, players int, days float64) abtest.Evidence {
	c, own := m.players[variant], m.values[variant]
	side := func(value func(place int) float64) *values {
		v := &values{Metric: own.Metric, raw: c.spread(nil, math.NaN()), share: own.share}
		for place := c.timed(); place < players; place++ {
			v.raw[place] = value(place)
		}
		if v.capped = v.raw; !v.share {
			v.capped, _ = capped(v.raw, Cap{Quantile: abtest.DefaultCap})
		}
		return v
	}
	v := side(func(place int) float64 {
		switch {
		case !hasWhole(own.Metric):
			return parts[place] / days
		case wholes[place] == 0:
			return math.NaN()
		}
		return parts[place] / wholes[place]
	})
	if own.Kind == metric.Ratio {
		v.parts = [2]*values{side(func(place int) float64 { return parts[place] }), side(func(place int) float64 { return wholes[place] })}
	}
	e, _ := m.evidence(c, v, variant, tamed)
	e.LowerIsBetter = m.direction(m.name) == metric.Lower
	return e
}

// followDays gives the primary metric's comparison its difference in each period that has ended for some players, and says if it fades.
func (m measurement) followDays(comparison *Comparison, variant string) {
	c, own := m.players[variant], m.values[variant]
	if m.name != m.study.followed || !own.HasDays() {
		return
	}
	column := func(kind about, period int) *column { return c.sheet[subject{about: kind, period: uint8(period)}] }
	last := len(periods) - 1
	for last >= 0 && column(aboutDayPart, last) == nil && column(aboutDayWhole, last) == nil {
		last--
	}
	bounds := m.rule.Among(last + 1)
	for i := 0; i <= last && i+1 < len(periods); i++ {
		e := m.overDays(variant, c.spread(column(aboutDayPart, i), 0), c.spread(column(aboutDayWhole, i), 0), c.waited(int64(periods[i+1])*metric.Day), float64(periods[i+1]-periods[i]))
		if j := judged(e, bounds, false); j.CI != nil {
			comparison.ByDay = append(comparison.ByDay, Day{Day: periods[i], Days: periods[i+1] - periods[i], Players: e.Observations, Baseline: e.Baseline, Difference: *j.Estimate, CI: *j.CI})
		}
	}
	// What happens once, or only stands at some level, has fewer late days for having happened early.
	if own.boolean || own.Aggregate == "max" || own.Aggregate == "last" || m.direction(m.name) == metric.Unstated {
		return
	}
	var later []abtest.Evidence
	var from []int
	parts, wholes := c.spread(nil, 0), c.spread(nil, 0)
	for i := last; i > 0; i-- {
		c.each(column(aboutDayPart, i), func(place int32, v float64) { parts[place] += v })
		c.each(column(aboutDayWhole, i), func(place int32, v float64) { wholes[place] += v })
		if !slices.Contains(laterPeriods, periods[i]) {
			continue
		}
		begun := int64(periods[i]) * metric.Day
		players, days := c.waited(begun+1), 0.0
		timed := c.players[min(c.timed(), players):players]
		for _, p := range timed {
			days += float64(min(c.until, c.reach)-p.Start-begun) / metric.Day / float64(len(timed))
		}
		later, from = append(later, m.overDays(variant, parts, wholes, players, days)), append(from, periods[i])
	}
	slices.Reverse(later)
	if i := abtest.Fades(later); i >= 0 {
		comparison.Fades = &Fading{From: from[len(from)-1-i], Judged: judged(later[i], bounds, false)}
	}
}
