package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// layout puts a report on a page, with what decides the matter first.
type layout struct {
	*Report
	page
}

func (l layout) all() {
	l.heading(1, "Experiment "+l.Experiment)
	l.paragraph(l.introduction())

	l.heading(2, "Health")
	var checks []string
	for _, check := range l.Health {
		checks = append(checks, fmt.Sprintf("%s: %s", strings.ToUpper(string(check.Status)), check.Summary))
	}
	l.list(checks)

	l.heading(2, "Verdict")
	l.paragraph(l.Verdict.Summary)
	var verdicts []string
	for _, variant := range l.treatments() {
		if v, ok := l.Verdict.Variants[variant]; ok {
			verdicts = append(verdicts, v.Summary)
		}
	}
	if verdicts != nil {
		l.list(verdicts)
	}

	if slices.Max(append(slices.Collect(maps.Values(l.Players)), 0)) > 0 {
		l.metrics()
		l.questTypes()
		l.surveys()
		l.segments()
		l.feedback()
	}

	notes := slices.DeleteFunc(slices.Clone(l.Warnings), func(warning string) bool {
		return slices.ContainsFunc(l.Health, func(c Check) bool { return c.Summary == warning })
	})
	if len(notes) > 0 {
		l.heading(2, "Notes")
		l.list(notes)
	}
}

func (l layout) introduction() string {
	var players []string
	for _, variant := range l.Variants {
		players = append(players, fmt.Sprint(variant, " ", l.Players[variant]))
	}
	words := "No players."
	if players != nil {
		players[0] += " (the control)"
		words = "Players: " + strings.Join(players, ", ") + "."
	}
	words += fmt.Sprintf(" Left out: %d staff, %d switched.", l.Excluded.Staff, l.Excluded.Switched)
	for _, limit := range []struct {
		label string
		at    *time.Time
	}{{"Starts", l.Start}, {"Ends", l.End}, {"Events from", l.From}, {"Events before", l.To}} {
		if limit.at != nil {
			words += fmt.Sprintf(" %s %s UTC.", limit.label, strings.TrimSuffix(limit.at.UTC().Format(time.DateTime), " 00:00:00"))
		}
	}
	var orders []string
	for _, order := range slices.Sorted(maps.Keys(l.Orders)) {
		orders = append(orders, fmt.Sprint(order, " ", l.Orders[order]))
	}
	if orders != nil {
		words += " Orders of play: " + strings.Join(orders, ", ") + "."
	}
	return words
}

// metrics gives the verdict's metrics, playtime and acceptance in full, and the rest a line for each variant.
func (l layout) metrics() {
	var rest []string
	for _, name := range l.MetricOrder {
		role := ""
		switch {
		case name == l.Verdict.Primary:
			role = " (primary)"
		case slices.Contains(l.Verdict.Guardrails, name):
			role = " (guardrail)"
		case name != "acceptance_rate" && name != "playtime_minutes":
			rest = append(rest, name)
			continue
		}
		l.heading(2, name+role)
		l.summaries(l.Metrics[name])
		l.tests(l.Metrics[name])
	}
	if rest != nil {
		if len(rest) == len(l.MetricOrder) {
			l.heading(2, "Metrics")
		} else {
			l.heading(2, "Other metrics")
		}
		l.overview(rest, l.Metrics)
	}
}

func (l layout) summaries(m *Metric) {
	header := []string{"Variant", "Players", "Mean", "Median", "SD"}
	hasPooled := slices.ContainsFunc(l.Variants, func(v string) bool { return m.Variants[v].Pooled != nil })
	if hasPooled {
		header = append(header, "Pooled")
	}
	var rows [][]string
	for _, variant := range l.Variants {
		s := m.Variants[variant]
		rows = append(rows, []string{variant, strconv.Itoa(s.N), number(s.Mean), number(s.Median), number(s.SD), number(s.Pooled)}[:len(header)])
	}
	l.table(1, header, rows)
}

func (l layout) tests(m *Metric) {
	header := []string{"Against " + l.Control, "Test", "Difference", "95% interval", "p", "Holm p"}
	if len(l.Variants) < 3 {
		header = header[:len(header)-1]
	}
	var rows [][]string
	for _, variant := range l.treatments() {
		c := m.Comparisons[variant]
		add := func(test, difference, ci string, s Significance) {
			adjusted := ""
			if s.Holm != nil {
				adjusted = pValue(s.Holm)
			}
			rows = append(rows, []string{variant, test, difference, ci, pValue(s.P), adjusted}[:len(header)])
			variant = ""
		}
		addEffect := func(test string, e *Effect, write func(*float64) string) {
			if e != nil {
				add(test, write(e.Estimate), interval(e.CI, write), Significance{P: e.P})
			}
		}
		addEffect("Always-valid", c.AlwaysValid, signed)
		if t := c.SignedRank; t != nil {
			add(fmt.Sprintf("Signed-rank, V = %s, %s", statistic(t.V), count(t.Pairs, "pair")), signed(t.MedianDifference), "", t.Significance)
			continue
		}
		if t := c.Proportions; t != nil {
			add("Proportions", signed(c.Difference), interval(t.CI, signed), t.Significance)
		} else {
			add("Welch, t = "+number(c.Welch.T), signed(c.Difference), interval(c.Welch.CI, signed), c.Welch.Significance)
			add("Mann-Whitney, W = "+statistic(c.MannWhitney.W), signed(c.HodgesLehmann.Estimate), interval(c.HodgesLehmann.CI, signed), c.MannWhitney.Significance)
		}
		addEffect("Relative lift", c.Lift, percent)
		addEffect("Pooled", c.Pooled, signed)
		if c.CUPED != nil {
			addEffect(fmt.Sprintf("CUPED, %.0f%% less variance", 100*c.CUPED.VarianceReduction), &c.CUPED.Effect, signed)
		}
	}
	if rows != nil {
		l.table(2, header, rows)
	}
}

