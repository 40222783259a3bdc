package web

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/report"
)

const changeNote = "A change is called clear only when its always-valid interval leaves out zero. That holds however often you look, but not for hunting through many metrics."

// builtInRates are the built-in metrics that are shares without being booleans.
var builtInRates = []string{"acceptance_rate", "completion_rate", "abandon_rate"}

func (v experimentView) role(metric string) string {
	switch {
	case metric == v.Verdict.Primary:
		return "Primary"
	case slices.Contains(v.Verdict.Guardrails, metric):
		return "Guardrail"
	}
	return ""
}

// metricLabel spells out a built-in metric. A studio's own stays as they named it.
func metricLabel(name string) string {
	if !slices.Contains(config.BuiltInMetrics, name) {
		return name
	}
	return strings.ToUpper(name[:1]) + strings.ReplaceAll(name[1:], "_", " ")
}

// scale is how a metric's values and differences are written.
type scale struct {
	share             bool
	value, difference func(float64) string
}

func scaleOf(name string, m *report.Metric) scale {
	// An imported table may have a column of the same name in other units.
	if m.Boolean || slices.Contains(builtInRates, name) && len(m.Edges) > 0 && m.Edges[len(m.Edges)-1] <= 1.5 {
		return scale{true, display.Percent, display.Points}
	}
	return scale{false, display.Number, display.Signed(display.Number)}
}

// lifts fills a panel with each metric of each variant against the control. It is nil if none has values.
func (v experimentView) lifts(p *panel, names []string, metrics map[string]*report.Metric) *panel {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return metrics[name].Edges == nil })
	if len(names) == 0 {
		return nil
	}
	t := display.NewTable(v.metricsSQL(names)).With(display.Words, "Metric", "Variant").With(display.Figures, "Players", "Mean")
	if !v.Paired {
		t.With(display.Figures, "Lift").With(display.Filed, "Lift low", "Lift high").With(display.Worded, "95% interval").With(display.Drawn, "")
	}
	t.With(display.Figures, "Difference").With(display.Filed, "Always-valid low", "Always-valid high", "Always-valid p").With(display.Worded, "Always-valid interval").With(display.Words, "Change")
	t.Minor("Players", "Always-valid interval").Grouped = true
	if !v.Paired {
		t.Minor("95% interval", "", "Difference")
	}
	reach := liftReach(names, metrics)
	for _, name := range names {
		m, s := metrics[name], scaleOf(name, metrics[name])
		for _, variant := range v.Variants {
			summary := m.Variants[variant]
			row := []display.Cell{{Text: metricLabel(name), Raw: name, Detail: v.role(name)}, v.variantCell(variant), display.Whole(summary.N), display.Figure(summary.Mean, s.value)}
			c := m.Comparisons[variant]
			if c == nil {
				row = append(row, make([]display.Cell, len(t.Columns)-len(row)-1)...)
				t.Row(append(row, display.Cell{Detail: "Control", Raw: "Control"})...)
				continue
			}
			change := v.change(name, variant, m)
			if !v.Paired {
				lift := cmp.Or(c.Lift, new(report.Effect))
				low, high := display.Bounds(lift.CI)
				row = append(row, display.Figure(lift.Estimate, display.Signed(display.Percent)), low, high, display.Cell{Text: display.Between(lift.CI, display.Signed(display.Percent))}, display.Cell{Span: liftSpan(lift, reach, change.Tone)})
			}
			valid := cmp.Or(c.AlwaysValid, new(report.Effect))
			low, high := display.Bounds(valid.CI)
			t.Row(append(row, display.Figure(c.Difference, s.difference), low, high, display.Figure(valid.P, display.PValue), display.Cell{Text: display.Between(valid.CI, s.difference)}, change)...)
		}
	}
	p.Table = t
	return p
}

