package explorepage

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/explore"
	"github.com/questlog/questlog/internal/web/ui"
)

func (e *request) metricName() string {
	usual := "sessions"
	if revenue := e.Config.Current().RevenueMetric; slices.Contains(e.names.Metrics, revenue) {
		usual = revenue
	}
	return cmp.Or(e.asked.Get("metric"), usual)
}

// shownMetric is a metric's figures, with the words for them.
type shownMetric struct {
	*explore.Metric
	// value names what a figure's value is, and write writes one.
	value string
	write func(float64) string
}

func (e *request) metric(ctx context.Context) error {
	name := e.metricName()
	e.page.Kicker, e.page.Title = "Explore", display.Shorten(name, 100)
	found, err := cachedAnswer(e, "metric/"+name, e.asked, func() (*explore.Metric, error) { return e.Explorer.Metric(ctx, name, e.query) })
	if err != nil {
		return err
	}
	m := shownMetric{found, "For each player", display.Number}
	switch {
	case m.Kind == explore.Share && m.Definition.Ratio != nil:
		m.value, m.write = "Average rate", display.Percent
	case m.Kind == explore.Share:
		m.value, m.write = "Share of players", display.Percent
	case m.Kind == explore.Ratio:
		m.value = display.Shorten(m.Definition.Ratio[0], 30) + " ÷ " + display.Shorten(m.Definition.Ratio[1], 30)
	case m.Kind == explore.Percentile:
		m.value = "Percentile " + display.Number(m.Definition.Percentile)
	}
	if e.introduce(m.Scope, "v1/metrics/"+url.PathEscape(name)); m.All.Players+m.All.Nonzero == 0 {
		e.addEmpty("Nobody has a value for this metric in these days.")
		return nil
	}
	e.page.Add(&ui.Panel{ID: "figures", Tiles: m.tiles()}, m.byDay(), e.metricGroups(m))
	return nil
}

// formatAmount writes a total: with its cents while they matter, and never as a power of ten.
func formatAmount(v float64) string {
	if size := max(v, -v); size >= 1 && size < 100 && v != float64(int(v)) {
		return fmt.Sprintf("%.2f", v)
	}
	return display.Number(v)
}

func likelyRange(interval *abtest.Interval, write func(float64) string) string {
	if interval == nil {
		return ""
	}
	return "Likely " + display.Between(interval, write)
}

func (m shownMetric) isOverThoseWhoPlayed() bool {
	return m.Definition.ZeroIfAbsent(m.Kind == explore.Share)
}

func (m shownMetric) tiles() (tiles []ui.Tile) {
	all, who := m.All, ui.Tile{Label: "Players", Value: display.Commas(m.All.Players), Detail: "Played in these days"}
	switch {
	case m.Cohorts:
		who.Detail = "Began in these days, and were followed long enough"
	case m.Kind == explore.Ratio:
		who.Detail = "Played in these days, or have a part in it"
	case !m.isOverThoseWhoPlayed():
		who.Detail = "Have a value in these days"
	}
	if all.Total != nil {
		tiles = append(tiles, ui.Tile{Label: "Total", Value: formatAmount(*all.Total), Detail: "From " + display.Plural(all.Nonzero, "player")})
	}
	return append(tiles, ui.Tile{Label: m.value, Value: display.Figure(all.Value, m.write).Text, Detail: likelyRange(all.Interval, m.write)}, who)
}

// table returns one with columns for a figure after those of some words.
func (m shownMetric) table(words ...string) *display.Table {
	until := m.To
	if m.Cohorts {
		until = until.Add(m.Definition.Wait())
	}
	t := eventInputsTable(m.Scope, until, m.Definition).With(display.Words, words...).With(display.Figures, "Players").With(display.Filed, "Players with any")
	if m.All.Total != nil {
		t.With(display.Figures, "Total")
	}
	return t.With(display.Figures, m.value).With(display.Filed, "Low", "High").With(display.Worded, "Likely range")
}

func (m shownMetric) cells(f explore.Figure) []display.Cell {
	cells := []display.Cell{display.Whole(f.Players), display.Whole(f.Nonzero)}
	if m.All.Total != nil {
		cells = append(cells, display.Figure(f.Total, formatAmount))
	}
	low, high := display.Bounds(f.Interval)
	return append(cells, display.Figure(f.Value, m.write), low, high, display.Text(display.Between(f.Interval, m.write)))
}

