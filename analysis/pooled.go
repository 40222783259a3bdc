package analysis

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/metric"
)

// pooled is a part and a whole for each of a cohort's players, such as quests accepted and quests shown.
type pooled struct {
	*cohort
	parts, wholes []float64
}

// ratio is that of a variant's totals. Its N is 0 if there is none.
func (p pooled) ratio(variant string) abtest.Moments {
	var totals abtest.Ratio
	for _, place := range p.byVariant[variant] {
		if part, whole := p.parts[place], p.wholes[place]; !math.IsNaN(part + whole) {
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
func (m measurement) pool(figures *Metric) {
	rate := m.values[m.Control].Metric
	if rate.Kind != metric.Rate || !slices.Contains(m.MetricOrder, rate.Ratio[0]) || !slices.Contains(m.MetricOrder, rate.Ratio[1]) {
		return
	}
	var p pooled
	for _, variant := range m.Variants {
		if c := m.players[variant]; c != p.cohort {
			p = pooled{c, m.rawOf(c.reading, rate.Parts[0], 0), m.rawOf(c.reading, rate.Parts[1], 0)}
		}
		figures.Variants[variant].Pooled = p.rate(variant)
		if variant != m.Control && !m.Paired { // the delta method takes the variants' players to be different people
			var err error
			figures.Comparisons[variant].Pooled, err = p.compare(variant, m.Control)
			m.present(err)
		}
	}
}

func (b *builder) countQuestTypes(g group) {
	b.QuestTypes = map[string]map[string]*QuestType{}
	for _, name := range b.commonest("quest types", b.people.names(aboutShown)) {
		b.QuestTypes[name] = map[string]*QuestType{}
		var p pooled
		var submitted []float64
		for _, variant := range b.Variants {
			c := g[variant]
			counts := func(kind about) []float64 {
				all := c.spread(c.sheet[subject{about: kind, name: name}], 0)
				copy(all, slices.Repeat([]float64{math.NaN()}, c.timed()))
				return all
			}
			if c != p.cohort {
				p, submitted = pooled{c, counts(aboutAccepted), counts(aboutShown)}, counts(aboutSubmitted)
			}
			total := func(all []float64) int { return int(floats.Sum(valuesAt(c.byVariant[variant], all))) }
			q := &QuestType{Shown: total(p.wholes), Accepted: total(p.parts), Submitted: total(submitted), AcceptanceRate: p.rate(variant)}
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
