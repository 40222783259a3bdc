// Package playertable reads a table with a row for each player of an experiment. It knows nothing of the log.
package playertable

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/repeats"
	"github.com/questlog/questlog/internal/dataio/source"
	"github.com/questlog/questlog/internal/dataio/table"
)

// Options say how to read a table.
type Options struct {
	// Player and Variant name its columns.
	Experiment, Player, Variant string
	// Combine gives, by column, the rule for a player who has several rows; under "" for all others.
	Combine map[string]Rule
	// Ignore lists columns to leave out.
	Ignore []string
	source.Spelling
}

// maxVariants is far more than an experiment has, and far fewer than it has players.
const maxVariants = 100

// playerTable reads a table with a row for each player.
type playerTable struct {
	opts            Options
	header          *table.Reader
	player, variant int
	variantNames    table.Names
	columns         []*metricColumn
	// unobserved reads a number with no other to go by.
	unobserved *table.Numbers

	rows     int
	variants map[string]table.Row // by folded name, where each is first given
	players  repeats.Finder
	rounding table.Rounding

	// repeated has the combined rows of each player who may have several.
	repeated map[repeats.Key][]*combined
	merged   int // rows that joined an earlier one
}

// Read calls visit with each player's rows: one for each of their variants. It visits all or none, since leaving
// out the players who have an odd value would bias the experiment. The notes tell what was assumed or passed over.
func Read(ctx context.Context, file *source.File, opts Options, visit func([]Row) error) (notes []string, err error) {
	passedOver, err := withTable(ctx, file, opts.Encoding, func(file *source.File) (err error) {
		notes, err = read(file, opts, visit)
		return err
	})
	if len(passedOver) > 0 {
		notes = append(notes, "files that hold no table are passed over: "+table.List(passedOver, ", "))
	}
	return notes, err
}

// read passes over the file to find its metrics, again to check every row and combine those of one player, and once more to visit them.
func read(file *source.File, opts Options, visit func([]Row) error) (notes []string, err error) {
	t := &playerTable{opts: opts, variants: make(map[string]table.Row), repeated: make(map[repeats.Key][]*combined)}
	find := table.Options{Columns: []string{opts.Player, opts.Variant}, Sheet: opts.Sheet, Encoding: opts.Encoding, Unused: opts.Ignore}
	if notes, err = file.EachRow(source.Checking, find, t.begin, t.survey); err != nil {
		return nil, err
	}
	metricNotes, err := t.settle()
	if err != nil {
		return nil, err
	}
	if err := t.assignRules(); err != nil {
		return nil, err
	}
	if err := t.check(file, find); err != nil {
		return nil, err
	}
	notes = slices.Concat(notes, metricNotes, t.settleRepeated())
	_, err = file.EachRow(source.Sending, find, nil, func(row table.Row, fault error) error {
		var p Row
		if fault == nil {
			p, fault = t.read(row)
		}
		if fault != nil {
			return fmt.Errorf("the file changed while it was read: %w", fault)
		}
		if rows := t.rowsOf(p); len(rows) > 0 {
			return visit(rows)
		}
		return nil
	})
	return notes, err
}

// rowsOf returns what all the rows of a player come to, the first time that it is given one of them.
func (t *playerTable) rowsOf(p Row) []Row {
	rows := []Row{p}
	if key := repeats.KeyOf([]byte(p.Player)); t.players.Suspected(key) {
		rows = nil
		for _, entry := range t.repeated[key] {
			rows = append(rows, entry.Row)
		}
		delete(t.repeated, key)
	}
	for _, p := range rows {
		for i, c := range t.columns {
			p.Metrics[i].Boolean = c.boolean && !c.combinedToNumber && !math.IsNaN(p.Metrics[i].Value)
		}
	}
	return rows
}

// faultsShown is how many bad rows the refusal of a table lists.
const faultsShown = 5

