package wording

import (
	"fmt"
	"io"
	"slices"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/internal/display"
)

// A Plan is the players and days that an experiment needs for a verdict of better.
type Plan struct{ analysis.Plan }

// NewPlan puts a plan into words. Its first note is basis, which says whose data it goes by.
func NewPlan(sized *analysis.Plan, basis string) *Plan {
	p := &Plan{*sized}
	p.Notes = []string{basis}
	p.Summary = fmt.Sprintf("To show a gain of %s in %s, plan on %s in %d variants", display.ShortPercent(p.Lift), p.Metrics[0].Metric, display.Plural(p.Players, "player"), p.Variants)
	if p.Unit != "" {
		p.Summary += fmt.Sprintf(" (about %s of %s)", display.Plural(p.Units, "unit"), p.Unit)
	}
	if p.Days != nil {
		p.Summary += ", and " + display.Plural(*p.Days, "day")
	} else {
		p.Notes = append(p.Notes, "Too few new players have come lately to say how many days that takes.")
	}
	p.Summary += "."
	if hardest := slices.IndexFunc(p.Metrics, func(m analysis.PlannedMetric) bool { return m.Players == p.Players }); hardest > 0 {
		p.Summary += fmt.Sprintf(" It is the guardrail %s that needs so many: doubling its max_loss would take a quarter as many.", p.Metrics[hardest].Metric)
	}
	if p.Unguarded != nil {
		p.Notes = append(p.Notes, fmt.Sprintf("Nothing guards %s, which the game does not send.", display.List(p.Unguarded)))
	}
	p.Notes = append(p.Notes, fmt.Sprintf("That gives a chance of %s or more of the verdict better, if the gain is real and no guardrail moves. Set planned_players: %d.",
		display.WholePercent(p.Power), p.PlannedPlayers))
	return p
}

// WriteJSON writes the plan as indented JSON.
func (p *Plan) WriteJSON(w io.Writer) error { return plaintext.WriteJSON(w, p) }

// WriteText writes the plan for a terminal.
func (p *Plan) WriteText(w io.Writer) error {
	t := display.NewTable("").With(display.Words, "Metric", "Needs to").With(display.Figures, "Mean", "SD", "Players", "Days")
	for _, m := range p.Metrics {
		s := scaleOf(&analysis.Metric{Share: m.Share})
		aim, days := "show a gain of ", display.Cell{Text: display.Absent}
		if m.Guardrail {
			aim = "rule out a loss of "
		}
		if m.Days != nil {
			days = display.Whole(*m.Days)
		}
		t.Row(display.Text(m.Metric), display.Text(aim+s.size(m.Change)), display.Figure(&m.Mean, s.value), display.Figure(&m.SD, s.value), display.Whole(m.Players), days)
	}
	return write(w, new(textPage), func(page page) {
		page.paragraph(p.Summary)
		renderTable(page, t)
		page.list(p.Notes)
	})
}
