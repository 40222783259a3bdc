package storytext

import (
	"fmt"
	"io"
	"slices"

	"github.com/jedib0t/go-pretty/v6/table"

	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/irl"
)

const shiftsShown = 12

// Edit writes what an edit to a story would change.
func Edit(w io.Writer, e *irl.Edit) {
	w = plaintext.NewWriter(w)
	fmt.Fprintf(w, "\nModels of %d traces of the old version played each version %d times. Intervals are 95%%, over players.\n", e.Traces, e.Runs)
	ends := append(slices.Clone(e.Endings[:min(len(e.Endings), plotsShown)]), e.Quit)
	if ends[len(ends)-1].Name = "(quit)"; max(e.Unfinished.Before, e.Unfinished.After) >= 0.005 {
		ends = append(ends, e.Unfinished)
		ends[len(ends)-1].Name = "(still playing)"
	}
	shifts(w, "How playthroughs end", "Ending", ends)
	for _, list := range []struct {
		title, column, none string
		shifts              []irl.Shift
	}{
		{"Plot points that would be reached more or less", "Plot point", "No plot point would clearly be reached more or less.", e.PlotPoints},
		{"Places where more or fewer would quit", "Place", "In no place would clearly more or fewer quit.", e.Quits},
	} {
		moved := slices.DeleteFunc(slices.Clone(list.shifts), func(s irl.Shift) bool { return !s.Clear() || max(s.Change, -s.Change) < 0.005 })
		if len(moved) == 0 {
			fmt.Fprintf(w, "\n%s\n", list.none)
			continue
		}
		if shifts(w, list.title, list.column, moved[:min(len(moved), shiftsShown)]); len(moved) > shiftsShown {
			fmt.Fprintf(w, "and %d more, which --format json lists\n", len(moved)-shiftsShown)
		}
	}
	for _, warning := range e.Warnings {
		fmt.Fprintln(w, "Warning:", warning)
	}
}

func shifts(w io.Writer, title, column string, list []irl.Shift) {
	var rows []table.Row
	for _, s := range list {
		rows = append(rows, table.Row{
			s.Name, display.WholePercent(s.Players), display.WholePercent(s.Before),
			fmt.Sprintf("%s (%.0f to %.0f)", display.WholePercent(s.After), 100*s.AfterCI[0], 100*s.AfterCI[1]),
			fmt.Sprintf("%+.1f (%+.1f to %+.1f)", 100*s.Change, 100*s.CI[0], 100*s.CI[1]),
		})
	}
	render(w, title, table.Row{column, "Players", "Model, old", "Model, edited", "Change in points"}, rows)
}
