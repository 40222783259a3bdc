package report

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/display"
)

// planDays is how many of the latest days a plan learns from, where no experiment has players to go by.
const planDays = 14

// A Plan is the players and days that an experiment needs for a verdict of better.
type Plan struct{ analysis.Plan }

// Plan sizes an experiment from the stored data, under the rule that will judge it. An experiment, unless its id is empty, gives whatever
// the options leave out, and once it has players its control's are the ones to go by. The config and the errors are those of Report.
func (s *Service) Plan(ctx context.Context, given *config.Config, id string, o analysis.PlanOptions) (*Plan, error) {
	ctx, l, err := s.begin(ctx, given)
	if err != nil {
		return nil, err
	}
	var t *task
	if id != "" {
		t, err = s.load(ctx, l, id, Options{})
	}
	d, badConfig := l.designs.of(id)
	if err = errors.Join(err, badConfig); err != nil {
		return nil, err
	}
	own := t != nil && t.CanPlan()
	if !own {
		if t, err = l.loadEveryone(ctx, d); err != nil {
			return nil, err
		}
	}
	sized, err := t.Plan(&d.Design, o, l.now)
	if err != nil {
		return nil, err
	}
	p := &Plan{*sized}
	if p.Notes = []string{fmt.Sprintf("This goes by the %s of %s in %s.", display.Plural(p.GoesBy, "player"), p.Control, id)}; !own {
		p.Notes[0] = fmt.Sprintf("This goes by the %s who played in the last %d days of the data, as if all would qualify.", display.Plural(p.GoesBy, "player"), planDays)
	}
	p.summarise()
	return p, nil
}

// loadEveryone measures all who played lately, as if each had been enrolled when they first did.
func (l *loader) loadEveryone(ctx context.Context, d *design) (*task, error) {
	everyone := *d
	everyone.ID, everyone.Revisions, everyone.Layer = "everyone", nil, nil
	t, err := l.newTask(ctx, &everyone, Options{})
	if err != nil {
		return nil, err
	}
	people, err := l.ReadLatePlayers(ctx, everyone.ID, planDays)
	if err == nil {
		t.Enrol(people)
		err = l.analyse(ctx, []*task{t})
	}
	return t, errors.Join(err, t.err)
}

func (p *Plan) summarise() {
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
}

// WriteJSON writes the plan as indented JSON.
func (p *Plan) WriteJSON(w io.Writer) error { return writeJSON(w, p) }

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
