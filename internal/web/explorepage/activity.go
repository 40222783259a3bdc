package explorepage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/explore"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/ui"
)

// Activity returns the panels about who plays and what they spend, or none if nobody has played.
func (s *Pages) Activity(ctx context.Context) []*ui.Panel {
	p := &ui.Panel{ID: "activity", Title: "Players and sessions", Width: ui.Half}
	if err := s.AwaitFacts(ctx); backend.IsExpected(err) {
		p.Empty, p.Width = "The stored events are being counted. If this stays, check that ingest is running.", ""
		return []*ui.Panel{p}
	}
	o, at, err := backend.Cached(ctx, s.Results, "overview", func() (*explore.Overview, error) { return s.Explorer.Overview(ctx) })
	if err != nil {
		p.Width = ""
		return []*ui.Panel{s.Fail(ctx, p, err)}
	}
	if len(o.Days) == 0 {
		return nil
	}
	p.Note = "By day, staff left out. Counted at " + at.UTC().Format(time.TimeOnly) + "."
	if time.Since(o.DataUntil) > time.Hour {
		p.Note = "By day, staff left out. The data end at about " + o.DataUntil.Format("15:04 on 2 Jan 2006") + "."
	}
	p.Links = []ui.Anchor{{Label: "Explore", URL: ui.Link("explore", "metric", "sessions")}}
	p.Table = inputsTable("sessions", "started_at", o.From, o.To).With(display.Words, "Day").With(display.Figures, "Players", "New", "Not seen since", "Sessions", "Minutes a player")
	for _, d := range slices.Backward(o.Days) {
		if d.Players > 0 {
			p.Table.Row(display.Text(d.Day), display.Whole(d.Players), display.Whole(d.New), display.Whole(d.Last), display.Figure(d.Sessions.Total, display.Number), display.Figure(d.Minutes.Value, display.Number))
		}
	}
	p.Charts = activityCharts(drawnDays(o))

	cohorts := cohortsPanel(o.Cohorts, cmp.Or(o.CohortsFrom, o.FirstWeek), o.To)
	if cohorts.Width = ui.Half; !o.CohortsFrom.IsZero() {
		cohorts.Note += " These began on " + o.CohortsFrom.Format("2 Jan 2006") + " or later."
		cohorts.Links = []ui.Anchor{{Label: "All cohorts", URL: ui.Link("explore", "show", showRetention, "from", o.FirstWeek.Format(time.DateOnly))}}
	}
	return append([]*ui.Panel{{ID: "playing", Tiles: activityTiles(o, at)}, p, cohorts}, revenuePanels(o, at)...)
}

// drawnDays leaves out the first days, as far as nobody played on them.
func drawnDays(o *explore.Overview) []explore.ActiveDay {
	const fewest = 14
	days := o.Days
	for len(days) > fewest && days[0].Players == 0 {
		days = days[1:]
	}
	return days
}

// lastDay words the last of the days, as "today" or "on 8 Jan".
func lastDay(o *explore.Overview, now time.Time) (on, upTo string) {
	if day := o.Days[len(o.Days)-1].Day; day != now.UTC().Format(time.DateOnly) {
		return "on " + dayOf(day).Format("2 Jan"), "Up to " + dayOf(day).Format("2 Jan 2006")
	}
	return "today", "Up to today"
}

func activityTiles(o *explore.Overview, now time.Time) []ui.Tile {
	when, upTo := lastDay(o, now)
	latest, before := o.Days[len(o.Days)-1], o.Days[len(o.Days)-2]
	within := func(days int) ui.Tile {
		var players, newcomers int
		for _, d := range o.Days[len(o.Days)-days:] {
			players, newcomers = players+d.Last, newcomers+d.New
		}
		return ui.Tile{Label: fmt.Sprintf("Players in %d days", days), Value: display.Commas(players), Detail: upTo + "; " + display.Commas(newcomers) + " new"}
	}
	return []ui.Tile{
		{Label: "Players " + when, Value: display.Commas(latest.Players), Detail: display.Commas(before.Players) + " the day before"},
		within(7), within(explore.UsualDays),
		{Label: "Sessions " + when, Value: display.Number(*latest.Sessions.Total), Detail: display.Figure(latest.Minutes.Value, display.Number).Text + " min a player"},
	}
}

