package eventfile

import (
	"errors"
	"strings"

	"github.com/questlog/questlog/internal/dataio/jsonrecord"
	"github.com/questlog/questlog/internal/dataio/mapping"
	"github.com/questlog/questlog/internal/dataio/rawjson"
	"github.com/questlog/questlog/internal/dataio/source"
	"github.com/questlog/questlog/internal/dataio/table"
)

// ErrNotJSON reports a file of another kind where the format's exports are all JSON.
var ErrNotJSON = errors.New("an export of this format is JSON, and this file is not")

// exportedTable is a tool's export that was saved as a table, and may have been through a spreadsheet. Each row is a record.
type exportedTable struct {
	header  *table.Reader
	numbers *table.Numbers
	columns []exportedColumn
}

type exportedColumn struct {
	table.Tally
	isID, isLabel bool
}

func (r *Reader) readExportedTable(file *source.File, out *numberer) error {
	if len(r.opts.Format.Columns) == 0 {
		return ErrNotJSON
	}
	find := table.Options{Columns: r.opts.Format.Columns, Sheet: r.opts.Sheet, Encoding: r.opts.Encoding}
	var t exportedTable
	notes, err := file.EachRow(source.Checking, find, func(header *table.Reader) error { return t.begin(r, header) }, t.survey)
	if err != nil {
		return err
	}
	out.Note(notes...)
	for i := range t.columns {
		if !t.columns[i].isNumeric() {
			t.numbers.Ignore(i)
		}
	}
	j := r.newRecords(out)
	_, err = file.EachRow(source.Sending, find, nil, func(row table.Row, fault error) error {
		var record []byte
		if fault == nil {
			record, fault = t.record(row)
		}
		if fault != nil {
			return j.rejectBroken(row.Number, brokenRow(t.header, row, "", nil), fault)
		}
		return j.read(jsonrecord.Record{Line: row.Number, Text: record})
	})
	return j.finish(err)
}

func (t *exportedTable) begin(r *Reader, header *table.Reader) error {
	t.header, t.numbers = header, header.Numbers(r.opts.Decimal)
	for _, name := range header.Columns {
		isID := strings.HasSuffix(name, "_id") || name == "userid"
		t.columns = append(t.columns, exportedColumn{isID: isID, isLabel: isID || table.IsLabelColumn(name)})
	}
	return nil
}

func (c *exportedColumn) isNumeric() bool { return !c.isLabel && c.Texts+c.Booleans+c.Codes == 0 }

func (t *exportedTable) survey(row table.Row, fault error) error {
	for i := 0; fault == nil && i < len(t.columns); i++ {
		if c, cell := &t.columns[i], row.Cells[i]; c.isNumeric() && !table.IsFailedFormula(cell) {
			c.Count(row, cell)
			t.numbers.Observe(i, cell)
		}
	}
	return nil
}

func (t *exportedTable) record(row table.Row) ([]byte, error) {
	if row.Short {
		return nil, t.header.CellError(row, -1, table.ErrShortRow)
	}
	cells := rawjson.Object{}
	for i := range t.columns {
		value, err := t.read(i, row.Cells[i])
		if err != nil {
			return nil, t.header.CellError(row, i, err)
		}
		if value != "" {
			cells[t.header.Headings[i]] = value
		}
	}
	return cells.Encode(), nil
}

// read returns a cell as JSON, or "" if it holds no value.
func (t *exportedTable) read(column int, cell string) (string, error) {
	if cell == "" || isSQLNull(cell) {
		return "", nil
	}
	if inner, ok := rawjson.InPythonText(cell); ok {
		return inner, nil
	}
	switch c := &t.columns[column]; {
	case c.isID:
		return quoted(table.NumericID(cell))
	case c.isNumeric() && table.IsFailedFormula(cell):
		return "", nil
	case c.isNumeric() && table.IsNumber(cell):
		x, err := t.numbers.Parse(column, cell)
		return rawjson.Number(x), err
	case mapping.IsPlainNumber(cell) && !c.isLabel:
		return cell, nil
	}
	return rawjson.String(cell), nil
}
