package display

import (
	"bytes"
	"encoding/csv"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Table is rows that a page shows and a CSV file holds.
type Table struct {
	Columns []Column
	Rows    [][]Cell
	// SQL gives the rows, or those that they are computed from.
	SQL string
	// Derived marks the second kind. Otherwise each column of the SQL's result is the table's column of that name.
	Derived bool
	// Source says where the rows come from, if they are not in ClickHouse and so have no SQL.
	Source   string
	Sortable bool
	// Short and Tall fit the table's height to a chart beside it.
	Short, Tall bool
	// Grouped shows the first column only where it changes.
	Grouped bool
}

// Column heads one column of a table.
type Column struct {
	Name string
	Kind ColumnKind
}

// ColumnKind says how a column is set, and where it appears.
type ColumnKind string

// The kinds of column.
const (
	Words   ColumnKind = "words"
	Figures ColumnKind = "figures"
	// A drawn column is left out of the CSV, as is one that words an interval. A filed one is left off the page.
	Worded ColumnKind = "worded"
	Drawn  ColumnKind = "drawn"
	Filed  ColumnKind = "filed"
)

// NewTable returns a table with no columns yet.
func NewTable(sql string) *Table { return &Table{SQL: sql} }

// With appends columns of one kind.
func (t *Table) With(kind ColumnKind, names ...string) *Table {
	for _, name := range names {
		t.Columns = append(t.Columns, Column{Name: name, Kind: kind})
	}
	return t
}

// Wide reports whether the page has more of its columns than fit side by side on a phone.
func (t *Table) Wide() bool {
	const fit = 5
	room := 0
	for _, c := range t.Columns {
		room += map[ColumnKind]int{Figures: 1, Words: 2, Worded: 2, Drawn: 2}[c.Kind]
	}
	return room > fit
}

// Row appends a row.
func (t *Table) Row(cells ...Cell) { t.Rows = append(t.Rows, cells) }

// Cell is one value. The zero cell is blank.
type Cell struct {
	// Text is what the page shows, with Detail under it. Raw is the value in full, for the CSV and for sorting.
	Text, Detail, Raw string
	Numeric           bool
	URL               string
	Tone              Tone
	// Swatch, from 1, is the colour of the series that the cell names.
	Swatch int
	// Code and Prose are set in their own ways, and may wrap anywhere.
	Code, Prose bool
	Span        *Span
	// Shade, from 1 to 5, darkens the cell to show the size of its share.
	Shade int
}

// Long reports whether the cell has too much text to keep on one line.
func (c Cell) Long() bool {
	const fits = 28
	return len(c.Text) > fits || len(c.Detail) > fits
}

// Text shows some words as they are.
func Text(s string) Cell { return Cell{Text: s, Raw: s} }

// Prose shows the start of some sentences, which may wrap.
func Prose(s string) Cell { return Cell{Text: Shorten(s, 400), Raw: s, Prose: true} }

// Code shows the start of some bytes that a sender wrote.
func Code(s string) Cell { return Cell{Text: Shorten(s, 240), Raw: s, Code: true} }

// Linked shows words that lead to a page.
func Linked(s, url string) Cell { return Cell{Text: s, Raw: s, URL: url} }

// Player shows a player's id, which leads to their page.
func Player(id string) Cell {
	if id == "" {
		return Cell{}
	}
	return Linked(id, "player?"+url.Values{"id": {id}}.Encode())
}

// Whole shows a count.
func Whole[N int | int64 | uint64](n N) Cell {
	return Cell{Text: Commas(n), Raw: strconv.FormatInt(int64(n), 10), Numeric: true}
}

// Figure writes a value that may not exist.
func Figure(v *float64, write func(float64) string) Cell {
	if v == nil {
		return Cell{Text: Absent, Numeric: true}
	}
	return Cell{Text: write(*v), Raw: strconv.FormatFloat(*v, 'g', -1, 64), Numeric: true}
}

// Share shows a share that may not exist, with a bar beside it.
func Share(share *float64) Cell {
	c := Figure(share, Percent)
	if share != nil {
		c.Span = &Span{Width: 100 * *share}
	}
	return c
}

// Interval draws a chance on a track from 0 to 1, with the range that it is likely to be in.
func Interval(low, mean, high float64) Cell {
	return Cell{Span: &Span{From: 100 * low, Width: 100 * (high - low), Dot: new(100 * mean)}}
}

// Moment shows a time, in UTC.
func Moment(t time.Time) Cell {
	return Cell{Text: t.UTC().Format(time.DateTime), Raw: t.UTC().Format("2006-01-02T15:04:05.000Z")}
}

// Over puts a detail under the text.
func (c Cell) Over(detail string) Cell {
	c.Detail = detail
	return c
}

// Toned marks a cell as good, bad and so on.
func (c Cell) Toned(t Tone) Cell {
	c.Tone = t
	return c
}

// Of marks a cell with the colour of the series at an index.
func (c Cell) Of(index int) Cell {
	c.Swatch = Swatch(index)
	return c
}

// Span is a bar in a cell, with a dot on it and a rule across it. Each is placed in percent of the cell's width.
type Span struct {
	From, Width float64
	Dot, Rule   *float64
	Tone        Tone
}

// formula finds where a spreadsheet would start to calculate: at the head of a cell,
// or of one that it cuts out because its locale separates cells by another character.
var formula = regexp.MustCompile(`(^|[;\t\r\n])([\s\p{Z}\p{C}"]*[-=+@＝＋－＠])`)

// CSV writes the table so that a spreadsheet reads it as UTF-8 and takes all text for text.
func (t *Table) CSV() []byte {
	out := bytes.NewBufferString("\uFEFF")
	w := csv.NewWriter(out)
	write := func(cells []Cell) {
		var record []string
		for i, c := range cells {
			switch {
			case t.Columns[i].Kind == Drawn || t.Columns[i].Kind == Worded:
			case c.Numeric:
				record = append(record, c.Raw)
			default:
				record = append(record, Defuse(c.Raw))
			}
		}
		_ = w.Write(record) // a buffer never fails
	}
	header := make([]Cell, len(t.Columns))
	for i, c := range t.Columns {
		header[i] = Text(c.Name)
	}
	write(header)
	for _, row := range t.Rows {
		write(row)
	}
	w.Flush()
	return out.Bytes()
}

// Defuse puts an apostrophe before each formula, after the last break that comes before it.
func Defuse(s string) string {
	return formula.ReplaceAllStringFunc(s, func(found string) string {
		cut := strings.LastIndexAny(found, ";\t\r\n") + 1
		return found[:cut] + "'" + found[cut:]
	})
}

// Continues reports whether a row belongs to the same group as the one above.
func (t *Table) Continues(row int) bool {
	return t.Grouped && row > 0 && t.Rows[row][0].Raw == t.Rows[row-1][0].Raw
}