// change says which way a variant moved a metric. It claims no more than the verdict would.
func (v experimentView) change(name, variant string, m *report.Metric) display.Cell {
	unclear := func(why string) display.Cell { return display.Cell{Detail: why, Raw: why} }
	up, down := display.Good, display.Bad
	if m.LowerIsBetter {
		up, down = display.Bad, display.Good
	}
	if name == v.Verdict.Primary && v.Verdict.Variants[variant].Outcome == report.Withheld { // nobody has said which way is better
		up, down = display.Neutral, display.Neutral
	}
	ci := cmp.Or(m.Comparisons[variant].AlwaysValid, new(report.Effect)).CI
	if name == v.Verdict.Primary && m == v.Metrics[name] {
		ci = v.Verdict.Variants[variant].CI
	}
	switch {
	case v.unhealthy():
		return unclear("Withheld")
	case min(m.Variants[variant].N, m.Variants[v.Control].N) < abtest.MinPlayers:
		return unclear("Too few")
	case ci != nil && ci[0] > 0:
		return display.Text("Higher").Toned(up)
	case ci != nil && ci[1] < 0:
		return display.Text("Lower").Toned(down)
	}
	return unclear("Not clear")
}

// liftReach is the lifts at the edges of the drawn intervals. One wild metric may not shrink the rest to nothing.
func liftReach(names []string, metrics map[string]*report.Metric) abtest.Interval {
	low, high := -0.02, 0.02
	for _, name := range names {
		for _, c := range metrics[name].Comparisons {
			if c.Lift != nil && c.Lift.CI != nil {
				low, high = min(low, c.Lift.CI[0]), max(high, c.Lift.CI[1])
			}
		}
	}
	return abtest.Interval{max(low, -1), min(high, 2)}
}

func liftSpan(lift *report.Effect, reach abtest.Interval, t display.Tone) *display.Span {
	if lift.CI == nil || lift.Estimate == nil {
		return nil
	}
	place := func(v float64) float64 { return 3 + 94*max(0, min(1, (v-reach[0])/(reach[1]-reach[0]))) }
	return &display.Span{From: place(lift.CI[0]), Width: place(lift.CI[1]) - place(lift.CI[0]), Dot: new(place(*lift.Estimate)), Rule: new(place(0)), Tone: cmp.Or(t, display.Neutral)}
}

// tests lists the classical tests, for readers who would quote them.
func (v experimentView) tests() *panel {
	t := display.NewTable(v.metricsSQL(v.MetricOrder)).With(display.Words, "Metric", "Variant", "Test").With(display.Figures, "Statistic", "p", "Holm p")
	t.Short = true
	for _, name := range v.MetricOrder {
		for _, variant := range v.treatments() {
			add := func(test string, statistic *float64, s report.Significance) {
				if s.P != nil {
					t.Row(display.Cell{Text: metricLabel(name), Raw: name}, v.variantCell(variant), display.Text(test), display.Figure(statistic, display.Number), display.Figure(s.P, display.PValue), display.Figure(s.Holm, display.PValue))
				}
			}
			switch c := v.Metrics[name].Comparisons[variant]; {
			case c.SignedRank != nil:
				add("Signed-rank V", c.SignedRank.V, c.SignedRank.Significance)
			case c.Proportions != nil:
				add("Proportions χ²", c.Proportions.ChiSquare, c.Proportions.Significance)
			case c.Welch != nil && c.MannWhitney != nil:
				add("Welch t", c.Welch.T, c.Welch.Significance)
				add("Mann-Whitney W", c.MannWhitney.W, c.MannWhitney.Significance)
			}
		}
	}
	if t.Rows == nil {
		return nil
	}
	return &panel{ID: "tests", Title: "Tests against " + v.Control, Note: "These, like the lift's 95% interval, hold for one look at a planned size.", Table: t}
}

