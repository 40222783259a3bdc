package source

import (
	"encoding/csv"
	"fmt"
	"io"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/internal/dataio/parquetfile"
)

// EachParquetRow calls visit with each row of a file of the kind Parquet, and returns the reader's notes.
func (f *File) EachParquetRow(stage string, visit func(parquetfile.Row) error) ([]string, error) {
	if err := f.rewindable(); err != nil {
		return nil, err
	}
	return parquetfile.Each(f.ctx, io.NewSectionReader(f.file, 0, f.size), f.path, func(row parquetfile.Row) error {
		if f.progress != nil && row.Number%1024 == 0 {
			f.progress(stage, int64(float64(f.size)*float64(row.Number)/float64(row.Of)), f.size)
		}
		return visit(row)
	})
}

// WriteParquetAsCSV writes a file of the kind Parquet as a table with a header.
func (f *File) WriteParquetAsCSV(w io.Writer) error {
	out := csv.NewWriter(w)
	var cells []string
	_, err := f.EachParquetRow(Checking, func(row parquetfile.Row) error {
		if row.Number == 1 {
			_ = out.Write(row.Columns) // the next write fails too
		}
		cells = cells[:0]
		for _, value := range row.Values {
			if value != "" && value[0] == '"' {
				value = gjson.Parse(value).Str
			}
			cells = append(cells, value)
		}
		return out.Write(cells)
	})
	if out.Flush(); out.Error() != nil {
		return fmt.Errorf("write a temporary file: %w", out.Error())
	}
	return err
}
