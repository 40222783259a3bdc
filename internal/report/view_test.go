package report_test

import (
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/report"
)

// tablesAreTheirSQL runs the SQL under a report's tables, and compares each column of the result with the table's.
// Of a section's views it takes the first.
func (w *world) tablesAreTheirSQL(r built) {
	w.Helper()
	w.must(w.reports.Refresh(w.Context()))
	for _, section := range r.View().Sections {
		if section.Views != nil {
			section = section.Views[0]
		}
		if section.ID == "by-day-1" { // which no view has
			continue
		}
		result, err := w.store.QueryFormat(w.Context(), "JSONEachRow", section.Table.SQL)
		w.must(err)
		data, err := io.ReadAll(result)
		w.must(err)
		w.must(result.Close())
		lines := slices.Collect(strings.Lines(string(data)))
		// SQL has no row for no players. Their number is in the third column.
		rows := slices.DeleteFunc(section.Table.Rows, func(row []display.Cell) bool { return section.Table.Grouped && row[2].Raw == "0" })
		if len(lines) == 0 || !section.Table.Derived && len(lines) != len(rows) {
			w.Errorf("%s has %d rows, and its SQL gives %d:\n%s", section.ID, len(rows), len(lines), section.Table.SQL)
			continue
		}
		for i := 0; i < len(lines) && !section.Table.Derived; i++ {
			for name, got := range gjson.Parse(lines[i]).Map() {
				column := slices.IndexFunc(section.Table.Columns, func(c display.Column) bool { return c.Name == name })
				if column < 0 || !sameValue(rows[i][column], got) {
					w.Errorf("%s, row %d: the SQL gives %s = %s, and the table has %v", section.ID, i+1, name, got, rows[i])
				}
			}
		}
	}
}

func sameValue(cell display.Cell, got gjson.Result) bool {
	if want, err := strconv.ParseFloat(cell.Raw, 64); cell.Numeric && err == nil {
		return math.Abs(got.Float()-want) <= 1e-9*max(math.Abs(want), 1)
	}
	return got.String() == cell.Raw || cell.Text != "" && got.String() == cell.Text+".000"
}

func TestTheSQLUnderEachTableGivesIt(t *testing.T) {
	w := newStorageWorld(t)
	w.declare(-day, "staff: [a0]\nmetrics: {spent: {event: purchase, field: price}, bought: {sql: \"countIf(type = 'purchase')\"}, "+
		"basket: {ratio: [spent, bought]}, dear: {event: purchase, field: price, percentile: 90}}\nsurveys: {fun: {text: It was fun.}}")
	for v, variant := range []string{"a", "it's b"} {
		for n := range 30 {
			player := variant + strconv.Itoa(n)
			w.send(player, -time.Hour, "player_profile", "'traits':{'bold':%v}", float64(n%2))
			w.assign(player, "e", variant, 0)
			for _, after := range []time.Duration{0, day, 7 * day} {
				w.play(player, after, 1+n%3, time.Duration(n+v)*time.Minute)
				w.send(player, after, "survey_response", "'question':'fun','value':%d", 1+(n+int(after/day))%5)
				if n%4 == v {
					w.send(player, after, "metric", "'name':'gold','value':%d", n)
					w.send(player, after, "purchase", "'price':%d", n)
					w.send(player, after, "feedback", "'text':'day %d'", after/day)
				}
			}
			w.send(player, 9*day, "session_start", "")
		}
	}
	w.report("e", report.Options{})
	w.tablesAreTheirSQL(w.report("e", report.Options{By: "bold", Control: "it's b"}))
	for _, section := range w.report("e", report.Options{From: opening.Add(day)}).View().Sections {
		if section.Table != nil && section.Table.SQL != "" {
			t.Errorf("the stored players are not those of %s, which has the SQL %s", section.ID, section.Table.SQL)
		}
	}
}

func TestThePageAdvisesOptionsAndTheTerminalFlags(t *testing.T) {
	w := newWorld(t)
	w.assign("p", "e", "a", 0)
	w.assign("p", "e", "b", time.Hour)
	r := w.report("e", report.Options{})
	r.says("use --paired")
	if got := r.PageView().Health[1].Text; !strings.HasSuffix(got, "tick Paired under Options.") {
		t.Errorf("the page says %q", got)
	}
}