// overview gives each variant of each metric a line. It leaves out metrics with no values.
func (l layout) overview(names []string, metrics map[string]*Metric) {
	header := []string{"Metric", "Variant", "Players", "Mean", "Median", "Difference", "95% interval", "p", "Rank p"}
	note := "The interval and p are Welch's, or for a boolean the test of proportions; rank p is Mann-Whitney's."
	if l.Paired {
		header = slices.Delete(header, 6, 8)
		note = "Rank p is the signed-rank test's."
	}
	var rows [][]string
	for _, name := range names {
		m := metrics[name]
		if m.Edges == nil {
			continue
		}
		for _, variant := range l.Variants {
			s := m.Variants[variant]
			row := []string{name, variant, strconv.Itoa(s.N), number(s.Mean), number(s.Median)}
			switch c := m.Comparisons[variant]; {
			case c == nil:
			case c.SignedRank != nil:
				row = append(row, signed(c.Difference), pValue(c.SignedRank.P))
			case c.Proportions != nil:
				row = append(row, signed(c.Difference), interval(c.Proportions.CI, signed), pValue(c.Proportions.P))
			default:
				row = append(row, signed(c.Difference), interval(c.Welch.CI, signed), pValue(c.Welch.P), pValue(c.MannWhitney.P))
			}
			rows, name = append(rows, row), ""
		}
	}
	l.table(2, header, rows)
	l.paragraph(note + " These are for one look, and are not adjusted for the many comparisons.")
}

func (l layout) questTypes() {
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(l.QuestTypes)) {
		row := []string{name}
		for _, variant := range l.Variants {
			cell := absent
			if q := l.QuestTypes[name][variant]; q.AcceptanceRate != nil {
				cell = fmt.Sprintf("%.1f%% (%d/%d)", 100**q.AcceptanceRate, q.Accepted, q.Shown)
			}
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	if rows != nil {
		l.heading(2, "Acceptance by quest type")
		l.table(1, append([]string{"Type"}, l.Variants...), rows)
	}
}

func (l layout) surveys() {
	var rows [][]string
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(l.Surveys)) {
		label := name
		if q, ok := l.Questions[name]; ok {
			texts = append(texts, strings.TrimSuffix(name+": "+q.Text, ": ")+map[bool]string{true: " (agreeing is bad)"}[q.AgreeIsBad])
		}
		for _, variant := range l.Variants {
			s := l.Surveys[name][variant]
			row := []string{label, variant, strconv.Itoa(s.N)}
			for _, n := range s.Counts {
				row = append(row, strconv.Itoa(n))
			}
			if row = append(row, number(s.Median)); s.MannWhitney != nil {
				row = append(row, pValue(s.MannWhitney.Holm), s.Favours)
			} else if s.SignedRank != nil {
				row = append(row, pValue(s.SignedRank.Holm), s.Favours)
			}
			rows, label = append(rows, row), ""
		}
	}
	if rows == nil {
		return
	}
	l.heading(2, "Survey (1 is strongly disagree, 5 strongly agree)")
	l.table(2, []string{"Question", "Variant", "Answers", "1", "2", "3", "4", "5", "Median", "Holm p", "Favours"}, rows)
	if texts != nil {
		l.list(texts)
	}
}

func (l layout) segments() {
	for _, s := range l.Segments {
		l.heading(2, fmt.Sprintf("Players whose %s is %s", l.By, map[string]string{"low": "below 0.5", "high": "0.5 or more", "unknown": "unknown"}[s.Name]))
		l.overview(l.MetricOrder, s.Metrics)
	}
}

func (l layout) feedback() {
	const most = 10
	for _, variant := range l.Variants {
		f := l.Feedback[variant]
		if f.Total == 0 {
			continue
		}
		var items []string
		for _, remark := range f.Latest[:min(most, len(f.Latest))] {
			items = append(items, remark.Player+": "+remark.Text)
		}
		title := "Feedback from " + variant
		if len(items) < f.Total {
			title += fmt.Sprintf(" (the latest %d of %d)", len(items), f.Total)
		}
		l.heading(2, title)
		l.list(items)
	}
}