// check refuses a table that has a bad row, and combines the rows of each player.
func (t *playerTable) check(file *source.File, find table.Options) error {
	var faults []error
	var event events.Event
	bad, clashes := 0, 0
	_, err := file.EachRow(source.Checking, find, nil, func(row table.Row, fault error) error {
		var p Row
		if fault == nil {
			p, fault = t.read(row)
		}
		if fault == nil {
			if err := event.Decode(p.Event(t.opts.Experiment, time.Now()), time.Time{}); err != nil {
				fault = t.header.CellError(row, -1, err)
			}
		}
		if key := repeats.KeyOf([]byte(p.Player)); fault == nil && t.players.Suspected(key) {
			if t.repeated[key], fault = t.merge(t.repeated[key], p); fault != nil {
				if clashes++; clashes > 1 { // one flag mends them all
					bad, fault = bad+1, nil
				}
			}
		}
		if fault != nil {
			if bad++; len(faults) < faultsShown {
				faults = append(faults, fault)
			}
		}
		return nil
	})
	if err != nil || bad == 0 {
		return err
	}
	err = faults[0]
	for _, fault := range faults[1:] {
		err = fmt.Errorf("%w; %w", err, fault)
	}
	return fmt.Errorf("nothing is stored, as %d of the table's rows cannot be: %w", bad, err)
}

// settleRepeated makes a number of each boolean that combining has made more than 0 and 1.
func (t *playerTable) settleRepeated() (notes []string) {
	switched := 0
	for _, entries := range t.repeated {
		if len(entries) > 1 {
			switched++
		}
		for _, entry := range entries {
			for i, m := range entry.Metrics {
				if m.Value != 0 && m.Value != 1 && !math.IsNaN(m.Value) {
					t.columns[i].combinedToNumber = true
				}
			}
		}
	}
	if switched > 0 {
		notes = append(notes, fmt.Sprintf("players who are in more than one variant, and whom reports count as switched: %d", switched))
	}
	switch {
	case t.merged > 0 && len(t.opts.Combine) == 0:
		notes = append(notes, fmt.Sprintf("rows that repeat an earlier one are counted once, unless you pass --combine sum: %d", t.merged))
	case t.merged > 0:
		notes = append(notes, fmt.Sprintf("rows that were combined with an earlier one of their player: %d", t.merged))
	}
	for _, c := range t.columns {
		if name := t.header.Columns[c.index]; c.rule == Sum && c.repeats > 0 && !c.varies {
			notes = append(notes, fmt.Sprintf("%q is summed, though no player has two different values of it: if it describes the player, add %[1]s=first to --combine", name))
		}
	}
	return notes
}

func (t *playerTable) identify(row table.Row) (player, variant string, err error) {
	if row.Short {
		return "", "", t.header.CellError(row, -1, table.ErrShortRow)
	}
	if player, err = table.NumericID(row.Cells[t.player]); err == nil && player == "" {
		err = errors.New("the player is missing")
	} else if table.IsTotalsLabel(player) {
		err = fmt.Errorf("%q looks like a row of totals, not a player: remove the row", player)
	}
	if err != nil {
		return "", "", t.header.CellError(row, t.player, err)
	}
	if variant, err = t.variantNames.Read(row.Cells[t.variant]); err == nil && variant == "" {
		err = errors.New("the variant is missing")
	}
	if err != nil {
		return "", "", t.header.CellError(row, t.variant, err)
	}
	return player, variant, nil
}

func (t *playerTable) read(row table.Row) (p Row, err error) {
	p.Line = row.Number
	if p.Player, p.Variant, err = t.identify(row); err != nil {
		return p, err
	}
	for _, c := range t.columns {
		metric := events.Number{Name: t.header.Columns[c.index]}
		switch cell := row.Cells[c.index]; {
		case table.IsNull(cell) || table.IsFailedFormula(cell):
			metric.Value = math.NaN()
		case c.boolean:
			var yes bool
			if yes, err = readBool(cell); yes {
				metric.Value = 1
			}
			metric.Boolean = true
		default:
			metric.Value, err = c.reader.Parse(c.index, cell)
		}
		if err != nil {
			return p, t.header.CellError(row, c.index, err)
		}
		p.Metrics = append(p.Metrics, metric)
	}
	return p, nil
}

// readBool reads a cell of a column of booleans, where 0 and 1 are some too.
func readBool(cell string) (bool, error) {
	value, ok := table.Bool(cell)
	if !ok && !table.IsBit(cell) {
		return false, fmt.Errorf("%.60q is neither true nor false", cell)
	}
	return value || cell[0] == '1', nil
}
