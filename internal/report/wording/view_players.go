package wording

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/display"
)

// distributionsSection has a view for each metric. Text shows only the verdict's.
func (r *Report) distributionsSection() *Section {
	section := &Section{ID: "distribution", Title: "Distribution by variant", Note: "How each variant's players spread over the values."}
	for i, name := range r.MetricOrder {
		m := r.Metrics[name]
		if m.Edges == nil {
			continue
		}
		c := &display.Chart{Kind: display.ColumnBars, About: "Players by " + name + " and variant", Percent: true, Up: "Share of players", Labels: binLabels(m)}
		t := display.NewTable(r.queries.distribution(name)).With(display.Words, "Variant").With(display.Figures, "Players", "Mean", "SD", "Min", "Q1", "Median", "Q3", "Max")
		for j, variant := range r.Variants {
			summary, bars := m.Variants[variant], display.Series{Name: variant, Swatch: display.Swatch(j)}
			for _, n := range summary.Histogram {
				bars.Y = append(bars.Y, display.Ratio(n, summary.N))
			}
			c.Series = append(c.Series, bars)
			row, mean := []display.Cell{r.variantCell(variant), display.Whole(summary.N)}, summary.Mean
			if summary.N > 0 && (m.Ratio != nil || m.Percentile != 0) { // this table is of each player's own
				mean = new(summary.Sum / float64(summary.N))
			}
			for _, value := range []*float64{mean, summary.SD, summary.Min, summary.Q1, summary.Median, summary.Q3, summary.Max} {
				row = append(row, display.Figure(value, scaleOf(m).value))
			}
			t.Row(row...)
		}
		section.Views = append(section.Views, &Section{
			ID: fmt.Sprint("distribution-", i+1), Title: name, Charts: []*display.Chart{c}, Table: t, ChartOnly: m.Boolean || !r.Verdict.RestsOn(name),
		})
	}
	if section.Views == nil {
		return nil
	}
	section.ChartOnly = !slices.ContainsFunc(section.Views, func(s *Section) bool { return !s.ChartOnly })
	return section
}

// binLabels names each bin by its edges, and says so where an outer bin also holds what lies beyond it.
func binLabels(m *analysis.Metric) []string {
	write := func(v float64) string { return strconv.FormatFloat(v, 'g', 10, 64) }
	if m.Share {
		write = display.ShortPercent
	}
	last := len(m.Edges) - 1
	labels := make([]string, last)
	for i, edge := range m.Edges[:last] {
		switch {
		case m.Boolean && edge == 0:
			labels[i] = "No"
		case m.Boolean:
			labels[i] = "Yes"
		case isCount(m) && m.Edges[i+1] == edge+1:
			labels[i] = write(edge)
		case isCount(m):
			labels[i] = write(edge) + "–" + write(m.Edges[i+1]-1)
		default:
			labels[i] = strings.TrimSuffix(write(edge), "%") + "–" + write(m.Edges[i+1])
		}
	}
	for _, summary := range m.Variants {
		if summary.Min != nil && *summary.Min < m.Edges[0] {
			labels[0] = "< " + write(m.Edges[1])
		}
		if summary.Max != nil && *summary.Max > m.Edges[last] {
			labels[last-1] = "≥ " + write(m.Edges[last-1])
		}
	}
	return labels
}

// isCount reports whether a metric's bins and totals are whole numbers, as those of a count are.
func isCount(m *analysis.Metric) bool {
	values := slices.Clone(m.Edges)
	for _, summary := range m.Variants {
		values = append(values, summary.Sum)
	}
	return !slices.ContainsFunc(values, func(v float64) bool { return v != math.Trunc(v) })
}

func (r *Report) questTypesSection() *Section {
	if len(r.QuestTypes) == 0 {
		return nil
	}
	c := &display.Chart{Kind: display.ColumnBars, About: "Acceptance of each type of quest, by variant", Percent: true, Labels: slices.Sorted(maps.Keys(r.QuestTypes))}
	t := display.NewTable(r.queries.questTypes()).With(display.Words, "Type", "Variant").With(display.Figures, "Shown", "Accepted", "Submitted", "Acceptance")
	t.Grouped = true
	for i, variant := range r.Variants {
		c.Series = append(c.Series, display.Series{Name: variant, Swatch: display.Swatch(i)})
	}
	for _, name := range c.Labels {
		for i, variant := range r.Variants {
			q := r.QuestTypes[name][variant]
			c.Series[i].Y = append(c.Series[i].Y, q.AcceptanceRate)
			t.Row(display.Text(name), r.variantCell(variant), display.Whole(q.Shown), display.Whole(q.Accepted), display.Whole(q.Submitted), display.Figure(q.AcceptanceRate, display.Percent))
		}
	}
	return &Section{ID: "quest-types", Title: "Acceptance by quest type", Note: "Of the quests shown, the share that players took.", Charts: []*display.Chart{c}, Table: t}
}

