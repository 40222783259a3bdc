// Package table reads CSV, TSV and xlsx files as spreadsheets and analytics
// exports write them, one row at a time.
//
// The caller names the columns it needs. The header is the first row that has
// them all, which also settles the separator, the sheet, and how many title
// rows to pass over. Cells come back as text; [Numbers], [Times], [Bool] and
// [ID] give them a meaning, and refuse a spelling that has two.
package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Limits on what is read. Past one, the file is refused.
const (
	// MaxRowBytes bounds the text of one row.
	MaxRowBytes = 1 << 20
	// MaxColumns bounds the width of the header.
	MaxColumns = 2000
	// MaxTitleRows bounds the rows with text that may stand above the header.
	MaxTitleRows = 100
)

// Options say which table to look for.
type Options struct {
	// Columns are the names that the header must have, at least one.
	Columns []string
	// Paths lets a name such as details.device stand for the column details, as in [Reader.Locate].
	Paths bool
	// Sheet picks a workbook's sheet. By default it is the one that has Columns.
	Sheet string
	// Encoding names the encoding of a text file without a byte-order mark.
	// By default it is UTF-8.
	Encoding string
	// Unused lists columns that the caller will not read, so the header may have them twice.
	Unused []string
	// Reread says that these bytes have been read before, which spares a workbook its check.
	Reread bool
}

// Row is one row of data.
type Row struct {
	// Number is the row's line in a text file, or its number in a sheet, from 1.
	Number int
	// Cells has one trimmed cell for each column.
	Cells []string
	// Short reports that a text file's row ended before the header does.
	Short bool
	// Unended reports that a text file stops in this row, with no line end.
	Unended bool
}

// ErrShortRow is for a caller that refuses a [Row] because it is Short.
var ErrShortRow = errors.New("the row has fewer cells than the header, so it may have been cut short: if it is whole, add its empty cells")

// RowError is a fault in one row. The rows after it can still be read.
type RowError struct {
	Row    int
	Column string // empty when the fault is not in one cell
	Err    error
}

func (e *RowError) Error() string {
	if e.Column == "" {
		return fmt.Sprintf("row %d: %v", e.Row, e.Err)
	}
	return fmt.Sprintf("row %d, column %q: %v", e.Row, e.Column, e.Err)
}

func (e *RowError) Unwrap() error { return e.Err }

// records is a file's rows before any is known to be the header.
type records interface {
	// next returns io.EOF after the last row, and a *RowError for a broken one.
	next() (Row, error)
	close() error
}

// Reader reads the rows below a header.
type Reader struct {
	// Columns holds the header's cells as given by [Name]. A column with no
	// heading has an empty name and only empty cells.
	Columns []string
	// Headings holds the same cells as they are spelled.
	Headings []string
	// Notes tell what was assumed or left out so far, for the user to read.
	Notes []string

	rows   records
	wanted []string // the names of the required columns
	layout
	origin       origin
	notedPadding bool
}

// origin is the kind of file, as far as that bears on what "1.234" means.
type origin int

const (
	otherSeparator origin = iota
	commaSeparated
	workbook
)

