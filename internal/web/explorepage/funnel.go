package explorepage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/explore"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/ui"
	"github.com/questlog/questlog/metric"
)

// pickedFunnel is the name of one whose steps are picked on the page.
const pickedFunnel = "picked steps"

// funnelName is empty if the steps are picked.
func (e *request) funnelName() string {
	names := e.Config.Current().Document.Names(config.Funnels)
	if len(names) == 0 || e.URL.Query().Has("funnel") || e.asked.Has("step") {
		return e.asked.Get("funnel")
	}
	return names[0]
}

func (e *request) layOutFunnel() {
	name := e.funnelName()
	if names := e.Config.Current().Document.Names(config.Funnels); len(names) > 0 || name != "" {
		e.form.Fields = append(e.form.Fields, ui.Field{Name: "funnel", Label: "Funnel", Value: name, Choices: append(ui.Choices(names...), ui.Choice{Value: "", Label: "Pick steps"})})
	}
	within := []ui.Choice{{Value: "", Label: "No limit"}, {Value: "1h", Label: "An hour"}, {Value: "1d", Label: "A day"}, {Value: "7d", Label: "A week"}, {Value: "30d", Label: "30 days"}}
	e.form.Fields = append(e.form.Fields, ui.Field{Name: "within", Label: "Time allowed", Value: e.asked.Get("within"), Choices: within})
	if name != "" {
		return
	}
	steps, _ := explore.ParseQuery(e.only("step")) // any text is a step
	for i := range min(max(len(steps.Steps)+1, 4), metric.MaxSteps) {
		var step metric.Step
		if i < len(steps.Steps) {
			step = steps.Steps[i]
		}
		e.form.Steps = append(e.form.Steps, []ui.Field{
			ui.Picker("step", fmt.Sprint("Step ", i+1), step.Event, "None", e.names.Types),
			{Name: "where", Label: "Only where", Type: "text", Value: step.Where, Hint: "event.level == 1"},
		})
	}
}

func (e *request) funnel(ctx context.Context) error {
	name := cmp.Or(e.funnelName(), pickedFunnel)
	if e.page.Kicker, e.page.Title = "Explore", display.Shorten(name, 100); e.funnelName() == "" && len(e.query.Steps) < 2 {
		e.page.Title, e.page.Lead = "a funnel", "Where do players drop out?"
		e.page.Add(&ui.Panel{ID: "nobody", Empty: "Pick two or more steps above, in the order that players should reach them."})
		return nil
	}
	f, err := cachedAnswer(e, "funnel/"+name, e.asked, func() (*explore.Funnel, error) { return e.Explorer.Funnel(ctx, name, e.query) })
	if err != nil {
		return err
	}
	var steps []metric.Step
	changed := maps.Clone(e.asked)
	for _, s := range f.All.Steps {
		steps = append(steps, metric.Step{Event: s.Event, Where: s.Where})
		changed["step"] = append(changed["step"][:len(steps)-1:len(steps)-1], explore.StepText(steps[len(steps)-1]))
	}
	if e.query.Steps == nil {
		e.page.Links = append(e.page.Links, ui.Anchor{Label: "Change the steps", URL: exploreLink(changed, "funnel", "")})
	}
	if e.introduce(f.Scope, "v1/funnels/"+url.PathEscape(name)); f.All.Steps[0].Players == 0 {
		e.addEmpty("None of these players took the first step.")
		return nil
	}
	_, definition, _ := metric.NewFunnel(steps) // it has just been followed
	shown := shownFunnel{f, func() *display.Table { return eventInputsTable(f.Scope, f.To.Add(e.query.Within), definition) }}
	e.page.Add(shown.finding(), shown.steps(), e.funnelGroups(shown), shown.byDay())
	if e.query.Steps != nil && backend.MayEdit(e.Request) {
		e.page.Add(e.saveFunnelPanel(steps))
	}
	return nil
}

