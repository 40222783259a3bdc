package report

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/abtest"
)

// pooled is a part and a whole for each of a cohort's rows, such as quests accepted and quests shown.
type pooled struct {
	*cohort
	parts, wholes []float64
}

// ratio is that of a variant's totals. Its N is 0 if there is none.
func (p pooled) ratio(variant string) abtest.Moments {
	var totals abtest.Ratio
	for _, u := range p.byVariant[variant] {
		if part, whole := p.parts[u.row], p.wholes[u.row]; !math.IsNaN(part + whole) {
			totals.Add(part, whole)
		}
	}
	moments, _ := totals.Moments() // the callers tell by N
	return moments
}

func (p pooled) rate(variant string) *float64 {
	if ratio := p.ratio(variant); ratio.N > 0 {
		return &ratio.Mean
	}
	return nil
}

func (p pooled) compare(variant, control string) (*Effect, error) {
	d, err := abtest.Difference(p.ratio(variant), p.ratio(control))
	if err != nil {
		return new(Effect), err
	}
	return effect(d), nil
}

// pool adds the pooled form of a rate.
func (m measurement) pool(metric *Metric) {
	totals, ok := ratios[m.name]
	if !ok || m.people.metrics[totals[0]] == nil || m.people.metrics[totals[1]] == nil {
		return
	}
	for _, variant := range m.Variants {
		c := m.players[variant]
		p := pooled{c, c.spread(c.metrics[totals[0]]), c.spread(c.metrics[totals[1]])}
		metric.Variants[variant].Pooled = p.rate(variant)
		if variant != m.Control && !m.Paired { // the delta method takes the variants' players to be different people
			var err error
			metric.Comparisons[variant].Pooled, err = p.compare(variant, m.Control)
			m.present(err)
		}
	}
}

func (b *builder) countQuestTypes(g group) {
	b.QuestTypes = map[string]map[string]*QuestType{}
	for _, name := range b.commonest("quest types", b.people.shown) {
		if !slices.ContainsFunc(b.people.shown[name].values, func(n float64) bool { return n > 0 }) {
			continue // players met it only outside the experiment
		}
		b.QuestTypes[name] = map[string]*QuestType{}
		for _, variant := range b.Variants {
			c := g[variant]
			counts := func(t table) []float64 {
				s := *cmp.Or(t[name], new(series))
				s.zeroIfAbsent = true
				return c.spread(&s)
			}
			total := func(byRow []float64) int { return int(floats.Sum(valuesOf(c.byVariant[variant], byRow))) }
			p := pooled{c, counts(c.accepted), counts(c.shown)}
			q := &QuestType{Shown: total(p.wholes), Accepted: total(p.parts), Submitted: total(counts(c.submitted)), AcceptanceRate: p.rate(variant)}
			var err error
			if q.AcceptanceRate == nil {
				err = abtest.ErrEmpty
			} else if variant != b.Control && !b.Paired {
				q.Pooled, err = p.compare(variant, b.Control)
			}
			b.gaps.present("quests of type "+name, err)
			b.QuestTypes[name][variant] = q
		}
	}
}
