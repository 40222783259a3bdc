package manual

import (
	"regexp"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"

	"github.com/questlog/questlog/schemas"
)

var (
	// viewSummary is the first line of a view that users may rely on. One without it only serves other views.
	viewSummary = regexp.MustCompile(`^-- A row for each (.*)\.`)
	viewColumn  = regexp.MustCompile("(?m)^ +`?(\\w+)`? .* COMMENT '")
)

func viewsPage() string {
	views := slices.SortedFunc(slices.Values(schemas.Views()), func(a, b schemas.View) int { return strings.Compare(a.Name, b.Name) })
	var rows []table.Row
	for _, view := range views {
		summary := viewSummary.FindStringSubmatch(view.SQL)
		if summary == nil {
			continue
		}
		var columns []string
		for _, column := range viewColumn.FindAllStringSubmatch(view.SQL, -1) {
			columns = append(columns, column[1])
		}
		rows = append(rows, table.Row{code(view.Name), summary[1], code(columns...)})
	}
	p := newPage("SQL views", "schemas/views")
	p.add("`questlog sql \"DESCRIBE sessions\"` gives the type and the meaning of each of a view's columns. [SQL](sql.md) says how to query the views, and has a cookbook.")
	p.addTable(table.Row{"View", "Has a row for each", "Columns"}, rows)
	return p.String()
}