var answerNames = []string{"Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"}

func (r *Report) surveysSection() *Section {
	if len(r.Surveys) == 0 {
		return nil
	}
	section := &Section{ID: "survey", Title: "Survey", Note: "Each player's last answer, from 1 (strongly disagree) to 5 (strongly agree).", Key: answerNames}
	t := display.NewTable(r.queries.surveys()).With(display.Words, "Question", "Variant").
		With(display.Figures, "Answers", "1", "2", "3", "4", "5", "Median", "Holm p").With(display.Words, "Agreement")
	section.Table, t.Grouped = t, true
	for _, name := range slices.Sorted(maps.Keys(r.Surveys)) {
		question := r.Questions[name]
		c := &display.Chart{Kind: display.Likert, Title: cmp.Or(question.Text, name), Caption: r.surveyCaption(name), About: "Answers by variant", Percent: true, Labels: r.Variants}
		for i, answer := range answerNames {
			c.Series = append(c.Series, display.Series{Name: answer, Swatch: i + 1})
		}
		for _, variant := range r.Variants {
			s := r.Surveys[name][variant]
			row := []display.Cell{display.Text(name), r.variantCell(variant), display.Whole(s.N)}
			for i, n := range s.Counts {
				c.Series[i].Y, row = append(c.Series[i].Y, display.Ratio(n, s.N)), append(row, display.Whole(n))
			}
			var adjusted, change display.Cell
			switch {
			case s.MannWhitney != nil:
				adjusted, change = display.Figure(s.MannWhitney.Holm, display.PValue), r.changeCell(s.Judged)
			case s.SignedRank != nil:
				adjusted, change = display.Figure(s.SignedRank.Holm, display.PValue), r.changeCell(s.Judged)
			}
			t.Row(append(row, display.Figure(s.Median, display.Number), adjusted, change)...)
		}
		section.Charts = append(section.Charts, c)
	}
	return section
}

func (r *Report) surveyCaption(question string) string {
	var findings []string
	for _, variant := range r.Treatments() {
		how := map[analysis.Change]string{analysis.Improved: "does better", analysis.Harmed: "does worse", analysis.Higher: "is agreed with more", analysis.Lower: "is agreed with less"}
		if words, moved := how[r.Surveys[question][variant].Judged.Change]; moved {
			findings = append(findings, fmt.Sprintf("%s %s than %s.", variant, words, r.Control))
		}
	}
	if findings == nil && !r.Untrusted() {
		findings = []string{"No clear difference."}
	}
	if r.Questions[question].AgreeIsBad {
		findings = append([]string{"Agreeing is bad."}, findings...)
	}
	return strings.Join(findings, " ")
}

func (r *Report) feedbackSections() (sections []*Section) {
	const inText = 10
	for i, variant := range r.Variants {
		f := r.Feedback[variant]
		if f.Total == 0 {
			continue
		}
		s := &Section{ID: fmt.Sprint("feedback-", i+1), Title: "Feedback from " + variant, Note: "Of " + display.Plural(f.Total, "remark") + ", the newest first."}
		s.Table = display.NewTable(r.queries.feedback(variant)).With(display.Words, "Remark", "Player").With(display.Filed, "Time")
		s.Table.Short = true
		for _, remark := range f.Latest {
			s.Table.Row(display.Cell{Text: display.Shorten(remark.Text, 2000), Raw: remark.Text, Prose: true},
				display.Player(remark.Player).Over(remark.Time.UTC().Format("2 Jan 15:04")), display.Moment(remark.Time))
			if len(s.Lines) < inText {
				s.Lines = append(s.Lines, remark.Player+": "+remark.Text)
			}
		}
		sections = append(sections, s)
	}
	return sections
}
