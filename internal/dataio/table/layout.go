package table

import (
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"
)

// layout says where the columns stand below the latest header. Files that were
// joined end to end each bring their own.
type layout struct {
	columns  []int // for each cell its index in Columns, or -1 if it has no heading
	required []int // the cells of the required columns
}

// column returns the index in Columns of a row's cell, or -1.
func (l layout) column(cell int) int {
	if cell >= len(l.columns) {
		return -1
	}
	return l.columns[cell]
}

// arrange returns a cell for each of Columns, and then the values that have no heading.
func (r *Reader) arrange(cells []string) []string {
	arranged := make([]string, len(r.Columns))
	for i, cell := range cells {
		if column := r.column(i); column >= 0 {
			arranged[column] = cell
		} else if cell != "" {
			arranged = append(arranged, cell)
		}
	}
	return arranged
}

// isHeader reports a row that names every required column, in any order. One
// name alone could be a value, so a wider table needs two.
func (r *Reader) isHeader(cells []string) bool {
	for _, name := range r.wanted {
		initial, _ := utf8.DecodeRuneInString(name)
		if !slices.ContainsFunc(cells, func(cell string) bool {
			first, _ := utf8.DecodeRuneInString(cell) // spares most cells the lookup
			return unicode.ToLower(first) == initial && indexOf([]string{name}, cell) == 0
		}) {
			return false
		}
	}
	known := 0
	for _, cell := range cells {
		if r.Index(cell) >= 0 {
			known++
		}
	}
	return known >= min(2, len(r.Columns))
}

// follow takes the layout from a header, which must have the columns of the first.
func (r *Reader) follow(header Row) error {
	const advice = "give the joined tables the same columns, or keep each in a file of its own"
	var l layout
	for _, cell := range header.Cells {
		column := r.Index(cell)
		for later := column + 1; column >= 0 && later < len(r.Columns); later++ { // an unused name may be repeated
			if r.Columns[later] == r.Columns[column] && slices.Contains(l.columns, column) {
				column = later
			}
		}
		switch {
		case cell == "":
		case column < 0:
			return fmt.Errorf("row %d is a second header, and adds the column %s: %s", header.Number, quote(cell), advice)
		case slices.Contains(l.columns, column):
			return fmt.Errorf("row %d is a second header, and has the column %s twice: %s", header.Number, quote(cell), advice)
		}
		l.columns = append(l.columns, column)
	}
	width := 0
	for column, name := range r.Columns {
		cell := slices.Index(l.columns, column)
		if name != "" && cell < 0 {
			return fmt.Errorf("row %d is a second header, and lacks the column %s: %s", header.Number, quote(name), advice)
		}
		if width = max(width, cell+1); slices.Contains(r.wanted, name) {
			l.required = append(l.required, cell)
		}
	}
	l.columns = l.columns[:width]
	r.layout = l
	return nil
}
