package catalogfile

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/dataio/table"
)

// Row is a quest's cells by column, without the empty ones. It reads the same in any catalog.
type Row map[string]string

// Columns lists those that some rows use: the known ones in their usual order, and then the rest.
func Columns(rows ...Row) []string {
	used := map[string]bool{}
	for _, row := range rows {
		for column := range row {
			used[column] = true
		}
	}
	columns := slices.DeleteFunc(slices.Clone(known), func(column string) bool { return !used[column] && !slices.Contains(required, column) })
	return append(columns, slices.DeleteFunc(slices.Sorted(maps.Keys(used)), func(column string) bool { return slices.Contains(known, column) })...)
}

// KnownColumns lists those that a catalog may have, besides its tags and data.
func KnownColumns() []string { return slices.Clone(known) }

// plain returns a row with the cells whose meaning depends on the rest of its file spelt in one way.
func (r *reader) plain(row table.Row, q bandit.Quest) Row {
	cells := Row{}
	for _, column := range known {
		if cell := r.cell(row, column); slices.Contains(required, column) || !isBlank(column, cell) {
			cells[column] = cell
		}
	}
	var rewards []string
	for _, reward := range q.Rewards {
		rewards = append(rewards, strings.TrimSuffix(reward.Item+":"+plainNumber(reward.Amount), ":0"))
	}
	for column, cell := range map[string]string{
		"weight": plainNumber(q.Weight), "enabled": strconv.FormatBool(q.Enabled), "once": strconv.FormatBool(q.Once),
		"pin": strconv.FormatBool(q.Pin), "max_share": plainNumber(math.Round(q.MaxShare*1e11)/1e9) + "%",
		"rewards": strings.Join(rewards, "|"), "starts": q.Starts.UTC().Format(time.RFC3339Nano), "ends": q.Ends.UTC().Format(time.RFC3339Nano),
	} {
		if _, given := cells[column]; given {
			cells[column] = cell
		}
	}
	for name, value := range q.Tags {
		cells[tagPrefix+name] = value
	}
	for name, value := range q.Data {
		cells[dataPrefix+name] = value
	}
	return cells
}

// plainNumber avoids three decimals, which could be read as thousands.
func plainNumber(x float64) string {
	text := strconv.FormatFloat(x, 'f', -1, 64)
	if _, decimals, _ := strings.Cut(text, "."); len(decimals) == 3 {
		return text + "0"
	}
	return text
}

// QuestError is a fault in one of the rows given to FromRows.
type QuestError struct {
	Quest, Column string
	Err           error
}

func (e *QuestError) Error() string {
	return fmt.Sprintf("quest %.80q, column %q: %v", e.Quest, e.Column, e.Err)
}

// FromRows is Read for rows that are in no file. A column that has no effect is refused.
func FromRows(rows []Row, boards []string) (File, error) {
	if len(rows) > MaxQuests {
		return File{}, fmt.Errorf("the catalog has more than %d quests", MaxQuests)
	}
	t := &table.Reader{Headings: Columns(rows...)}
	for _, heading := range t.Headings {
		t.Columns = append(t.Columns, table.Name(heading))
	}
	cells := make([]table.Row, len(rows))
	for i, row := range rows {
		cells[i].Number = i + 1
		for _, heading := range t.Headings {
			cells[i].Cells = append(cells[i].Cells, strings.TrimSpace(row[heading]))
		}
	}
	file, err := newReader(t, table.Point, boards).catalog(cells)
	if fault, ok := errors.AsType[*table.RowError](err); ok {
		return file, &QuestError{Quest: rows[fault.Row-1]["id"], Column: fault.Column, Err: fault.Err}
	}
	if err == nil {
		file.Catalog.Rows = nil // they are those of no file
	}
	if err == nil && len(file.Warnings) > 0 {
		err = errors.New(file.Warnings[0])
	}
	return file, err
}
