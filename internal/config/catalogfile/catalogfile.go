// Package catalogfile reads a quest catalog from a CSV, TSV or xlsx file.
package catalogfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/catalog"
	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/internal/dataio/table"
	"github.com/questlog/questlog/quest"
)

// MaxQuests bounds a catalog, which is held in memory.
const MaxQuests = 100_000

// File is a catalog that has been read.
type File struct {
	Catalog *bandit.Catalog
	Rows    []Row
	// Warnings has one for each column that has no effect.
	Warnings []string
}

// Read returns the catalog in a file. boards names those that the game has. An error names the file, row and column.
func Read(path string, boards []string) (File, error) {
	src, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer src.Close()
	file, err := read(src, boards)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	for i, warning := range file.Warnings {
		file.Warnings[i] = path + ": " + warning
	}
	return file, nil
}

// reader is a table with its columns found.
type reader struct {
	*table.Reader
	// at has the place of each known column, or −1.
	at         map[string]int
	tags, data []namedColumn
	boards     []string

	numbers *table.Numbers
	times   table.Times
	// conditions has each expression compiled once, and spellings where each type, tag and reward was first given.
	conditions map[string]*condition.Condition
	spellings  map[spellingKey]spelling
}

// newReader takes the decimal mark, or 0 to find it from the file.
func newReader(t *table.Reader, mark table.Mark, boards []string) *reader {
	r := &reader{
		Reader: t, at: map[string]int{}, tags: prefixed(t, tagPrefix), data: prefixed(t, dataPrefix), boards: boards,
		numbers: t.Numbers(mark), conditions: map[string]*condition.Condition{}, spellings: map[spellingKey]spelling{},
	}
	for _, name := range known {
		r.at[name] = t.Index(name)
	}
	return r
}

func read(src io.Reader, boards []string) (File, error) {
	t, err := table.NewReader(src, table.Options{Columns: required})
	if err != nil {
		return File{}, err
	}
	defer t.Close()
	r := newReader(t, 0, boards)
	rows, err := r.rows()
	if err != nil {
		return File{}, err
	}
	return r.catalog(rows)
}

func (r *reader) catalog(rows []table.Row) (file File, err error) {
	quests := make([]bandit.Quest, len(rows))
	rowOf := make(map[quest.ID]int)
	for i, row := range rows {
		if quests[i], err = r.quest(row); err != nil {
			return file, err
		}
		id := quests[i].ID
		if first, ok := rowOf[id]; ok {
			return file, r.CellError(row, r.at["id"], fmt.Errorf("%q is also the id in row %d: give each quest its own", id, first))
		}
		rowOf[id], file.Rows = row.Number, append(file.Rows, r.plain(row, quests[i]))
	}
	if file.Catalog, err = catalog.New(quests); err == nil {
		file.Catalog.Rows = rowOf
	}
	if fault, ok := errors.AsType[*catalog.QuestError](err); ok {
		err = r.CellError(rows[fault.Index], r.Index(fault.Column), errors.New(fault.Cause))
	}
	file.Warnings = unusedColumns(r.Reader)
	return file, err
}

func (r *reader) cell(row table.Row, column string) string {
	if r.at[column] < 0 {
		return ""
	}
	return row.Cells[r.at[column]]
}

// rows reads the whole table, since how one number or date is written may show only in another.
func (r *reader) rows() ([]table.Row, error) {
	var rows []table.Row
	for {
		row, err := r.Next()
		switch {
		case errors.Is(err, io.EOF) && len(rows) == 0:
			return nil, errors.New("there are no quests below the header")
		case errors.Is(err, io.EOF):
			return rows, nil
		case err != nil:
			return nil, err
		case len(rows) == MaxQuests:
			return nil, fmt.Errorf("the catalog has more than %d quests", MaxQuests)
		}
		for _, column := range []string{"weight", "max_share"} {
			if r.at[column] >= 0 {
				r.numbers.Observe(r.at[column], strings.TrimRight(r.cell(row, column), "% "))
			}
		}
		r.times.Observe(r.cell(row, "starts"))
		r.times.Observe(r.cell(row, "ends"))
		rows = append(rows, row)
	}
}