// saveFunnelPanel offers to put picked steps in the config.
func (e *request) saveFunnelPanel(steps []metric.Step) *ui.Panel {
	fields := []ui.Field{{Name: "new", Label: "Name", Type: "text", Hint: "onboarding"}}
	for i, step := range steps {
		fields = append(fields, ui.Hidden(fmt.Sprintf("steps.%d.event", i), step.Event), ui.Hidden(fmt.Sprintf("steps.%d.where", i), step.Where))
	}
	return &ui.Panel{
		ID: "keep", Title: "Keep this funnel", Note: "The team will find it in the list, and finishing it can be an experiment's metric.",
		Actions: []ui.Action{ui.NewAction(e.Config.Current(), config.Funnels, "Add it to the config", fields...)},
	}
}

type shownFunnel struct {
	*explore.Funnel
	// table returns an empty one, with the SQL of the funnel's events.
	table func() *display.Table
}

// stepWords names the ith step for a sentence.
func (f shownFunnel) stepWords(i int) string {
	return fmt.Sprintf("step %d (%s)", i+1, display.Shorten(explore.StepText(metric.Step{Event: f.All.Steps[i].Event, Where: f.All.Steps[i].Where}), 80))
}

func (f shownFunnel) stepCell(i int) display.Cell {
	s := f.All.Steps[i]
	cell := display.Text(fmt.Sprint(i+1, ". ", s.Event)).Over(display.Shorten(s.Where, 120))
	cell.Raw = fmt.Sprint(i+1, ". ", explore.StepText(metric.Step{Event: s.Event, Where: s.Where}))
	return cell
}

func (f shownFunnel) finding() *ui.Panel {
	steps := f.All.Steps
	last := steps[len(steps)-1]
	entered := display.Plural(steps[0].Players, strings.TrimPrefix(f.Players+" player", explore.AllPlayers+" "))
	p := &ui.Panel{ID: "finding", Verdict: &ui.Verdict{Tone: display.Neutral, Summary: fmt.Sprintf("%s of %s reached the last step.", display.Percent(*last.Share), entered)}}
	if i := slices.IndexFunc(steps, func(s explore.Step) bool { return s.LosesMost }); i >= 0 {
		p.Points = append(p.Points, display.Point{Tone: display.Doubt, Text: fmt.Sprintf("The largest drop is at %s, which %s of those who came that far did not reach: %s.",
			f.stepWords(i), display.Percent(1-*steps[i].Conversion), display.Plural(steps[i].Lost, "player"))})
	}
	for _, g := range f.Groups {
		for i, s := range g.Steps {
			if s.Elsewhere != nil {
				p.Points = append(p.Points, display.Point{Tone: display.Bad, Text: fmt.Sprintf("Where the %s is %s, %s loses %s, against %s elsewhere.",
					display.Shorten(f.By, 40), display.Shorten(g.Group, 60), f.stepWords(i), display.Percent(1-*s.Conversion), display.Percent(1-*s.Elsewhere))})
			}
		}
	}
	return p
}

// withSteps adds the columns of stepCells.
func withSteps(t *display.Table) *display.Table {
	return t.With(display.Figures, "Players", "Of the first step").With(display.Drawn, "").With(display.Figures, "Of the step before").With(display.Filed, "Low", "High").
		With(display.Figures, "Lost").With(display.Worded, "Usual wait").With(display.Filed, "Median seconds").With(display.Words, "Marks")
}

func stepCells(s explore.Step, first bool) []display.Cell {
	bar := display.Share(s.Share)
	low, high := display.Bounds(s.ConversionInterval)
	cells := []display.Cell{display.Whole(s.Players), display.Figure(s.Share, display.Percent), {Span: bar.Span}}
	if first {
		return append(cells, make([]display.Cell, 7)...)
	}
	var mark display.Cell
	switch {
	case s.Elsewhere != nil:
		mark = display.Text("Worse than elsewhere").Toned(display.Bad)
	case s.LosesMost:
		mark = display.Text("Loses most").Toned(display.Doubt)
	}
	return append(cells, display.Figure(s.Conversion, display.Percent).Over(display.Between(s.ConversionInterval, display.WholePercent)), low, high,
		display.Whole(s.Lost), display.Figure(s.MedianSeconds, formatWait), display.Figure(s.MedianSeconds, display.Number), mark)
}

