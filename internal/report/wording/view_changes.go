package wording

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/display"
)

const changeNote = "A change is clear only when its interval leaves out zero. The intervals hold however often you look, and allow for the number of metrics."

func (r *Report) metricCell(name string) display.Cell {
	c := display.Text(name)
	switch {
	case name == r.Verdict.Primary:
		c.Detail = "primary"
	case r.Verdict.RestsOn(name):
		c.Detail = "guardrail"
	}
	return c
}

// changesSection fills a section with each metric of each variant against the control, among
// the players who meet a condition in SQL. It is nil if no metric has values.
func (r *Report) changesSection(section *Section, names []string, metrics map[string]*analysis.Metric, condition string) *Section {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return metrics[name].Edges == nil })
	if len(names) == 0 {
		return nil
	}
	t := display.NewTable(r.queries.means(names, condition)).With(display.Words, "Metric", "Variant").With(display.Figures, "Players", "Mean", "Difference")
	if r.Paired {
		t = display.NewTable("").With(display.Words, "Metric", "Variant").
			With(display.Figures, "Pairs", "Mean", "Control's mean", "Difference", "Allowing for order")
	}
	t.With(display.Figures, "Lift").With(display.Filed, "Low", "High").With(display.Worded, "Likely range").With(display.Drawn, "").With(display.Words, "Change")
	t.Grouped = true
	reach := liftReach(names, metrics)
	for _, name := range names {
		m, s := metrics[name], scaleOf(metrics[name])
		for _, variant := range r.Variants {
			row := []display.Cell{r.metricCell(name), r.variantCell(variant)}
			summary, c := m.Variants[variant], m.Comparisons[variant]
			switch {
			case r.Paired && c == nil:
				continue
			case r.Paired && c.SignedRank == nil:
				row = append(row, display.Cell{}, display.Figure(summary.Mean, s.value), display.Figure(m.Variants[r.Control].Mean, s.value), display.Figure(c.Difference, s.difference))
			case r.Paired:
				row = append(row, pairCells(c, s)...)
			default:
				row = append(row, display.Whole(summary.N), display.Figure(summary.Mean, s.value))
			}
			if c == nil {
				row = append(row, make([]display.Cell, len(t.Columns)-len(row)-1)...)
				t.Row(append(row, display.Cell{Detail: "Control", Raw: "Control"})...)
				continue
			}
			j, change := c.Judged, r.changeCell(c.Judged)
			low, high := display.Bounds(j.CI)
			t.Row(append(row, r.differenceCell(m, variant), display.Figure(j.Lift, display.Signed(display.Percent)), low, high,
				display.Cell{Text: display.Between(j.CI, s.difference)}, display.Cell{Span: liftSpan(j, reach, change.Tone)}, change)...)
		}
	}
	section.Table = t
	return section
}

func pairCells(c *analysis.Comparison, s scale) []display.Cell {
	var variant, control *float64
	if c.PairMeans != nil {
		variant, control = &c.PairMeans.Variant, &c.PairMeans.Control
	}
	return []display.Cell{
		display.Whole(c.SignedRank.Pairs), display.Figure(variant, s.value), display.Figure(control, s.value), display.Figure(c.Difference, s.difference),
	}
}

// differenceCell gives the judged difference, and says why if it is not that of the means beside it.
func (r *Report) differenceCell(m *analysis.Metric, variant string) display.Cell {
	c, write := m.Comparisons[variant], scaleOf(m).difference
	cell := display.Figure(c.Judged.Estimate, write)
	x, y := m.Variants[variant].Mean, m.Variants[r.Control].Mean
	if r.Paired || x == nil || y == nil || cell.Text == write(*x-*y) {
		return cell
	}
	var reasons []string
	for reason, holds := range map[string]bool{
		"by phase": c.TestsPoolPhases, "capped": m.Cap != nil, "adjusted": c.Judged.VarianceReduction > 0,
		"while it ran": r.Apart[variant],
	} {
		if holds {
			reasons = append(reasons, reason)
		}
	}
	slices.Sort(reasons)
	return cell.Over(strings.Join(reasons, ", "))
}

// changeCell says which way a variant moved a metric.
func (r *Report) changeCell(j *analysis.Judged) display.Cell {
	tone, moved := map[analysis.Change]display.Tone{analysis.Improved: display.Good, analysis.Harmed: display.Bad, analysis.Higher: display.Neutral, analysis.Lower: display.Neutral}[j.Change]
	if !moved {
		why := map[analysis.Change]string{analysis.Unclear: "Not clear", analysis.FewPlayers: "Too few", analysis.Untrusted: "Withheld"}[j.Change]
		return display.Cell{Detail: why, Raw: why}
	}
	if r.ControlAssumed {
		tone = display.Neutral
	}
	if *j.Estimate < 0 {
		return display.Text("Lower").Toned(tone)
	}
	return display.Text("Higher").Toned(tone)
}

