package explorepage

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/explore"
	"github.com/questlog/questlog/internal/web/ui"
)

func (e *request) retention(ctx context.Context) error {
	e.page.Kicker, e.page.Title = "Explore", "retention"
	r, err := cachedAnswer(e, "retention", e.asked, func() (*explore.Retention, error) { return e.Explorer.Retention(ctx, e.query) })
	if err != nil {
		return err
	}
	if e.introduce(r.Scope, ""); r.All.Players == 0 {
		e.addEmpty("Nobody played for the first time in these days.")
		return nil
	}
	tiles := []ui.Tile{{Label: "New players", Value: display.Commas(r.All.Players), Detail: "Began in these days"}}
	for _, day := range []int{1, 7, 30} {
		f := r.All.Figures[slices.Index(explore.RetentionDays[:], day)]
		tiles = append(tiles, ui.Tile{Label: fmt.Sprint("Back on day ", day), Value: display.Figure(f.Value, display.Percent).Text, Detail: cmp.Or(likelyRange(f.Interval, display.Percent), "Nobody has had that long")})
	}
	cohorts := cohortsPanel(r.All, r.From, r.To)
	for i, g := range r.Groups {
		cohorts.Views = append(cohorts.Views, &ui.Panel{ID: fmt.Sprint("retention-of-", i+1), Title: display.Shorten(g.Name, 40) + ", by day", Table: cohortsTable("Cohort", g.Days, r.From, r.To)})
	}
	e.page.Add(&ui.Panel{ID: "figures", Tiles: tiles})
	e.page.Add(ui.SideBySide(e.retentionCurves(r), cohorts)...)
	return nil
}

func (e *request) retentionCurves(r *explore.Retention) *ui.Panel {
	const mostBands = 3
	p := &ui.Panel{ID: "curves", Title: "Who comes back", Note: "The share who played so many days after their first play."}
	c := &display.Chart{Kind: display.Lines, Percent: true, Zero: true, Across: "Day", About: "The share of players who played on each day after their first"}
	groups, heading := r.Groups, display.Shorten(r.By, 40)
	if groups == nil {
		groups, heading = []explore.Cohorts{r.All}, "Players of"
		groups[0].Name = "Everyone"
	} else {
		p.Title, p.Unfolded = "By "+heading, true
		p.Note += " Each is under what their first session had." + groupsNote(r.Scope, len(groups))
	}
	var rows []explore.Cohort
	for i, g := range groups {
		line := display.Series{Name: g.Name, Swatch: display.Swatch(i + 1)}
		for j, f := range g.Figures {
			if f.Value == nil {
				continue
			}
			if line.X, line.Y = append(line.X, float64(explore.RetentionDays[j])), append(line.Y, f.Value); len(groups) <= mostBands {
				line.Bands = append(line.Bands, f.Interval)
			}
		}
		if rows = append(rows, g.Cohort); i < groupsDrawn && line.X != nil {
			c.Series = append(c.Series, line)
		}
	}
	if p.Table = cohortsTable(heading, rows, r.From, r.To); c.Series != nil {
		p.Charts = []*display.Chart{c}
	}
	for i, g := range r.Groups {
		p.Table.Rows[i][0] = e.groupCell(i, g.Name)
	}
	return p
}

// cohortsPanel shows those who began between two times.
func cohortsPanel(c explore.Cohorts, from, to time.Time) *ui.Panel {
	return &ui.Panel{
		ID: "retention", Title: "Retention by cohort", Note: "Of the players who began then, the share who played so many days later. Each counts once that day is over for them.",
		Views: []*ui.Panel{
			{ID: "retention-by-day", Title: "By day", Table: cohortsTable("Cohort", c.Days, from, to)},
			{ID: "retention-by-week", Title: "By week", Table: cohortsTable("Cohort", c.Weeks, from, to)},
		},
	}
}

func cohortsTable(heading string, cohorts []explore.Cohort, from, to time.Time) *display.Table {
	t := inputsTable("sessions", "started_at", from, to.AddDate(0, 0, 1+slices.Max(explore.RetentionDays[:]))).With(display.Words, heading).With(display.Figures, "Players")
	for _, n := range explore.RetentionDays {
		day := fmt.Sprint("Day ", n)
		t.With(display.Figures, day).With(display.Filed, day+" of", day+" low", day+" high")
	}
	for _, c := range cohorts {
		cells := []display.Cell{display.Text(c.Name), display.Whole(c.Players)}
		for _, f := range c.Figures {
			low, high := display.Bounds(f.Interval)
			cell := shaded(f.Value)
			if f.Players > 0 && f.Players < c.Players {
				cell.Detail = "of " + display.Commas(f.Players)
			}
			cells = append(cells, cell, display.Whole(f.Players), low, high)
		}
		t.Row(cells...)
	}
	return t
}

// shaded darkens with the root of the share, as most retention is low.
func shaded(share *float64) display.Cell {
	c := display.Figure(share, display.WholePercent)
	if share != nil {
		c.Shade = int(math.Ceil(5 * math.Sqrt(*share)))
	}
	return c
}
