package wording

import (
	"cmp"
	"fmt"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/display"
)

// horizonsSection shows how far each of the verdict's metrics has come towards the players at which its answer is due.
func (r *Report) horizonsSection() *Section {
	t := display.NewTable(r.queries.values(r.Verdict.Metrics())).With(display.Words, "Metric", "Variant").
		With(display.Figures, "Players", "Horizon", "Progress").With(display.Drawn, "")
	t.Grouped, t.Derived = true, true
	for _, name := range r.Verdict.Metrics() {
		for _, variant := range r.Treatments() {
			v := cmp.Or(r.Verdict.Variants[variant], new(analysis.VariantVerdict))
			h := v.Guardrails[name].Horizon
			if name == r.Verdict.Primary {
				h = v.Horizon
			}
			if h != nil {
				t.Row(r.metricCell(name), r.variantCell(variant), display.Whole(r.JudgedOf(name, variant).Evidence.Observations), display.Whole(h.Players),
					display.Figure(new(min(h.Progress, 1)), roughPercent), display.Cell{Span: &display.Span{From: 3, Width: 94 * min(h.Progress, 1), Rule: new(97.0), Tone: display.Neutral}})
			}
		}
	}
	if t.Rows == nil {
		return nil
	}
	return &Section{ID: "horizon", Title: "Progress", Table: t, Note: fmt.Sprintf(
		"The horizon is how many players, in a variant and the control together, it should take to settle a gain of %s or a guardrail's margin. If planned_players is set, it is that. A larger change gets its verdict well before 100%%.",
		display.ShortPercent(r.Verdict.Lift))}
}

// daysSection draws the primary metric's difference by the days since each player's assignment.
func (r *Report) daysSection() *Section {
	name := r.Verdict.Primary
	m := r.Metrics[name]
	if m == nil {
		return nil
	}
	c := &display.Chart{
		Kind: display.Lines, About: "The difference in " + name + " by day since assignment", Points: m.Share, Zero: true,
		Across: "Days since assignment", Up: "Difference from " + display.Shorten(r.Control, 30),
	}
	t := display.NewTable("").With(display.Words, "Variant").With(display.Figures, "Day", "Players", "Control", "Difference", "Low", "High")
	t.Source = "The report's JSON has these under by_day."
	for i, variant := range r.Treatments() {
		line, s := display.Series{Name: variant, Swatch: display.Swatch(i + 1)}, scaleOf(m)
		for _, day := range m.Comparisons[variant].ByDay {
			line.X, line.Y = append(line.X, float64(day.Day)), append(line.Y, &day.Difference)
			line.Low, line.High = append(line.Low, day.CI[0]), append(line.High, day.CI[1])
			days := display.Whole(day.Day)
			if day.Days > 1 {
				days = days.Over(fmt.Sprint("to ", day.Day+day.Days-1))
			}
			t.Row(r.variantCell(variant), days, display.Whole(day.Players), display.Figure(&day.Baseline, s.value),
				display.Figure(&day.Difference, s.difference), display.Figure(&day.CI[0], s.difference), display.Figure(&day.CI[1], s.difference))
		}
		if len(line.X) > 1 {
			c.Series = append(c.Series, line)
		}
	}
	if c.Series == nil {
		return nil
	}
	return &Section{
		ID: "by-day", Title: "Effect by day since assignment", ChartOnly: true, Note: "Each day is among the players who have had it. An effect that falls away was novelty.",
		Views: []*Section{{ID: "by-day-1", Title: name, Charts: []*display.Chart{c}, Table: t}},
	}
}

// breakdownSections show the verdict's metrics by a field of their own events.
func (r *Report) breakdownSections() (sections []*Section) {
	for i, b := range r.Breakdowns {
		t := display.NewTable("").With(display.Words, "Value", "Variant").With(display.Figures, "Players with any", "Mean")
		t.Grouped, t.Source = true, "The report's JSON has these under breakdowns."
		for _, part := range b.Parts {
			for _, variant := range r.Variants {
				s := scaleOf(cmp.Or(r.Metrics[b.Metric], new(analysis.Metric)))
				var mean *float64
				if value, has := part.Mean[variant]; has {
					mean = &value
				}
				t.Row(display.Text(cmp.Or(part.Value, "(not sent)")), r.variantCell(variant), display.Whole(part.Players[variant]), display.Figure(mean, s.value))
			}
		}
		sections = append(sections, &Section{
			ID: fmt.Sprint("segment-events-", i+1), Title: fmt.Sprintf("%s by the %s of its events", b.Metric, b.Field), Table: t,
			Note: fmt.Sprintf("This is a description and not a cause: a variant may change which %s its players have. Each mean is over all of a variant's players.", b.Field),
		})
	}
	return sections
}
