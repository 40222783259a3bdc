package web

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/questlog/questlog/internal/display"
)

const daysDrawn = 30

// playedDays leaves out the days that a wrong clock has put in the future.
const playedDays = `FROM player_days
    WHERE day <= toDate(now('UTC')) AND player NOT IN (SELECT player FROM left_out)`

var daysQuery = newQuery(`
SELECT toString(day) AS Day, count() AS Players, countIf(day = first) AS New, countIf(day = last) AS "Not seen since",
    sum(sessions) AS Sessions, avg(playtime_minutes) AS "Minutes a player"
FROM (
    SELECT *, min(day) OVER (PARTITION BY player) AS first, max(day) OVER (PARTITION BY player) AS last
    ` + playedDays + `
)
GROUP BY Day
ORDER BY Day DESC
LIMIT ` + fmt.Sprint(daysDrawn))

type weekRow struct {
	Day      string  `ch:"Day"`
	Players  uint64  `ch:"Players"`
	New      uint64  `ch:"New"`
	Last     uint64  `ch:"Not seen since"`
	Sessions uint64  `ch:"Sessions"`
	Minutes  float64 `ch:"Minutes a player"`
}

// cohortsQuery groups players by an expression of their first day. A player counts towards a day once it is over.
func cohortsQuery(cohort string) query {
	return newQuery(`
SELECT toString(` + cohort + `) AS Cohort, count() AS Players,
    avgOrNullIf(has(days, first + 1), first + 1 <= over) AS "Day 1",
    avgOrNullIf(has(days, first + 3), first + 3 <= over) AS "Day 3",
    avgOrNullIf(has(days, first + 7), first + 7 <= over) AS "Day 7",
    avgOrNullIf(has(days, first + 14), first + 14 <= over) AS "Day 14",
    avgOrNullIf(has(days, first + 30), first + 30 <= over) AS "Day 30"
FROM (
    SELECT min(day) AS first, groupArray(day) AS days, least(max(max(day)) OVER (), toDate32(now('UTC')) - 1) AS over
    ` + playedDays + `
    GROUP BY player
)
GROUP BY Cohort
ORDER BY Cohort DESC
LIMIT 45`)
}

type cohortRow struct {
	Cohort  string   `ch:"Cohort"`
	Players uint64   `ch:"Players"`
	Day1    *float64 `ch:"Day 1"`
	Day3    *float64 `ch:"Day 3"`
	Day7    *float64 `ch:"Day 7"`
	Day14   *float64 `ch:"Day 14"`
	Day30   *float64 `ch:"Day 30"`
}

// activity returns the panels about who plays, or none if nobody has.
func (s *Site) activity(ctx context.Context) []*panel {
	p := &panel{ID: "activity", Title: "Players and sessions", Width: half}
	if err := s.awaitFacts(ctx); expected(err) {
		p.Empty, p.Width = "The stored events are being counted. If this stays, check that ingest is running.", ""
		return []*panel{p}
	}
	days, at, err := fetchKept[weekRow](ctx, s, daysQuery)
	if err != nil {
		return []*panel{s.fail(ctx, p, err), s.retention(ctx)}
	}
	if len(days) == 0 {
		return nil
	}
	p.Note = "By day, staff left out. Counted at " + at.UTC().Format(time.TimeOnly) + "."
	p.Table = display.NewTable(daysQuery.String()).With(display.Words, "Day").With(display.Figures, "Players", "New", "Not seen since", "Sessions", "Minutes a player")
	for _, d := range days {
		p.Table.Row(display.Text(d.Day), display.Whole(d.Players), display.Whole(d.New), display.Whole(d.Last), display.Whole(d.Sessions), display.Figure(&d.Minutes, display.Number))
	}
	calendar := calendarOf(days)
	p.Charts = activityCharts(calendar)
	return []*panel{{ID: "playing", Tiles: activityTiles(calendar, at)}, p, s.retention(ctx)}
}

