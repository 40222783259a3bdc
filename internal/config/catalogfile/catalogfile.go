// Package catalogfile reads a quest catalog from a CSV, TSV or xlsx file.
package catalogfile

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/table"
)

// MaxQuests bounds a catalog, which is held in memory.
const MaxQuests = 100_000

// Read returns a catalog's quests in the file's order. The file has columns id,
// type and title, and may have weight (1 if empty) and enabled (true if empty).
// Other columns are passed over. An error names the file, row and column.
func Read(path string) ([]bandit.Quest, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	quests, err := read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return quests, nil
}

// catalog is a table with its columns found. One that is absent is -1.
type catalog struct {
	*table.Reader
	id, kind, title, weight, enabled int
	numbers                          *table.Numbers
}

func read(src io.Reader) ([]bandit.Quest, error) {
	r, err := table.NewReader(src, table.Options{Columns: []string{"id", "type", "title"}})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	c := catalog{
		Reader: r, id: r.Index("id"), kind: r.Index("type"), title: r.Index("title"),
		weight: r.Index("weight"), enabled: r.Index("enabled"), numbers: r.Numbers(0),
	}
	rows, err := c.rows()
	if err != nil {
		return nil, err
	}
	quests := make([]bandit.Quest, len(rows))
	rowOf := make(map[string]int)
	spellings := make(map[string]table.Row) // of each type, where it is first given
	for i, row := range rows {
		if quests[i], err = c.quest(row); err != nil {
			return nil, err
		}
		id, kind := row.Cells[c.id], row.Cells[c.kind]
		if first, ok := rowOf[id]; ok {
			return nil, c.CellError(row, c.id, fmt.Errorf("%q is also the id in row %d: give each quest its own", id, first))
		}
		rowOf[id] = row.Number
		// Kill and kill would be learned as two tastes.
		if first, ok := spellings[table.Fold(kind)]; !ok {
			spellings[table.Fold(kind)] = row
		} else if first.Cells[c.kind] != kind {
			return nil, c.CellError(row, c.kind, fmt.Errorf("%q is written %q in row %d: spell a type one way", kind, first.Cells[c.kind], first.Number))
		}
	}
	return quests, nil
}

func (c catalog) rows() ([]table.Row, error) {
	var rows []table.Row
	for {
		row, err := c.Next()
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
		if c.weight >= 0 {
			c.numbers.Observe(c.weight, row.Cells[c.weight])
		}
		rows = append(rows, row)
	}
}

func (c catalog) quest(row table.Row) (bandit.Quest, error) {
	if row.Short && row.Unended && row.Cells[c.title] == "" {
		return bandit.Quest{}, c.CellError(row, -1, table.ErrShortRow)
	}
	for _, column := range []int{c.id, c.kind} {
		if err := checkName(row.Cells[column]); err != nil {
			return bandit.Quest{}, c.CellError(row, column, err)
		}
	}
	quest := bandit.Quest{
		ID: bandit.QuestID(row.Cells[c.id]), Type: bandit.QuestType(row.Cells[c.kind]), Title: row.Cells[c.title],
		Weight: 1, Enabled: true,
	}
	var err error
	if c.weight >= 0 && !table.IsNull(row.Cells[c.weight]) {
		if quest.Weight, err = c.readWeight(row.Cells[c.weight]); err != nil {
			return bandit.Quest{}, c.CellError(row, c.weight, err)
		}
	}
	if c.enabled >= 0 && row.Cells[c.enabled] != "" {
		if quest.Enabled, err = readEnabled(row.Cells[c.enabled]); err != nil {
			return bandit.Quest{}, c.CellError(row, c.enabled, err)
		}
	}
	return quest, nil
}

// checkName refuses an id or a type that an event could not carry.
func checkName(cell string) error {
	name, err := table.ID(cell)
	switch {
	case err != nil:
		return err
	case name == "":
		return errors.New("the value is missing")
	case len(name) > events.MaxNameLength:
		return fmt.Errorf("the value is %d bytes long; the limit is %d", len(name), events.MaxNameLength)
	}
	return nil
}

func (c catalog) readWeight(cell string) (float64, error) {
	weight, err := c.numbers.Parse(c.weight, cell)
	var ambiguous *table.AmbiguousNumberError
	switch {
	case errors.As(err, &ambiguous):
		return 0, fmt.Errorf("%w: leave out the thousands separator, or give four decimals", err)
	case err == nil && weight < 0:
		return 0, fmt.Errorf("%q is negative", cell)
	}
	return weight, err
}

func readEnabled(cell string) (bool, error) {
	if cell == "0" || cell == "1" {
		return cell == "1", nil
	}
	if enabled, ok := table.Bool(cell); ok {
		return enabled, nil
	}
	return false, fmt.Errorf("%.60q is neither true nor false", cell)
}
