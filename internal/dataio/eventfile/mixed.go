package eventfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/questlog/questlog/internal/dataio/mapping"
	"github.com/questlog/questlog/internal/dataio/rawjson"
	"github.com/questlog/questlog/internal/dataio/table"
)

// mixed is what is known of a column that holds text beside numbers or booleans. Its cells are
// read as text, and refined afterwards for each type of event whose cells are mostly not text.
// So one "#DIV/0!" or "free" among the prices does not turn them all into text.
type mixed struct {
	// leaning has, by the number of an event's type, its cells that are numbers or booleans less those that are text.
	leaning []int
	// dotted is set by a cell such as 1.2.3, beside which 1.10 is no number.
	dotted bool
	// typed is set once settled, if any type of event has its cells refined.
	typed bool

	failed, keptAsText int // cells such as #DIV/0!, and other text, that stood among numbers or booleans
	firstKeptAsText    table.Row
}

func (m *mixed) weigh(kind int, look table.Look, cell string) {
	for len(m.leaning) <= kind {
		m.leaning = append(m.leaning, 0)
	}
	switch {
	case strings.EqualFold(cell, "no"): // also Norway and Norwegian, so it shows nothing
	case look == table.Numeric || look == table.Boolean:
		m.leaning[kind]++
	case look != table.NoValue && !table.IsFailedFormula(cell):
		m.leaning[kind]--
		m.dotted = m.dotted || (cell[0] <= '9' && cell[0] >= '0' && table.IsDotted(cell))
	}
}

func (c *column) settleMixed() (typed bool) {
	labels := c.Codes > 0 || c.dotted || table.IsLabelColumn(c.field)
	c.typed = !labels && slices.ContainsFunc(c.leaning, func(leaning int) bool { return leaning > 0 })
	return c.typed
}

// refine returns what a cell that was read as text comes to, as JSON, or "" if it has no value.
func (c *column) refine(t *eventTable, row table.Row, kind int, asText string) (string, error) {
	cell := row.Cells[c.index]
	if c.kind == mapping.AnyText {
		if value, ok := rawjson.InPythonText(cell); ok {
			return value, nil
		}
	}
	if (c.typed || c.kind == mapping.Measure) && table.IsFailedFormula(cell) {
		c.failed++
		return "", nil
	}
	if !c.typed || kind >= len(c.leaning) || c.leaning[kind] < 0 {
		return asText, nil
	}
	if value, ok := table.PlainBool(cell); ok && len(cell) > 1 {
		return strconv.FormatBool(value), nil
	}
	switch {
	case table.IsNull(cell):
		return "", nil
	case table.IsNumber(cell):
		x, err := t.numbers.Parse(c.index, cell)
		return rawjson.Number(x), err
	}
	if c.keptAsText++; c.keptAsText == 1 {
		c.firstKeptAsText = row
	}
	return asText, nil
}

func (c *column) mixedNotes(name string) (notes []string) {
	if c.failed > 0 {
		notes = append(notes, fmt.Sprintf("in column %q, cells with an error such as #DIV/0! are taken to be empty: %d", name, c.failed))
	}
	if c.keptAsText > 0 {
		notes = append(notes, fmt.Sprintf("in column %q, cells of text among numbers or booleans are kept as text: %d, such as %.30q in row %d",
			name, c.keptAsText, c.firstKeptAsText.Cells[c.index], c.firstKeptAsText.Number))
	}
	return notes
}