// calendarOf returns a row for each of the days up to the latest, which comes first, whether or not anyone played.
func calendarOf(days []weekRow) []weekRow {
	latest, _ := time.Parse(time.DateOnly, days[0].Day) // ClickHouse wrote it
	calendar := make([]weekRow, daysDrawn)
	for back := range calendar {
		calendar[back].Day = latest.AddDate(0, 0, -back).Format(time.DateOnly)
		if i := slices.IndexFunc(days, func(d weekRow) bool { return d.Day == calendar[back].Day }); i >= 0 {
			calendar[back] = days[i]
		}
	}
	return calendar
}

func activityTiles(calendar []weekRow, now time.Time) []tile {
	latest, when, upTo := calendar[0], "today", "Up to today"
	if latest.Day != now.UTC().Format(time.DateOnly) {
		when, upTo = "on "+latest.Day, "Up to "+latest.Day
	}
	within := func(days int) tile {
		var players, newcomers uint64
		for _, d := range calendar[:days] {
			players, newcomers = players+d.Last, newcomers+d.New
		}
		return tile{Label: fmt.Sprintf("Players in %d days", days), Value: display.Commas(players), Detail: upTo + "; " + display.Commas(newcomers) + " new"}
	}
	return []tile{
		{Label: "Players " + when, Value: display.Commas(latest.Players), Detail: display.Commas(calendar[1].Players) + " the day before"},
		within(7), within(daysDrawn),
		{Label: "Sessions " + when, Value: display.Commas(latest.Sessions), Detail: display.Number(latest.Minutes) + " min a player"},
	}
}

func activityCharts(calendar []weekRow) []*display.Chart {
	const fewestDrawn = 14
	for len(calendar) > fewestDrawn && calendar[len(calendar)-1].Players == 0 {
		calendar = calendar[:len(calendar)-1]
	}
	players := &display.Chart{Kind: display.ColumnBars, Piled: true, Low: true, Up: "Players", About: "Returning and new players on each day", Series: []display.Series{
		{Name: "Returning", Swatch: display.Swatch(1)}, {Name: "New", Swatch: display.Swatch(2)},
	}}
	sessions := &display.Chart{Kind: display.ColumnBars, Low: true, Up: "Sessions", About: "Sessions on each day", Series: []display.Series{{Name: "Sessions", Swatch: display.Swatch(1)}}}
	for _, d := range slices.Backward(calendar) {
		day, _ := time.Parse(time.DateOnly, d.Day) // calendarOf wrote it
		players.Labels = append(players.Labels, day.Format("2 Jan"))
		players.Series[0].Y = append(players.Series[0].Y, new(float64(d.Players-d.New)))
		players.Series[1].Y = append(players.Series[1].Y, new(float64(d.New)))
		sessions.Series[0].Y = append(sessions.Series[0].Y, new(float64(d.Sessions)))
	}
	sessions.Labels = players.Labels
	return []*display.Chart{players, sessions}
}

func (s *Site) retention(ctx context.Context) *panel {
	p := &panel{ID: "retention", Title: "Retention by cohort", Width: half, Note: "Of the players who began then, the share who played so many days later."}
	for _, view := range []struct{ id, title, cohort string }{{"retention-by-day", "By day", "first"}, {"retention-by-week", "By week", "toMonday(first)"}} {
		q := cohortsQuery(view.cohort)
		cohorts, _, err := fetchKept[cohortRow](ctx, s, q)
		if err != nil {
			return s.fail(ctx, p, err)
		}
		t := display.NewTable(q.String()).With(display.Words, "Cohort").With(display.Figures, "Players", "Day 1", "Day 3", "Day 7", "Day 14", "Day 30")
		for _, c := range cohorts {
			t.Row(display.Text(c.Cohort), display.Whole(c.Players), shaded(c.Day1), shaded(c.Day3), shaded(c.Day7), shaded(c.Day14), shaded(c.Day30))
		}
		p.Views = append(p.Views, &panel{ID: view.id, Title: view.title, Table: t})
	}
	return p
}

// shaded darkens with the root of the share, as most retention is low.
func shaded(share *float64) display.Cell {
	c := display.Figure(share, display.WholePercent)
	if share != nil {
		c.Shade = int(math.Ceil(5 * math.Sqrt(*share)))
	}
	return c
}
