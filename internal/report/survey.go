package report

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/abtest"
)

func (b *builder) countSurveys(g group) {
	b.Surveys, b.Questions = map[string]map[string]*Survey{}, map[string]Question{}
	for _, name := range b.commonest("survey questions", b.people.answers) {
		question, described := b.definition.Surveys[name]
		if described {
			b.Questions[name] = Question(question)
		}
		subject, surveys := "question "+name, map[string]*Survey{}
		for _, variant := range b.Variants {
			c := g[variant]
			if surveys[variant] = countAnswers(c.sample(c.spread(c.answers[name]), variant)); surveys[variant].N == 0 {
				b.gaps.present(subject, abtest.ErrEmpty)
			}
		}

		var family []*Significance
		var tests []abtest.RankTest
		for _, variant := range b.treatments() {
			var test abtest.RankTest
			var err error
			s, c := surveys[variant], g[variant]
			byRow := c.spread(c.answers[name])
			evidence, _ := b.evidence(c, &metricValues{capped: byRow}, variant)
			evidence.LowerIsBetter = question.AgreeIsBad
			s.Judged = judged(evidence, b.boundsOfOthers(described, 1), described)
			if b.Paired {
				s.SignedRank, test, err = c.pairs(byRow, variant, b.Control).signedRank()
				family = append(family, &s.SignedRank.Significance)
			} else {
				s.MannWhitney, test, err = mannWhitney(c.sample(byRow, variant), c.sample(byRow, b.Control))
				family = append(family, &s.MannWhitney.Significance)
			}
			tests = append(tests, test)
			b.gaps.present(subject, err)
		}
		holm(slices.Clone(family))
		// Only the config can say whether agreeing is good.
		for i, variant := range b.treatments() {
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

// MaxFeedback is how many remarks a report lists for each variant. The view feedback has them all.
const MaxFeedback = 100

// loadFeedback fetches the text of the latest remarks.
func (b *builder) loadFeedback(ctx context.Context) error {
	b.Feedback = map[string]*Feedback{}
	for _, variant := range b.Variants {
		own := slices.DeleteFunc(slices.Clone(b.readings[variant].remarks), func(r remarkAt) bool { return r.unit.variant != variant })
		slices.SortFunc(own, func(x, y remarkAt) int {
			return cmp.Or(y.time.Compare(x.time), cmp.Compare(x.unit.player, y.unit.player))
		})
		feedback := &Feedback{Total: len(own), Latest: []Remark{}}
		if b.Feedback[variant] = feedback; len(own) == 0 {
			continue
		}
		var wanted [][2]string
		for _, r := range own[:min(len(own), MaxFeedback)] {
			wanted = append(wanted, [2]string{r.unit.player, r.time.Format("2006-01-02 15:04:05.000")})
		}
		list, err := json.Marshal(wanted)
		if err != nil {
			return err
		}
		var rows []struct {
			Player string    `ch:"player"`
			Time   time.Time `ch:"time"`
			Text   string    `ch:"text"`
		}
		if err := b.store.Select(ctx, &rows, `
			WITH JSONExtract({wanted:String}, 'Array(Tuple(String, String))') AS wanted
			SELECT player, remarks.time AS time, remarks.text AS text
			FROM page_facts FINAL
			ARRAY JOIN remarks
			WHERE player IN (SELECT arrayJoin(wanted).1) AND remarks.question = '' AND has(wanted, (player, toString(time)))
			ORDER BY time DESC, player, text
			LIMIT `+fmt.Sprint(MaxFeedback), clickhouse.Named("wanted", string(list))); err != nil {
			return fmt.Errorf("read the feedback: %w", err)
		}
		for _, row := range rows {
			feedback.Latest = append(feedback.Latest, Remark(row))
		}
	}
	return nil
}
