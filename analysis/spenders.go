package analysis

import (
	"slices"
	"sort"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/metric"
)

// joiningEndsAfter is how long with no new player shows that no more are coming.
const joiningEndsAfter = 2 * metric.Day

// mayBeSpending lists the verdict's metrics, and the numerator of a primary that is a ratio.
func (b *builder) mayBeSpending() []string {
	return append(b.Verdict.Metrics(), b.sourcesOf(b.Verdict.Primary)[0].Name)
}

// spendersOf returns nil unless the metric is spending: an amount that few players have, and that the studio has not capped.
func (m measurement) spendersOf(variant string) *abtest.Spenders {
	players, v := m.players[variant], m.values[variant]
	capped := m.design.Caps[m.name] != Cap{}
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
	for _, name := range b.mayBeSpending() {
		j := b.JudgedOf(name, variant)
		if j.spenders == nil {
			continue
		}
		lead := j.Evidence.Difference.Value
		if slices.Contains(b.Verdict.Guardrails, name) {
			lead += b.marginOf(name, j.Evidence.Level).Of(j.Evidence)
		}
		own := j.spenders.Growth(lead, b.stillJoining(variant))
		if b.rule.Planned > 0 { // the wait for players ends there
			own = min(own, max(j.spenders.Growth(lead, false), float64(b.rule.Planned)/float64(j.Evidence.Observations)))
		}
		if own > growth {
			slowest, growth = name, own
		}
	}
	return slowest, growth
}

// stillJoining reports whether a comparison is open, and has had a new player lately.
func (b *builder) stillJoining(variant string) bool {
	r, now := b.readings[variant], b.ComputedAt.UnixMilli()
	joined := sort.Search(len(r.players), func(i int) bool { return !r.players[i].FromTable && r.players[i].Start > now }) // the rest have fast clocks
	return r.until > now && r.timed() < joined && now-r.players[joined-1].Start < joiningEndsAfter
}
