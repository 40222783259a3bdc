package web

import (
	"bytes"
	"encoding/csv"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// table is rows that a page shows and a CSV file holds.
type table struct {
	Columns []column
	Rows    [][]cell
	// SQL gives the rows, or those that they are computed from.
	SQL      string
	Sortable bool
	// Short and Tall fit the table's height to a chart beside it.
	Short, Tall bool
	// Grouped shows the first column only where it changes.
	Grouped bool
}

type column struct {
	Name string
	Kind columnKind
	// Minor columns give way on a phone.
	Minor bool
}

type columnKind string

const (
	words   columnKind = "words"
	figures columnKind = "figures"
	// A drawn column is left out of the CSV, as is one that words an interval. A filed one is left off the page.
	worded columnKind = "worded"
	drawn  columnKind = "drawn"
	filed  columnKind = "filed"
)

func newTable(sql string) *table { return &table{SQL: sql} }

// with appends columns of one kind.
func (t *table) with(kind columnKind, names ...string) *table {
	for _, name := range names {
		t.Columns = append(t.Columns, column{Name: name, Kind: kind})
	}
	return t
}

// minor marks the columns of these names.
func (t *table) minor(names ...string) *table {
	for i, c := range t.Columns {
		t.Columns[i].Minor = c.Minor || slices.Contains(names, c.Name)
	}
	return t
}

func (t *table) row(cells ...cell) { t.Rows = append(t.Rows, cells) }

// cell is one value. The zero cell is blank.
type cell struct {
	// Text is what the page shows, with Detail under it. Raw is the value in full, for the CSV and for sorting.
	Text, Detail, Raw string
	Numeric           bool
	URL               string
	Tone              tone
	// Swatch, from 1, is the colour of the series that the cell names.
	Swatch int
	// Code and Prose are set in their own ways, and may wrap anywhere.
	Code, Prose bool
	Span        *span
}

func text(s string) cell { return cell{Text: s, Raw: s} }

// code shows the start of some bytes that a sender wrote.
func code(s string) cell { return cell{Text: shorten(s, 240), Raw: s, Code: true} }

func linked(s, url string) cell { return cell{Text: s, Raw: s, URL: url} }

func playerCell(id string) cell {
	if id == "" {
		return cell{}
	}
	return linked(id, link("player", "id", id))
}

func whole[N int | int64 | uint64](n N) cell {
	return cell{Text: commas(n), Raw: strconv.FormatInt(int64(n), 10), Numeric: true}
}

// figure writes a value that may not exist.
func figure(v *float64, write func(float64) string) cell {
	if v == nil {
		return cell{Text: absent, Numeric: true}
	}
	return cell{Text: write(*v), Raw: strconv.FormatFloat(*v, 'g', -1, 64), Numeric: true}
}

func moment(t time.Time) cell {
	return cell{Text: t.UTC().Format(time.DateTime), Raw: t.UTC().Format("2006-01-02T15:04:05.000Z")}
}

func (c cell) over(detail string) cell {
	c.Detail = detail
	return c
}

func (c cell) toned(t tone) cell {
	c.Tone = t
	return c
}

// of marks a cell with the colour of the series at an index.
func (c cell) of(series int) cell {
	c.Swatch = swatch(series)
	return c
}

// span is a bar in a cell, with a dot on it and a rule across it. Each is placed in percent of the cell's width.
type span struct {
	From, Width float64
	Dot, Rule   *float64
	Tone        tone
}

// shareBar fills a cell from the left.
func shareBar(share *float64) *span {
	if share == nil {
		return nil
	}
	return &span{Width: 100 * *share}
}

// formula finds where a spreadsheet would start to calculate: at the head of a cell,
// or of one that it cuts out because its locale separates cells by another character.
var formula = regexp.MustCompile(`(^|[;\t\r\n])([\s\p{Z}\p{C}"]*[-=+@＝＋－＠])`)

// csv writes the table so that a spreadsheet reads it as UTF-8 and takes all text for text.
func (t *table) csv() []byte {
	out := bytes.NewBufferString("\uFEFF")
	w := csv.NewWriter(out)
	write := func(cells []cell) {
		var record []string
		for i, c := range cells {
			switch {
			case t.Columns[i].Kind == drawn || t.Columns[i].Kind == worded:
			case c.Numeric:
				record = append(record, c.Raw)
			default:
				record = append(record, defuse(c.Raw))
			}
		}
		_ = w.Write(record) // a buffer never fails
	}
	header := make([]cell, len(t.Columns))
	for i, c := range t.Columns {
		header[i] = text(c.Name)
	}
	write(header)
	for _, row := range t.Rows {
		write(row)
	}
	w.Flush()
	return out.Bytes()
}

// defuse puts an apostrophe before each formula, after the last break that comes before it.
func defuse(s string) string {
	return formula.ReplaceAllStringFunc(s, func(found string) string {
		cut := strings.LastIndexAny(found, ";\t\r\n") + 1
		return found[:cut] + "'" + found[cut:]
	})
}

// Continues reports whether a row belongs to the same group as the one above.
func (t *table) Continues(row int) bool {
	return t.Grouped && row > 0 && t.Rows[row][0].Raw == t.Rows[row-1][0].Raw
}
