package report

import (
	"math"
	"slices"

	"github.com/questlog/questlog/abtest"
)

// pooled is a ratio of totals in each variant where it exists.
type pooled map[string]abtest.Moments

func (c cohort) pool(parts, wholes []float64) pooled {
	p := pooled{}
	for variant, units := range c.byVariant {
		var totals abtest.Ratio
		for _, u := range units {
			if part, whole := parts[u.row], wholes[u.row]; !math.IsNaN(part + whole) {
				totals.Add(part, whole)
			}
		}
		if ratio, err := totals.Moments(); err == nil {
			p[variant] = ratio
		}
	}
	return p
}

func (p pooled) rate(variant string) *float64 {
	if ratio, ok := p[variant]; ok {
		return &ratio.Mean
	}
	return nil
}

func (p pooled) compare(variant, control string) (*Effect, error) {
	d, err := abtest.Difference(p[variant], p[control])
	if err != nil {
		return new(Effect), err
	}
	return effect(d), nil
}

// pool adds the pooled form of a rate.
func (m measurement) pool(metric *Metric) {
	totals, ok := ratios[m.name]
	parts, wholes := m.people.metrics[totals[0]], m.people.metrics[totals[1]]
	if !ok || parts == nil || wholes == nil {
		return
	}
	p := m.cohort.pool(m.people.spread(parts), m.people.spread(wholes))
	for variant, summary := range metric.Variants {
		summary.Pooled = p.rate(variant)
	}
	if m.Paired { // the delta method takes the variants' players to be different people
		return
	}
	for _, variant := range m.treatments() {
		var err error
		metric.Comparisons[variant].Pooled, err = p.compare(variant, m.Control)
		m.present(err)
	}
}

func (b *builder) countQuestTypes(c cohort) {
	b.QuestTypes = map[string]map[string]*QuestType{}
	for _, name := range b.commonest("quest types", b.people.shown) {
		counts := func(t table) []float64 {
			t[name].zeroIfAbsent = true
			return b.people.spread(t[name])
		}
		shown, accepted, submitted := counts(b.people.shown), counts(b.people.accepted), counts(b.people.submitted)
		if !slices.ContainsFunc(shown, func(n float64) bool { return n > 0 }) {
			continue // players met it only outside the experiment
		}
		p, subject := c.pool(accepted, shown), "quests of type "+name
		b.QuestTypes[name] = map[string]*QuestType{}
		for _, variant := range b.Variants {
			total := func(byRow []float64) (n int) {
				for _, v := range valuesOf(c.byVariant[variant], byRow) {
					n += int(v)
				}
				return n
			}
			q := &QuestType{Shown: total(shown), Accepted: total(accepted), Submitted: total(submitted), AcceptanceRate: p.rate(variant)}
			var err error
			if q.AcceptanceRate == nil {
				err = abtest.ErrEmpty
			} else if variant != b.Control && !b.Paired {
				q.Pooled, err = p.compare(variant, b.Control)
			}
			b.gaps.present(subject, err)
			b.QuestTypes[name][variant] = q
		}
	}
}