// NewReader finds the header in src, which may be gzipped. It tells a workbook
// from text by its content. The caller closes the Reader, and then src.
func NewReader(src io.Reader, opts Options) (*Reader, error) {
	in, err := Unzip(src)
	if err != nil {
		return nil, err
	}
	head, err := peek(in)
	if err != nil {
		return nil, err
	}
	r := new(Reader)
	switch {
	case IsZip(head):
		err = r.openWorkbook(in, opts)
	case bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0")):
		err = errors.New("this is an old .xls workbook, or one with a password: save it as .xlsx or CSV, with no password")
	case bytes.HasPrefix(head, []byte("PAR1")):
		err = errors.New("this is a Parquet file: save it as CSV")
	default:
		err = r.openText(in, opts)
	}
	if err != nil {
		return nil, err
	}
	if err := r.readHeader(opts); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Close removes the temporary files that a large workbook needs.
func (r *Reader) Close() error { return r.rows.close() }

// Next returns the next row, or io.EOF. It passes over blank rows, comments,
// rows of totals and repeats of the header, whose order of columns it follows.
// With a *RowError it returns what it could read of the row, and may be called
// again; any other error is final.
func (r *Reader) Next() (Row, error) {
	for {
		row, err := r.rows.next()
		if err != nil {
			return row, err
		}
		r.readAccountingZeros(row)
		for i, cell := range row.Cells {
			row.Cells[i] = clean(cell)
		}
		if isFiller(row.Cells) {
			continue
		}
		if r.isHeader(row.Cells) {
			if err := r.follow(row); err != nil {
				return Row{}, err
			}
			continue
		}
		if label, ok := r.totalsLabel(row.Cells); ok {
			r.note("row %d (%q) sums up other rows, and is left out", row.Number, label)
			continue
		}
		return r.fit(row)
	}
}

// CellError returns err as a *RowError that names the row and the column.
func (r *Reader) CellError(row Row, column int, err error) error {
	rowErr := &RowError{Row: row.Number, Err: err}
	if column >= 0 && column < len(r.Columns) {
		rowErr.Column = r.Columns[column]
	}
	return rowErr
}

// accountingZero is how Excel saves 0 in its accounting and comma styles.
const accountingZero = "-   "

// readAccountingZeros must see the cells before their padding is dropped, as a
// bare dash is a missing value. Where the required cells are padded too, the
// table was lined up by hand and its padding means nothing.
func (r *Reader) readAccountingZeros(row Row) {
	for i, cell := range row.Cells {
		if strings.TrimLeft(cell, " ") != accountingZero ||
			slices.ContainsFunc(r.required, func(j int) bool { return j < len(row.Cells) && strings.HasSuffix(row.Cells[j], " ") }) {
			continue
		}
		if row.Cells[i] = "0"; !r.notedPadding {
			r.notedPadding = true
			r.note("a dash in Excel's accounting format is read as 0, first in row %d", row.Number)
		}
	}
}

// fit gives row the header's width and order. A value under no heading means that
// the cells have shifted, except in the first column, where pandas and R write an index.
func (r *Reader) fit(row Row) (Row, error) {
	cells := row.Cells
	if r.column(0) < 0 {
		cells[0] = ""
	}
	row.Cells, row.Short = r.arrange(cells), len(cells) < len(r.columns) && r.origin != workbook
	for i, cell := range cells {
		if cell != "" && r.column(i) < 0 {
			return row, r.CellError(row, -1, fmt.Errorf(
				"cell %d (%s) has no heading above it: name that column, or put quotes around a value that holds the separator", i+1, quote(cell)))
		}
	}
	return row, nil
}

// isFiller reports a row that is blank, a comment or a Markdown fence.
func isFiller(cells []string) bool {
	return isBlank(cells) || (isBlank(cells[1:]) && (strings.HasPrefix(cells[0], "# ") || cells[0] == "```"))
}

var totalsWord = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum|average|mean|summe|gesamt(ergebnis)?|totale|total général|итого|合計|合计):?$`)

// IsTotalsLabel reports whether cell is a word such as "Total" or "Average".
func IsTotalsLabel(cell string) bool { return len(cell) < 20 && totalsWord.MatchString(cell) }

// totalsLabel recognises a row that has a label such as "Total" and lacks a
// required cell. A player who is called Total has them all.
func (r *Reader) totalsLabel(cells []string) (string, bool) {
	incomplete := slices.ContainsFunc(r.required, func(i int) bool { return i >= len(cells) || cells[i] == "" })
	if !incomplete {
		return "", false
	}
	for i, cell := range cells {
		if IsTotalsLabel(cell) {
			return cell, true
		}
		if cell != "" && slices.Contains(r.required, i) && !IsNumber(cell) {
			break
		}
	}
	return "", false
}

// maxNotes keeps a file full of subtotals from filling memory and the screen.
const maxNotes = 20

func (r *Reader) note(format string, args ...any) {
	if len(r.Notes) < maxNotes {
		r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
	}
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return clean(cell) != "" })
}

// clean drops padding, and the ="00123" wrapper that exports use to keep Excel
// from reading a number. It composes accents, which macOS stores apart.
func clean(cell string) string {
	if isPlain(cell) {
		return cell
	}
	cell = strings.TrimFunc(cell, func(c rune) bool {
		return unicode.IsSpace(c) || c == 0 || c == '\ufeff' || c == '\u200b'
	})
	if len(cell) >= 3 && strings.HasPrefix(cell, `="`) && strings.IndexByte(cell[2:], '"') == len(cell)-3 {
		cell = cell[2 : len(cell)-1]
	}
	return norm.NFC.String(cell)
}

// isPlain reports a cell of ASCII with no padding or wrapper, as nearly all are.
func isPlain(cell string) bool {
	for i := range len(cell) {
		if cell[i] >= utf8.RuneSelf {
			return false
		}
	}
	return cell == "" || (cell[0] > ' ' && cell[0] != '=' && cell[len(cell)-1] > ' ')
}

// quote shows a cell in a message: escaped, and cut short if it is long.
func quote(cell string) string {
	const most = 60
	if utf8.RuneCountInString(cell) > most {
		return fmt.Sprintf("%.*q...", most, cell)
	}
	return fmt.Sprintf("%q", cell)
}