func (m shownMetric) byDay() *ui.Panel {
	p := &ui.Panel{ID: "by-day", Title: "By day", Note: "A day's figure is over those who played on it."}
	if m.Cohorts {
		p.Title, p.Note = "By first day", "It is counted from each player's first play, so a day is of those who began on it."
	} else if !m.isOverThoseWhoPlayed() {
		p.Note = "A day's figure is of what happened on it."
	}
	series := m.Groups
	if p.Table = m.table("Day", display.Shorten(m.By, 40)); series == nil {
		series, p.Table = []explore.Series{m.All}, m.table("Day")
	}
	for i, day := range slices.Backward(m.All.Days) {
		for _, s := range series {
			cells := []display.Cell{display.Text(day.Day)}
			if day.Partial {
				cells[0].Detail = "in part"
			}
			if m.Groups != nil {
				cells = append(cells, display.Text(s.Group))
			}
			p.Table.Row(append(cells, m.cells(s.Days[i].Figure)...)...)
		}
	}
	series = series[:min(len(series), groupsDrawn)]
	if m.Definition.Adds() && m.All.Total != nil {
		p.Charts = append(p.Charts, m.totalsChart(series))
	}
	p.Charts = append(p.Charts, m.valuesChart(series))
	return p
}

func dayOf(date string) time.Time {
	day, _ := time.Parse(time.DateOnly, date) // explore wrote it
	return day
}

// totalsChart piles up the groups that are drawn, and then all the rest, so that each column is the day's whole.
func (m shownMetric) totalsChart(series []explore.Series) *display.Chart {
	c := &display.Chart{Kind: display.ColumnBars, Piled: true, Title: "Total", About: "The total of " + m.Metric.Metric + " on each day"}
	rest := display.Series{Name: "The rest", Swatch: display.Swatch(0)}
	for _, day := range m.All.Days {
		c.Labels, rest.Y = append(c.Labels, dayOf(day.Day).Format("2 Jan")), append(rest.Y, new(*day.Total))
	}
	if last := m.All.Days[len(m.All.Days)-1]; last.Partial {
		c.Caption = "The last day is not complete."
	}
	for i, s := range series {
		drawn := display.Series{Name: cmp.Or(s.Group, "Total"), Swatch: display.Swatch(i + 1)}
		for j, day := range s.Days {
			drawn.Y, *rest.Y[j] = append(drawn.Y, day.Total), *rest.Y[j]-*day.Total
		}
		c.Series = append(c.Series, drawn)
	}
	if len(m.Groups) > len(series) {
		c.Series = append(c.Series, rest)
	}
	return c
}

func (m shownMetric) valuesChart(series []explore.Series) *display.Chart {
	const mostBands = 3
	c := &display.Chart{Kind: display.Lines, Time: true, Days: true, Zero: true, Percent: m.Kind == explore.Share, Title: m.value, About: m.value + ", by day"}
	if len(series) <= mostBands {
		c.Caption = "The band is the likely range."
	}
	for i, s := range series {
		line := display.Series{Name: cmp.Or(s.Group, m.Metric.Metric), Swatch: display.Swatch(i + 1)}
		for _, day := range s.Days {
			line.X, line.Y = append(line.X, float64(dayOf(day.Day).UnixMilli())), append(line.Y, day.Value)
			if len(series) <= mostBands {
				line.Bands = append(line.Bands, day.Interval)
			}
		}
		c.Series = append(c.Series, line)
	}
	return c
}

// metricGroups is nil unless the metric is split.
func (e *request) metricGroups(m shownMetric) *ui.Panel {
	if m.Groups == nil {
		return nil
	}
	p := &ui.Panel{ID: "groups", Title: "By " + display.Shorten(m.By, 40), Note: "What a player did counts under the session that they did it in, so one player can be in several rows."}
	if m.Cohorts {
		p.Note = "Each player is under what their first session had."
	}
	p.Note += groupsNote(m.Scope, len(m.Groups))
	p.Table = m.table(display.Shorten(m.By, 40)).With(display.Drawn, "")
	p.Table.Tall = true
	var figures []explore.Figure
	for _, g := range m.Groups {
		figures = append(figures, g.Figure)
	}
	for i, g := range m.Groups {
		p.Table.Row(slices.Concat([]display.Cell{e.groupCell(i, g.Group)}, m.cells(g.Figure), []display.Cell{scaleOf(figures...).cell(g.Figure)})...)
	}
	return p
}
