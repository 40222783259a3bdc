package table_test

import (
	"bytes"
	"errors"
	"math"
	"testing"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"

	"github.com/questlog/questlog/internal/dataio/table"
)

// FuzzReader holds the reader to its promises on any bytes: rows come in order,
// as wide as the header and in UTF-8, and a number that it accepts is finite.
func FuzzReader(f *testing.F) {
	for _, data := range savedForms {
		f.Add([]byte(data))
	}
	f.Add([]byte(workbook(f, 46396.75, excelize.Style{NumFmt: 22}, nil)))
	f.Add([]byte("player;variant;x\n1.23E+17;(1.234,5 €);1/31/27 6:04:01.5 PM +01:00\n\"a\"\"\n\";45%;Sun, 31 Jan 2027\n1801418640.5;1e9;20270131\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := table.NewReader(bytes.NewReader(data), wanted)
		if err != nil {
			return
		}
		defer r.Close()
		numbers, times, last := r.Numbers(0), new(table.Times), 0
		for {
			row, err := r.Next()
			var rowErr *table.RowError
			if err != nil && !errors.As(err, &rowErr) {
				return
			}
			if row.Number <= last {
				t.Fatalf("row %d follows row %d", row.Number, last)
			}
			if last = row.Number; err != nil {
				continue
			}
			if len(row.Cells) != len(r.Columns) {
				t.Fatalf("row %d has %d cells under %d columns", row.Number, len(row.Cells), len(r.Columns))
			}
			for i, cell := range row.Cells {
				if !utf8.ValidString(cell) {
					t.Fatalf("%q is not UTF-8", cell)
				}
				numbers.Observe(i, cell)
				if x, err := numbers.Parse(i, cell); err == nil && (math.IsNaN(x) || math.IsInf(x, 0)) {
					t.Fatalf("%q gave %v", cell, x)
				}
				times.Observe(cell)
				_, _ = times.Parse(cell)
				if id, err := table.ID(cell); err == nil && id != "" && id != cell {
					t.Fatalf("id %q became %q", cell, id)
				}
			}
		}
	})
}