func activityCharts(days []explore.ActiveDay) []*display.Chart {
	players := &display.Chart{Kind: display.ColumnBars, Piled: true, Low: true, Up: "Players", About: "Returning and new players on each day", Series: []display.Series{
		{Name: "Returning", Swatch: display.Swatch(1)}, {Name: "New", Swatch: display.Swatch(2)},
	}}
	for _, d := range days {
		players.Labels = append(players.Labels, dayOf(d.Day).Format("2 Jan"))
		players.Series[0].Y = append(players.Series[0].Y, new(float64(d.Players-d.New)))
		players.Series[1].Y = append(players.Series[1].Y, new(float64(d.New)))
	}
	return []*display.Chart{players, dayColumns(days, "Sessions", func(d explore.ActiveDay) *float64 { return d.Sessions.Total })}
}

func dayColumns(days []explore.ActiveDay, name string, value func(explore.ActiveDay) *float64) *display.Chart {
	c := &display.Chart{Kind: display.ColumnBars, Low: true, Up: name, About: name + " on each day", Series: []display.Series{{Name: name, Swatch: display.Swatch(1)}}}
	for _, d := range days {
		c.Labels, c.Series[0].Y = append(c.Labels, dayOf(d.Day).Format("2 Jan")), append(c.Series[0].Y, value(d))
	}
	return c
}

// revenuePanels returns none unless the game has a revenue metric.
func revenuePanels(o *explore.Overview, now time.Time) []*ui.Panel {
	p := &ui.Panel{ID: "revenue", Title: "Revenue"}
	for _, note := range o.Notes {
		p.Points = append(p.Points, display.Point{Tone: display.Doubt, Text: note})
	}
	if o.Revenue == nil && p.Points == nil {
		return nil
	} else if o.Revenue == nil {
		return []*ui.Panel{p}
	}
	when, _ := lastDay(o, now)
	all, latest, before := o.Revenue.All, o.Days[len(o.Days)-1].Revenue, o.Days[len(o.Days)-2].Revenue
	in := " in " + display.Plural(int(o.To.Sub(o.Revenue.From).Hours())/24, "day")
	p.Note, p.Links = "The metric "+o.Revenue.Metric+" by day, staff left out.", []ui.Anchor{{Label: "Explore", URL: ui.Link("explore", "metric", o.Revenue.Metric)}}
	p.Table = eventInputsTable(o.Scope, o.To, o.Revenue.Definition).With(display.Words, "Day").With(display.Figures, "Revenue", "Payers", "For each active player")
	activeDays := 0
	for _, d := range slices.Backward(o.Days) {
		if f := d.Revenue; f.Players+f.Nonzero > 0 {
			p.Table.Row(display.Text(d.Day), display.Figure(f.Total, formatAmount), display.Whole(f.Nonzero), display.Figure(f.Value, display.Number))
			activeDays += f.Players
		}
	}
	days := drawnDays(o)
	p.Charts = []*display.Chart{
		dayColumns(days, "Revenue", func(d explore.ActiveDay) *float64 { return d.Revenue.Total }),
		dayColumns(days, "For each player", func(d explore.ActiveDay) *float64 { return d.Revenue.Value }),
	}
	return []*ui.Panel{{ID: "paying", Tiles: []ui.Tile{
		{Label: "Revenue " + when, Value: display.Figure(latest.Total, formatAmount).Text, Detail: display.Figure(before.Total, formatAmount).Text + " the day before"},
		{Label: "Revenue" + in, Value: formatAmount(*all.Total), Detail: formatAmount(*all.Total/float64(max(all.Nonzero, 1))) + " for each payer"},
		{Label: "Payers" + in, Value: display.Commas(all.Nonzero), Detail: display.Figure(display.Ratio(all.Nonzero, all.Players), display.Percent).Text + " of players"},
		{Label: "For each active player", Value: display.Figure(all.Value, formatAmount).Text, Detail: display.Number(*all.Total/float64(max(activeDays, 1))) + " for each day that they play"},
	}}, p}
}
