package table

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Name is the one spelling of a heading: "Game Rounds " becomes "game_rounds".
func Name(heading string) string {
	return strings.Join(strings.Fields(strings.ToLower(clean(heading))), "_")
}

// Fold is equal for two names that were most likely meant to be one, such as "Kill" and "kill.".
func Fold(name string) string { return strings.TrimRight(Name(norm.NFKC.String(name)), ".") }

var wordBreaks = strings.NewReplacer("_", "", "-", "")

// indexOf finds a heading by its [Name] or, failing that, also ignoring word
// breaks, so that "userid" finds "User ID".
func indexOf(names []string, heading string) int {
	want := Name(heading)
	if want == "" {
		return -1
	}
	if i := slices.Index(names, want); i >= 0 {
		return i
	}
	want = wordBreaks.Replace(want)
	return slices.IndexFunc(names, func(name string) bool { return name != "" && wordBreaks.Replace(name) == want })
}

// Index returns the position of the column with this heading, in any letter
// case and with any word breaks, or -1.
func (r *Reader) Index(heading string) int { return indexOf(r.Columns, heading) }

// Locate is Index for a heading that may go on as a path into its column's cells, as
// details.device does. The path is empty if a column has the whole name.
func (r *Reader) Locate(heading string) (column int, path string) { return locate(r.Columns, heading) }

func locate(names []string, heading string) (column int, path string) {
	for end := len(heading); end > 0; end = strings.LastIndexByte(heading[:end], '.') {
		if column := indexOf(names, heading[:end]); column >= 0 {
			return column, strings.TrimPrefix(heading[end:], ".")
		}
	}
	return -1, ""
}

// Named returns the columns that have one of the headings, and the headings that none has.
func (r *Reader) Named(headings []string) (columns map[int]bool, unknown []string) {
	columns = map[int]bool{}
	for _, heading := range headings {
		first := r.Index(heading)
		if first < 0 {
			unknown = append(unknown, heading)
			continue
		}
		for i, name := range r.Columns {
			if name == r.Columns[first] {
				columns[i] = true
			}
		}
	}
	return columns, unknown
}

// MissingColumnsError reports that no row has all the columns asked for.
type MissingColumnsError struct {
	// Missing is what the likeliest header lacks.
	Missing []string
	// Found holds that header's names, and Row its number.
	Found []string
	Row   int
}

func (e *MissingColumnsError) Error() string {
	return fmt.Sprintf("no column named %s: the header (row %d) has %s", List(e.Missing, " or "), e.Row, List(e.Found, ", "))
}

// ErrEmpty reports a file with nothing in it.
var ErrEmpty = errors.New("the file is empty")

// header is a row that is, or comes closest to being, the header.
type header struct {
	row     int
	cells   []string
	names   []string
	missing []string
}

func (h header) complete() bool { return h.row > 0 && len(h.missing) == 0 }

func (h header) betterThan(other header) bool {
	if h.row == 0 || other.row == 0 {
		return h.row > 0
	}
	if len(h.missing) != len(other.missing) {
		return len(h.missing) < len(other.missing)
	}
	return len(h.names) > len(other.names)
}

func (h header) err() error {
	switch {
	case h.row == 0:
		return ErrEmpty
	case len(h.missing) > 0:
		return &MissingColumnsError{Missing: h.missing, Found: h.names, Row: h.row}
	}
	return nil
}

// findHeader reads up to and including the first row that has every wanted
// column. Failing that it returns the row that came closest.
func findHeader(rows records, opts Options) (header, error) {
	var best header
	for seen := 0; seen <= MaxTitleRows; {
		row, err := rows.next()
		var broken *RowError
		switch {
		case errors.Is(err, io.EOF):
			return best, nil
		case err != nil && !errors.As(err, &broken):
			return best, err
		case isBlank(row.Cells):
			continue
		}
		seen++
		h := header{row: row.Number, cells: row.Cells}
		for _, cell := range row.Cells {
			h.names = append(h.names, Name(cell))
		}
		for len(h.names) > 0 && h.names[len(h.names)-1] == "" {
			h.names = h.names[:len(h.names)-1]
		}
		for _, heading := range opts.Columns {
			if column, path := locate(h.names, heading); column < 0 || (path != "" && !opts.Paths) {
				h.missing = append(h.missing, heading)
			}
		}
		if h.complete() {
			return h, nil
		}
		if h.betterThan(best) {
			best = h
		}
	}
	return best, nil
}

// RepeatedColumnError reports two columns of one name. They are counted from 1.
type RepeatedColumnError struct {
	Name               string
	Row, First, Second int
}

func (e *RepeatedColumnError) Error() string {
	return fmt.Sprintf("row %d: columns %d and %d are both named %s: rename one", e.Row, e.First, e.Second, quote(e.Name))
}

func (r *Reader) readHeader(opts Options) error {
	h, err := findHeader(r.rows, opts)
	if err != nil {
		return err
	}
	if err := h.err(); err != nil {
		return err
	}
	if len(h.names) > MaxColumns {
		return fmt.Errorf("row %d: the header has %d columns; the limit is %d", h.row, len(h.names), MaxColumns)
	}
	for i, name := range h.names {
		first := slices.Index(h.names, name)
		if name != "" && first < i && !slices.ContainsFunc(opts.Unused, func(unused string) bool { return indexOf(h.names, unused) == first }) {
			return &RepeatedColumnError{Name: name, Row: h.row, First: first + 1, Second: i + 1}
		}
	}
	r.Columns = h.names
	for _, cell := range h.cells[:len(h.names)] {
		r.Headings = append(r.Headings, clean(cell))
	}
	for _, heading := range opts.Columns {
		column, _ := r.Locate(heading)
		r.wanted = append(r.wanted, r.Columns[column])
	}
	return r.follow(Row{Number: h.row, Cells: r.Headings})
}

// List shows the first of some names in a message.
func List(names []string, separator string) string {
	const most = 30
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, "...")
	}
	return strings.Join(quoted, separator)
}
