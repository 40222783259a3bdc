package analysis

import (
	"cmp"
	"math"
	"slices"

	"github.com/questlog/questlog/abtest"
)

func (b *builder) countSurveys(g group) {
	b.Surveys, b.Questions = map[string]map[string]*Survey{}, map[string]Question{}
	for _, name := range b.commonest("survey questions", b.people.names(aboutAnswer)) {
		question, described := b.design.Questions[name]
		if described {
			b.Questions[name] = question
		}
		answers := func(c *cohort) []float64 {
			return c.spread(c.sheet[subject{about: aboutAnswer, name: name}], math.NaN())
		}
		subject, surveys := "question "+name, map[string]*Survey{}
		for _, variant := range b.Variants {
			c := g[variant]
			if surveys[variant] = countAnswers(c.sample(answers(c), variant)); surveys[variant].N == 0 {
				b.gaps.present(subject, abtest.ErrEmpty)
			}
		}

		var family []*Significance
		var tests []abtest.RankTest
		for _, variant := range b.Treatments() {
			var test abtest.RankTest
			var err error
			s, c := surveys[variant], g[variant]
			all := answers(c)
			evidence := b.evidenceOf(c, all, variant)
			evidence.LowerIsBetter = question.AgreeIsBad
			s.Judged = judged(evidence, b.boundsOfOthers(described, 1), described)
			if b.Paired {
				s.SignedRank, test, err = c.pairs(all, variant, b.Control).signedRank()
				family = append(family, &s.SignedRank.Significance)
			} else {
				s.MannWhitney, test, err = mannWhitney(c.sample(all, variant), c.sample(all, b.Control))
				family = append(family, &s.MannWhitney.Significance)
			}
			tests = append(tests, test)
			b.gaps.present(subject, err)
		}
		holm(slices.Clone(family))
		// Only the config can say whether agreeing is good.
		for i, variant := range b.Treatments() {
			if p := family[i].Holm; described && p != nil && *p < alpha {
				if surveys[variant].Favours = b.Control; (tests[i].Z > 0) != question.AgreeIsBad {
					surveys[variant].Favours = variant
				}
			}
		}
		b.Surveys[name] = surveys
	}
}

func countAnswers(sorted []float64) *Survey {
	s := &Survey{N: len(sorted)}
	for _, answer := range sorted {
		s.Counts[int(answer)-1]++
	}
	if s.N > 0 {
		s.Median, s.Mean = new(abtest.Quantile(sorted, 0.5)), new(abtest.Describe(sorted).Mean)
	}
	return s
}

// listRemarks finds when each variant's players sent feedback.
func (b *builder) listRemarks() {
	b.Remarks = map[string][]Remark{}
	for _, variant := range b.Variants {
		var own []Remark
		r := b.readings[variant]
		r.each(r.sheet[subject{about: aboutFeedback}], func(place int32, time float64) {
			if p := r.players[place]; p.Variant == variant {
				own = append(own, Remark{Player: p.ID(), Time: timeOf(int64(time))})
			}
		})
		slices.SortFunc(own, func(x, y Remark) int { return cmp.Or(y.Time.Compare(x.Time), cmp.Compare(x.Player, y.Player)) })
		b.Remarks[variant] = own
	}
}
