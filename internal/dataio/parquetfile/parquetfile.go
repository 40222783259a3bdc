// Package parquetfile reads the rows of a Parquet file, with each value as JSON.
package parquetfile

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/questlog/questlog/internal/dataio/rawjson"
	"github.com/questlog/questlog/internal/dataio/table"
)

// Is reports whether a file that starts with head is Parquet.
func Is(head []byte) bool { return bytes.HasPrefix(head, []byte("PAR1")) }

// Row is one row. Its Values are valid only until the next.
type Row struct {
	// Number counts from 1 to Of.
	Number, Of int
	Columns    []string
	// Values has the JSON of each column's value, or "" for none.
	Values []string
}

// Object returns the row as a JSON object.
func (r Row) Object() []byte {
	members := make(rawjson.Object, len(r.Values))
	for i, value := range r.Values {
		if value != "" {
			members[r.Columns[i]] = value
		}
	}
	return members.Encode()
}

// pandasIndex is the column in which pandas saves row numbers.
const pandasIndex = "__index_level_0__"

// Each calls visit with each row, and returns notes of what it assumed. Folders in
// the file's path that are named as day=2027-01-09 is give a column too.
func Each(ctx context.Context, src *io.SectionReader, path string, visit func(Row) error) (notes []string, err error) {
	var r reader
	if err := guarded(func() error { return r.open(src) }); err != nil {
		return nil, err
	}
	row := Row{Of: int(r.rows), Values: make([]string, len(r.fields))}
	for _, field := range r.fields {
		row.Columns = append(row.Columns, field.name)
	}
	row.addPartitions(path)
	for row.Number < row.Of {
		row.Number++
		if err := guarded(func() error { return r.readRow(row.Values) }); err != nil {
			return nil, fmt.Errorf("row %d: %w", row.Number, err)
		}
		if err := cmp.Or(ctx.Err(), visit(row)); err != nil {
			return nil, err
		}
	}
	for _, l := range r.leaves {
		if l.misdeclared {
			notes = append(notes, fmt.Sprintf("in the unit that column %q declares, its times fall in January 1970, so their unit is told from their size", l.name()))
		}
	}
	return notes, nil
}

// guarded turns a panic into an error, as a damaged file can cause one in the library.
func guarded(read func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%v", fault)
		}
		if err != nil {
			err = fmt.Errorf("the Parquet file cannot be read: %w", err)
		}
	}()
	return read()
}

type reader struct {
	rows   int64
	fields []*node
	leaves []*leaf
}

func (r *reader) open(src *io.SectionReader) error {
	file, err := parquet.OpenFile(src, src.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return err
	}
	// A column of one value takes no room, so rows count too.
	room := table.GzipAllowance + table.MaxGzipRatio*src.Size()
	for _, group := range file.Metadata().RowGroups {
		if room -= max(group.TotalByteSize, group.NumRows, 0); room < 0 {
			return fmt.Errorf("it unpacks to more than %d times its size", table.MaxGzipRatio)
		}
		r.rows += group.NumRows
	}
	for _, column := range file.Root().Columns() {
		field, err := r.newNode(column)
		if err != nil {
			return err
		}
		if len(r.leaves) > table.MaxColumns {
			return fmt.Errorf("it has more than %d columns", table.MaxColumns)
		}
		if field.name != pandasIndex {
			r.fields = append(r.fields, field)
		}
	}
	return nil
}

func (r *reader) readRow(values []string) error {
	for i, field := range r.fields {
		values[i] = field.read()
	}
	for _, l := range r.leaves {
		if l.err != nil {
			return fmt.Errorf("column %q: %w", l.name(), l.err)
		}
	}
	return nil
}

var (
	partitionFolder = regexp.MustCompile(`^(\w+)=(.*)$`)
	wholeNumber     = regexp.MustCompile(`^(0|-?[1-9]\d*)$`)
)

// addPartitions adds the columns that Spark, Hive and pyarrow leave out of a file and put in its path.
func (r *Row) addPartitions(path string) {
	for folder := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(path)), "/") {
		m := partitionFolder.FindStringSubmatch(folder)
		if m == nil || slices.Contains(r.Columns, m[1]) {
			continue
		}
		value, err := url.PathUnescape(m[2])
		switch {
		case err != nil:
			value = rawjson.String(m[2])
		case value == "__HIVE_DEFAULT_PARTITION__":
			value = ""
		case !wholeNumber.MatchString(value):
			value = rawjson.String(value)
		}
		r.Columns, r.Values = append(r.Columns, m[1]), append(r.Values, value)
	}
}
