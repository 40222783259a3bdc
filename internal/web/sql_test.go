package web_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/questlog/questlog/internal/app/apptest"
)

// shownTable is a table as the browser has it, with its values in full.
type shownTable struct {
	ID, SQL string
	// Inputs says that the SQL gives what the table is computed from.
	Inputs  bool
	Columns []string
	Figures []bool
	Rows    [][]string
}

const readTables = `[...document.querySelectorAll("table")].map((table) => {
	const panel = table.closest(".view, .panel"), headers = [...table.tHead.rows[0].cells];
	return {
		id: panel.id, sql: panel.querySelector(".sql")?.textContent ?? "", inputs: panel.querySelector(".inputs") !== null,
		columns: headers.map((th) => th.textContent), figures: headers.map((th) => th.matches(".figures")),
		rows: [...table.tBodies[0].rows].map((row) => [...row.cells].map((td) => td.dataset.value)),
	};
}).filter((table) => table.sql)`

var long = os.Getenv("QUESTLOG_TEST_LONG") != ""

// agreed holds the tables that have been found to agree with their SQL, as many appear under several options.
var agreed sync.Map

// checkSQL runs the SQL under every table of the open page, as it is shown, and compares the values.
// A report's queries take a second each to plan, so a short run checks only some tables, if any are named.
func (b *browser) checkSQL(r *apptest.Running, only ...string) {
	b.t.Helper()
	// The latest hour and the latest verdicts may move on between the page and its SQL.
	const tries = 3
	for try := 1; ; try++ {
		var faults []string
		for _, table := range evaluate[[]shownTable](b, readTables) {
			key := fmt.Sprint(r.URL, table.SQL, table.Rows)
			if table.Inputs {
				key = r.URL + table.SQL
			}
			if _, known := agreed.Load(key); known || !long && only != nil && !slices.Contains(only, table.ID) {
				continue
			}
			if err := table.compare(b, r); err != nil {
				faults = append(faults, fmt.Sprintf("%s: %v\n%s", table.ID, err, table.SQL))
			} else {
				agreed.Store(key, true)
			}
		}
		address := evaluate[string](b, "location.href")
		if faults == nil {
			return
		}
		if try == tries {
			b.t.Errorf("%s: %s", address, strings.Join(faults, "\n\n"))
			return
		}
		b.open(address)
	}
}

func (t shownTable) compare(b *browser, r *apptest.Running) error {
	if strings.HasPrefix(t.SQL, "-") {
		return fmt.Errorf("a command line would take it for a flag")
	}
	out, err := r.Store.QueryFormat(b.t.Context(), "JSON", t.SQL)
	if err != nil {
		return err
	}
	defer out.Close()
	var result struct {
		Meta []struct{ Name string }
		Data []map[string]any
	}
	if err := json.NewDecoder(out).Decode(&result); err != nil {
		return err
	}
	if t.Inputs {
		if len(result.Data) == 0 {
			return fmt.Errorf("it has no inputs")
		}
		return nil
	}

	var shared []int
	for _, column := range result.Meta {
		if i := slices.Index(t.Columns, column.Name); i >= 0 {
			shared = append(shared, i)
		}
	}
	if len(shared) == 0 || slices.Contains(t.Figures, true) && !slices.ContainsFunc(shared, func(i int) bool { return t.Figures[i] }) {
		return fmt.Errorf("it gives %v, and none of the figures in %q", result.Meta, t.Columns)
	}
	for _, row := range t.Rows {
		match := slices.IndexFunc(result.Data, func(given map[string]any) bool {
			return !slices.ContainsFunc(shared, func(i int) bool { return !sameValue(row[i], given[t.Columns[i]]) })
		})
		// A GROUP BY has no row for a group of nobody.
		if match >= 0 {
			result.Data = slices.Delete(result.Data, match, match+1)
		} else if count := slices.Index(t.Figures, true); count < 0 || row[count] != "0" {
			return fmt.Errorf("it lacks the row %q of %q; it has %.600s", row, t.Columns, fmt.Sprint(result.Data))
		}
	}
	if len(result.Data) > 0 {
		return fmt.Errorf("the table lacks its row %v", result.Data[0])
	}
	return nil
}

func sameValue(shown string, given any) bool {
	if given == nil {
		return shown == ""
	}
	// HTML has no carriage returns.
	text := strings.ReplaceAll(fmt.Sprint(given), "\r\n", "\n")
	x, errX := strconv.ParseFloat(shown, 64)
	y, errY := strconv.ParseFloat(text, 64)
	if errX == nil && errY == nil {
		return math.Abs(x-y) <= 1e-9*max(1, math.Abs(x))
	}
	at, errX := time.Parse(time.RFC3339, shown)
	stored, errY := time.Parse(time.DateTime, text)
	if errX == nil && errY == nil {
		return at.Equal(stored.Truncate(time.Millisecond))
	}
	return shown == text
}