// formatWait writes some seconds in the unit that suits them.
func formatWait(seconds float64) string {
	switch {
	case seconds < 90:
		return fmt.Sprintf("%.0f s", seconds)
	case seconds < 90*60:
		return fmt.Sprintf("%.0f min", seconds/60)
	case seconds < 48*3600:
		return fmt.Sprintf("%.0f hours", seconds/3600)
	}
	return fmt.Sprintf("%.0f days", seconds/86400)
}

func (f shownFunnel) steps() *ui.Panel {
	p := &ui.Panel{ID: "steps", Title: "Steps", Note: "A player counts at a step once they have taken it and all before it, in order.", Table: withSteps(f.table().With(display.Words, "Step"))}
	p.Table.Grouped = true
	for i, s := range f.All.Steps {
		p.Table.Row(append([]display.Cell{f.stepCell(i)}, stepCells(s, i == 0)...)...)
	}
	return p
}

// funnelGroups is nil unless the funnel is split.
func (e *request) funnelGroups(f shownFunnel) *ui.Panel {
	if f.Groups == nil {
		return nil
	}
	by := display.Shorten(f.By, 40)
	p := &ui.Panel{ID: "groups", Title: "By " + by, Note: "Each player is under the session in which they took the first step." + groupsNote(f.Scope, len(f.Groups)), Unfolded: true}
	c := &display.Chart{Kind: display.ColumnBars, Percent: true, About: "The share of each group's players who reached each step"}
	p.Charts, p.Table = []*display.Chart{c}, withSteps(f.table().With(display.Words, "Step", by))
	p.Table.Grouped = true
	for i, s := range f.All.Steps {
		c.Labels = append(c.Labels, fmt.Sprint(i+1, ". ", cmp.Or(strings.ReplaceAll(s.Where, "event.", ""), s.Event)))
		for j, g := range f.Groups {
			step := g.Steps[i]
			step.LosesMost = false // every group has such a step, if only by chance
			p.Table.Row(append([]display.Cell{f.stepCell(i), e.groupCell(j, g.Group)}, stepCells(step, i == 0)...)...)
			if i == 0 && j < groupsDrawn {
				c.Series = append(c.Series, display.Series{Name: g.Group, Swatch: display.Swatch(j + 1)})
			}
			if j < groupsDrawn {
				c.Series[j].Y = append(c.Series[j].Y, g.Steps[i].Share)
			}
		}
	}
	return p
}

func (f shownFunnel) byDay() *ui.Panel {
	p := &ui.Panel{ID: "by-day", Title: "By day", Note: "The share who reached each step, by the day on which they took the first. Those of the latest days have had less time."}
	c := &display.Chart{Kind: display.Lines, Time: true, Days: true, Zero: true, Percent: true, About: "The share who reached each step, by day"}
	p.Charts, p.Table = []*display.Chart{c}, f.table().With(display.Words, "Day")
	for i := range f.All.Steps {
		p.Table.With(display.Figures, fmt.Sprint("Step ", i+1))
		if last := len(f.All.Steps) - 1; i == 0 || i >= groupsDrawn && i < last {
			continue
		}
		line := display.Series{Name: fmt.Sprint("Step ", i+1), Swatch: display.Swatch(len(c.Series) + 1)}
		for _, day := range f.All.Days {
			line.X, line.Y = append(line.X, float64(dayOf(day.Day).UnixMilli())), append(line.Y, display.Ratio(day.Players[i], day.Players[0]))
		}
		c.Series = append(c.Series, line)
	}
	for _, day := range slices.Backward(f.All.Days) {
		cells := []display.Cell{display.Text(day.Day)}
		for _, players := range day.Players {
			cells = append(cells, display.Whole(players))
		}
		p.Table.Row(cells...)
	}
	return p
}