func (v experimentView) distributions() *panel {
	p := &panel{ID: "distribution", Title: "Distribution by variant", Note: "How each variant's players spread over the values."}
	for i, name := range v.MetricOrder {
		m := v.Metrics[name]
		if m.Edges == nil {
			continue
		}
		s := scaleOf(name, m)
		c := &display.Chart{Kind: display.ColumnBars, About: "Players by " + name + " and variant", Percent: true, Up: "Share of players", Labels: binLabels(m, s)}
		t := display.NewTable(v.distributionSQL(name)).With(display.Words, "Variant").With(display.Figures, "Players", "Mean", "SD", "Min", "Q1", "Median", "Q3", "Max")
		for j, variant := range v.Variants {
			summary, bars := m.Variants[variant], display.Series{Name: variant, Swatch: display.Swatch(j)}
			for _, n := range summary.Histogram {
				bars.Y = append(bars.Y, display.Ratio(n, summary.N))
			}
			c.Series = append(c.Series, bars)
			row := []display.Cell{v.variantCell(variant), display.Whole(summary.N)}
			for _, value := range []*float64{summary.Mean, summary.SD, summary.Min, summary.Q1, summary.Median, summary.Q3, summary.Max} {
				row = append(row, display.Figure(value, s.value))
			}
			t.Row(row...)
		}
		p.Views = append(p.Views, &panel{ID: fmt.Sprint("distribution-", i+1), Title: metricLabel(name), Charts: []*display.Chart{c}, Table: t})
	}
	if p.Views == nil {
		return nil
	}
	return p
}

// binLabels names each bin by its edges, and says so where an outer bin also holds what lies beyond it.
func binLabels(m *report.Metric, s scale) []string {
	write := func(v float64) string { return strconv.FormatFloat(v, 'g', 10, 64) }
	if s.share {
		write = func(v float64) string { return display.Number(100*v) + "%" }
	}
	last := len(m.Edges) - 1
	labels := make([]string, last)
	for i, edge := range m.Edges[:last] {
		switch {
		case m.Boolean && edge == 0:
			labels[i] = "No"
		case m.Boolean:
			labels[i] = "Yes"
		case counts(m) && m.Edges[i+1] == edge+1:
			labels[i] = write(edge)
		case counts(m):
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

// counts reports whether a metric's bins and totals are whole numbers, as those of a count are.
func counts(m *report.Metric) bool {
	values := slices.Clone(m.Edges)
	for _, summary := range m.Variants {
		values = append(values, summary.Sum)
	}
	return !slices.ContainsFunc(values, func(v float64) bool { return v != math.Trunc(v) })
}

func (v experimentView) timelines(names []string) *panel {
	p := &panel{ID: "over-time", Title: "Effect over time", Note: "Among the players who had joined by then, with the always-valid interval."}
	for i, name := range names {
		m := v.Metrics[name]
		s := scaleOf(name, m)
		c := &display.Chart{
			Kind: display.Lines, About: "The difference in " + name + " as players joined", Points: s.share, Time: true, Zero: true,
			Up: "Difference from " + display.Shorten(v.Control, 30),
		}
		t := display.NewTable(v.timelineSQL(name)).With(display.Words, "Variant", "Joined by").With(display.Figures, "Players", "Difference", "Low", "High")
		for j, variant := range v.treatments() {
			line := display.Series{Name: variant, Swatch: display.Swatch(j + 1)}
			for _, at := range m.Comparisons[variant].Timeline {
				line.X, line.Y = append(line.X, float64(at.Time.UnixMilli())), append(line.Y, &at.Difference)
				line.Low, line.High = append(line.Low, at.CI[0]), append(line.High, at.CI[1])
				t.Row(v.variantCell(variant), display.Moment(at.Time), display.Whole(at.Players), display.Figure(&at.Difference, s.difference), display.Figure(&at.CI[0], s.difference), display.Figure(&at.CI[1], s.difference))
			}
			if len(line.X) > 1 {
				c.Series = append(c.Series, line)
			}
		}
		if c.Series != nil {
			p.Views = append(p.Views, &panel{ID: fmt.Sprint("over-time-", i+1), Title: metricLabel(name), Charts: []*display.Chart{c}, Table: t})
		}
	}
	if p.Views == nil {
		return nil
	}
	return p
}
