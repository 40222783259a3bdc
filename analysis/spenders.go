package analysis

import (
	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/metric"
)

// spendersOf returns nil unless the metric is spending: an amount that few players have, and that the studio has not capped.
func (m measurement) spendersOf(variant string) *abtest.Spenders {
	players, v := m.players[variant], m.values[variant]
	_, capped := m.design.Caps[m.name]
	isAmount := v.Kind == metric.Total && !v.BuiltIn && !v.boolean && (v.Field != "" || v.Sent() || v.SQL != "")
	if capped || !isAmount || m.direction(m.name) == metric.Lower {
		return nil
	}
	s, isSpending := abtest.SpendersOf(valuesAt(players.byVariant[variant], v.raw), valuesAt(players.byVariant[m.Control], v.raw))
	if !isSpending {
		return nil
	}
	return &s
}

// awaitSpenders returns the metric of the verdict's on which a win waits longest for large spenders, and the
// factor by which the players must grow for it. That is 1 if none waits.
func (b *builder) awaitSpenders(variant string) (slowest string, growth float64) {
	growth = 1
	for _, name := range b.Verdict.Metrics() {
		j := b.JudgedOf(name, variant)
		if j.spenders == nil {
			continue
		}
		lead := j.Evidence.Difference.Value
		if name != b.Verdict.Primary {
			lead += b.marginOf(name, j.Evidence.Level).Of(j.Evidence)
		}
		planned := b.rule.Planned > 0 && j.Evidence.Observations >= b.rule.Planned
		if own := j.spenders.Growth(lead, !planned && b.stillJoining(variant)); own > growth {
			slowest, growth = name, own
		}
	}
	return slowest, growth
}

// stillJoining reports whether a comparison is open, and has had a new player lately.
func (b *builder) stillJoining(variant string) bool {
	r, now := b.readings[variant], b.ComputedAt.UnixMilli()
	return r.until > now && r.timed() < len(r.players) && now-r.players[len(r.players)-1].Start < ProvisionalFor.Milliseconds()
}