// liftReach is the lifts at the edges of the drawn intervals. One wild metric may not shrink the rest to nothing.
func liftReach(names []string, metrics map[string]*analysis.Metric) abtest.Interval {
	low, high := -0.02, 0.02
	for _, name := range names {
		for _, c := range metrics[name].Comparisons {
			if ci := c.Judged.LiftCI; ci != nil {
				low, high = min(low, ci[0]), max(high, ci[1])
			}
		}
	}
	return abtest.Interval{max(low, -1), min(high, 2)}
}

// liftSpan draws a lift's interval, with a rule at zero.
func liftSpan(j *analysis.Judged, reach abtest.Interval, tone display.Tone) *display.Span {
	if j.LiftCI == nil {
		return nil
	}
	return spanOf(j, reach, 0, tone)
}

func spanOf(j *analysis.Judged, reach abtest.Interval, rule float64, tone display.Tone) *display.Span {
	place := func(v float64) float64 { return 3 + 94*(reach.Clamp(v)-reach[0])/(reach[1]-reach[0]) }
	from := place(j.LiftCI[0])
	return &display.Span{From: from, Width: place(j.LiftCI[1]) - from, Dot: new(place(*j.Lift)), Rule: new(place(rule)), Tone: cmp.Or(tone, display.Neutral)}
}

// guardrailsSection holds each guardrail against its margin, which is the rule in its drawing.
func (r *Report) guardrailsSection() *Section {
	t := display.NewTable(r.queries.values(r.Verdict.Guardrails)).With(display.Words, "Guardrail", "Variant").
		With(display.Figures, "Lift", "Possible loss", "Allowed loss").With(display.Drawn, "").With(display.Words, "Standing")
	t.Grouped, t.Derived = true, true
	for _, name := range r.Verdict.Guardrails {
		for _, variant := range r.Treatments() {
			if r.Verdict.Variants[variant] == nil {
				continue
			}
			g := r.Verdict.Variants[variant].Guardrails[name]
			j, standing := r.JudgedOf(name, variant), standingCell(g)
			var drawing display.Cell
			if j.LiftCI != nil && g.MaxLoss != nil {
				margin, reach := -*g.MaxLoss, max(4**g.MaxLoss, 0.02)
				if j.Evidence.LowerIsBetter || g.EitherWay && *j.Lift > 0 {
					margin = *g.MaxLoss
				}
				drawing.Span = spanOf(j, abtest.Interval{-reach, reach}, margin, standing.Tone)
			}
			allowed := display.Figure(g.MaxLoss, display.ShortPercent)
			if g.InPoints {
				allowed = allowed.Over(shares.size(g.Margin))
			}
			t.Row(display.Text(name), r.variantCell(variant), display.Figure(j.Lift, display.Signed(display.Percent)),
				display.Figure(g.PossibleLoss, display.Percent), allowed, drawing, standing)
		}
	}
	if t.Rows == nil {
		return nil
	}
	return &Section{ID: "guardrails", Title: "Guardrails", Note: "A variant can win only once no guardrail's possible loss is more than it is allowed.", Table: t}
}

func standingCell(g analysis.GuardrailVerdict) display.Cell {
	switch {
	case g.Safety == abtest.Safe:
		return display.Text("Safe").Toned(display.Good)
	case g.Safety == abtest.Breached:
		return display.Text("Breached").Toned(display.Bad)
	case needs(g.Forecast) != "":
		return display.Text("Not settled").Toned(display.Doubt).Over("about " + needs(g.Forecast))
	}
	return display.Text("Not settled").Toned(display.Doubt)
}

func (r *Report) timelinesSection(names []string) *Section {
	section := &Section{ID: "over-time", Title: "Effect over time", Note: "Among the players who had joined by then, with its likely range.", ChartOnly: true}
	var marks []display.Mark
	for _, p := range r.Phases[min(1, len(r.Phases)):] {
		if p.From != nil {
			marks = append(marks, display.Mark{X: float64(p.From.UnixMilli()), Label: p.Summary})
		}
	}
	for i, name := range names {
		m, s := r.Metrics[name], scaleOf(r.Metrics[name])
		c := &display.Chart{
			Kind: display.Lines, About: "The difference in " + name + " as players joined", Points: m.Share, Time: true, Zero: true,
			Up: "Difference from " + display.Shorten(r.Control, 30), Marks: marks,
		}
		t := display.NewTable(r.queries.values([]string{name})).With(display.Words, "Variant", "Joined by").With(display.Figures, "Players", "Difference", "Low", "High")
		t.Derived = true
		for j, variant := range r.Treatments() {
			line := display.Series{Name: variant, Swatch: display.Swatch(j + 1)}
			for _, at := range m.Comparisons[variant].Timeline {
				line.X, line.Y = append(line.X, float64(at.Time.UnixMilli())), append(line.Y, &at.Difference)
				line.Low, line.High = append(line.Low, at.CI[0]), append(line.High, at.CI[1])
				t.Row(r.variantCell(variant), display.Moment(at.Time), display.Whole(at.Players),
					display.Figure(&at.Difference, s.difference), display.Figure(&at.CI[0], s.difference), display.Figure(&at.CI[1], s.difference))
			}
			if len(line.X) > 1 {
				c.Series = append(c.Series, line)
			}
		}
		if c.Series != nil {
			section.Views = append(section.Views, &Section{ID: fmt.Sprint("over-time-", i+1), Title: name, Charts: []*display.Chart{c}, Table: t})
		}
	}
	if section.Views == nil {
		return nil
	}
	return section
}

// testsSection lists the classical tests, for readers who would quote them.
func (r *Report) testsSection() *Section {
	t := display.NewTable(r.queries.values(r.MetricOrder)).With(display.Words, "Metric", "Variant", "Test").With(display.Figures, "Statistic", "Estimate").
		With(display.Filed, "Low", "High").With(display.Worded, "95% interval").With(display.Figures, "p")
	if len(r.Variants) > 2 {
		t.With(display.Figures, "Holm p")
	}
	t.Short, t.Grouped, t.Derived = true, true, true
	note := "These are of the raw values, and hold for a single look at one metric."
	pooled := false
	for _, name := range r.MetricOrder {
		for _, variant := range r.Treatments() {
			pooled = pooled || r.Metrics[name].Comparisons[variant].TestsPoolPhases
			for _, test := range r.classicalTests(name, variant) {
				if test.P == nil {
					continue
				}
				low, high := display.Bounds(test.CI)
				t.Row([]display.Cell{
					display.Text(name), r.variantCell(variant), display.Text(test.name), display.Figure(test.statistic, display.Statistic),
					display.Figure(test.Estimate, test.write), low, high, {Text: display.Between(test.CI, test.write)},
					display.Figure(test.P, display.PValue), display.Figure(test.holm, display.PValue),
				}[:len(t.Columns)]...)
			}
		}
	}
	if t.Rows == nil {
		return nil
	}
	if r.Unit != "" {
		note += " They take each player for independent, which the players of one " + r.Unit + " are not."
	}
	if pooled {
		note += " They pool the phases, and so mistake a difference between early and late players for an effect."
	}
	return &Section{ID: "tests", Title: "Classical tests against " + r.Control, Note: note, Table: t}
}

type classicalTest struct {
	name      string
	statistic *float64
	analysis.Effect
	holm  *float64
	write func(float64) string
}

// classicalTests returns a comparison's tests, and for the verdict's metrics its other estimates too.
func (r *Report) classicalTests(metric, variant string) (tests []classicalTest) {
	m := r.Metrics[metric]
	c, write := m.Comparisons[variant], scaleOf(m).difference
	add := func(name string, statistic, estimate *float64, ci *abtest.Interval, s analysis.Significance) {
		tests = append(tests, classicalTest{name, statistic, analysis.Effect{Estimate: estimate, CI: ci, P: s.P}, s.Holm, write})
	}
	middle := func(ci *abtest.Interval) *float64 {
		if ci == nil {
			return nil
		}
		return new((ci[0] + ci[1]) / 2)
	}
	switch {
	case c.SignedRank != nil:
		add("Signed-rank V", c.SignedRank.V, c.SignedRank.MedianDifference, nil, c.SignedRank.Significance)
		return tests
	case c.Welch == nil:
		return nil
	case c.Proportions != nil:
		add("Proportions χ²", c.Proportions.ChiSquare, middle(c.Welch.CI), c.Proportions.CI, c.Proportions.Significance)
	default:
		add("Welch t", c.Welch.T, middle(c.Welch.CI), c.Welch.CI, c.Welch.Significance)
		add("Mann-Whitney W", c.MannWhitney.W, c.HodgesLehmann.Estimate, c.HodgesLehmann.CI, c.MannWhitney.Significance)
	}
	if !r.Verdict.RestsOn(metric) {
		return tests
	}
	tests = append(tests, classicalTest{name: "Relative lift", Effect: *c.Lift, write: display.Signed(display.Percent)})
	if c.Pooled != nil {
		tests = append(tests, classicalTest{name: "Pooled over quests", Effect: *c.Pooled, write: write})
	}
	if c.CUPED != nil {
		name := fmt.Sprintf("CUPED, %s less variance", display.WholePercent(c.CUPED.VarianceReduction))
		tests = append(tests, classicalTest{name: name, Effect: c.CUPED.Effect, write: write})
	}
	return tests
}
