package importer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/table"
)

// maxVariants is far more than an experiment has, and far fewer than it has players.
const maxVariants = 100

// playerTable reads a table with a row for each player.
type playerTable struct {
	opts            Options
	header          *table.Reader
	player, variant int
	variantNames    names
	columns         []*metricColumn
	ignored         map[int]bool

	rows     int
	variants map[string]table.Row // by folded name, where each is first given
	players  *repeats
	rounding rounding
}

// metricColumn is a column that may hold a metric.
type metricColumn struct {
	index   int
	version bool
	tally
	boolean bool
	// reader is shared by the file's columns, except for those that may hold labels.
	reader *table.Numbers
	// firstDotted is the first row with a number such as 1.10, in a column of versions.
	firstDotted *table.Row
	// firstDoubt is the first row whose number was ambiguous when it was met.
	firstDoubt *table.Row
}

// playerRow is a row as read. A metric with no value is NaN.
type playerRow struct {
	line            int
	player, variant string
	metrics         []events.Number
}

// importPlayers passes over the file to find its metrics, again if a player may
// have two rows, and once more to send.
func importPlayers(ctx context.Context, in *input, im *Importer, out *sender) error {
	t := &playerTable{opts: im.Options, variants: make(map[string]table.Row), players: newRepeats()}
	find := table.Options{Columns: []string{im.Player, im.Variant}, Sheet: im.Sheet, Encoding: im.Encoding}
	notes, err := in.eachRow(checking, find, t.begin, t.survey)
	if err != nil {
		return err
	}
	metricNotes, err := t.settle()
	if err != nil {
		return err
	}
	out.Notes = append(notes, metricNotes...)
	conflicts, err := t.conflicts(in, find)
	if err != nil {
		return err
	}
	changes, err := newChanges(ctx, im, out)
	if err != nil {
		return err
	}
	repeated := 0
	_, err = in.eachRow(sending, find, nil, func(row table.Row, fault error) error {
		var p playerRow
		if fault == nil {
			p, fault = t.read(row)
		}
		key := digestOf([]byte(p.player))
		if rows, ok := conflicts[key]; ok && fault == nil {
			fault = t.conflictError(row, rows)
		}
		switch {
		case fault != nil:
			return out.reject(row.Number, brokenRow(t.header, row, t.player, t.ignored), fault)
		case t.players.occurrence(key) > 1:
			repeated++
			return nil
		}
		return changes.add(p)
	})
	if err != nil {
		return err
	}
	if repeated > 0 {
		out.Notes = append(out.Notes, fmt.Sprintf("rows that repeat an earlier one are counted once: %d", repeated))
	}
	return changes.close()
}

func (t *playerTable) begin(r *table.Reader) error {
	t.header = r
	shared := r.Numbers(t.opts.Decimal)
	t.player, t.variant = r.Index(t.opts.Player), r.Index(t.opts.Variant)
	if t.player == t.variant {
		return errors.New("--player and --variant name the same column")
	}
	var err error
	t.ignored, err = ignoredColumns(r, t.opts.Ignore)
	for i, name := range r.Columns {
		if name != "" && i != t.player && i != t.variant && !t.ignored[i] {
			c := &metricColumn{index: i, version: isVersion(name), reader: shared}
			if isLabel(name) {
				c.reader = r.Numbers(t.opts.Decimal)
			}
			t.columns = append(t.columns, c)
		}
	}
	return err
}

func (t *playerTable) survey(row table.Row, fault error) error {
	if fault != nil {
		return nil //nolint:nilerr // the pass that sends reports it
	}
	t.variantNames.observe(row.Cells[t.variant])
	player, _, fault := t.identify(row)
	if fault != nil {
		return nil //nolint:nilerr // likewise
	}
	t.rows++
	t.rounding.observe(row, t.player)
	t.players.add(digestOf([]byte(player)))
	if err := t.checkVariant(row, row.Cells[t.variant]); err != nil {
		return t.header.CellError(row, t.variant, err)
	}
	for _, c := range t.columns {
		cell := row.Cells[c.index]
		c.count(row, cell)
		c.reader.Observe(c.index, cell)
		if c.version && c.firstDotted == nil && dotted.MatchString(cell) && !isBit(cell) {
			c.firstDotted = &row
		}
		if c.firstDoubt == nil && strings.ContainsAny(cell, ".,") {
			if _, err := t.header.Numbers(t.opts.Decimal).Parse(c.index, cell); isAmbiguousNumber(err) {
				c.firstDoubt = &row
			}
		}
	}
	return nil
}

func isAmbiguousNumber(err error) bool {
	_, ok := errors.AsType[*table.AmbiguousNumberError](err)
	return ok
}

func (t *playerTable) checkVariant(row table.Row, variant string) error {
	first, ok := t.variants[table.Fold(variant)]
	switch {
	case ok && first.Cells[t.variant] != variant:
		return fmt.Errorf("%.60q is written %.60q in row %d: spell a variant one way", variant, first.Cells[t.variant], first.Number)
	case !ok && len(t.variants) == maxVariants:
		return fmt.Errorf("the column has more than %d different values: check --variant", maxVariants)
	case !ok:
		t.variants[table.Fold(variant)] = row
	}
	return nil
}

// settle keeps the columns that hold mostly numbers or mostly booleans. An
// ambiguous number refuses the whole table: to leave out just the players with
// such values would bias the experiment.
func (t *playerTable) settle() (notes []string, err error) {
	if err := t.rounding.err(t.header, t.player); err != nil {
		return nil, err
	}
	var metrics []*metricColumn
	var taken, skipped, missing []string
	for _, c := range t.columns {
		if c.texts > 0 { // F among M is no boolean
			c.booleans, c.texts = c.booleans-c.letters, c.texts+c.letters
		}
		name := t.header.Columns[c.index]
		if c.texts > c.numbers+c.booleans {
			c.reader.Ignore(c.index)
			skipped = append(skipped, fmt.Sprintf("%q (row %d has %.30q)", name, c.firstText.Number, c.firstText.Cells[c.index]))
			continue
		}
		if c.firstDotted != nil {
			notes = append(notes, fmt.Sprintf("%q holds versions (row %d has %.30q), and is not a metric: rename it if it is one",
				name, c.firstDotted.Number, c.firstDotted.Cells[c.index]))
			continue
		}
		c.boolean = c.booleans > c.numbers-c.bits || (c.bits > 0 && c.bits == c.numbers)
		metrics, taken = append(metrics, c), append(taken, fmt.Sprintf("%q", name))
		switch {
		case c.dashes > 0:
			missing = append(missing, fmt.Sprintf("%q %d (%d with a dash: write 0 if that is what it means)", name, c.missing, c.dashes))
		case c.missing > 0:
			missing = append(missing, fmt.Sprintf("%q %d", name, c.missing))
		}
	}
	t.columns = metrics
	for _, c := range metrics {
		if c.firstDoubt == nil {
			continue
		}
		cell := c.firstDoubt.Cells[c.index]
		value, err := c.reader.Parse(c.index, cell)
		if err != nil {
			return nil, t.header.CellError(*c.firstDoubt, c.index, err)
		}
		if c.reader.Borrows(c.index) {
			notes = append(notes, fmt.Sprintf("in column %q, %.30q is read as %s, going by the other columns: pass --decimal if that is wrong",
				t.header.Columns[c.index], cell, jsonNumber(value)))
		}
	}
	notes = append(notes, t.variantNames.notes(t.header.Columns[t.variant])...)
	if len(taken) > 0 && t.rows > 0 {
		notes = append(notes, "metrics: "+strings.Join(taken, ", "))
	}
	if len(missing) > 0 {
		notes = append(notes, fmt.Sprintf("cells with no value, in %d rows: %s", t.rows, strings.Join(missing, ", ")))
	}
	if len(skipped) > 0 {
		notes = append(notes, "columns of text are not metrics: "+strings.Join(skipped, ", "))
	}
	return notes, nil
}

func (t *playerTable) identify(row table.Row) (player, variant string, err error) {
	if row.Short {
		return "", "", t.header.CellError(row, -1, table.ErrShortRow)
	}
	if player, err = readKey(row.Cells[t.player]); err == nil && player == "" {
		err = errors.New("the player is missing")
	} else if table.IsTotalsLabel(player) {
		err = fmt.Errorf("%q looks like a row of totals, not a player: remove the row", player)
	}
	if err != nil {
		return "", "", t.header.CellError(row, t.player, err)
	}
	if variant, err = t.variantNames.read(row.Cells[t.variant]); err == nil && variant == "" {
		err = errors.New("the variant is missing")
	}
	if err != nil {
		return "", "", t.header.CellError(row, t.variant, err)
	}
	return player, variant, nil
}

func (t *playerTable) read(row table.Row) (p playerRow, err error) {
	p.line = row.Number
	if p.player, p.variant, err = t.identify(row); err != nil {
		return p, err
	}
	for _, c := range t.columns {
		metric := events.Number{Name: t.header.Columns[c.index]}
		switch cell := row.Cells[c.index]; {
		case table.IsNull(cell):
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
		p.metrics = append(p.metrics, metric)
	}
	return p, nil
}

// conflicts returns, for each player whose rows differ, two such rows. It
// refuses a table in which they are the rule.
func (t *playerTable) conflicts(in *input, find table.Options) (map[digest][2]int, error) {
	if len(t.players.suspects) == 0 {
		return nil, nil
	}
	type first struct {
		row     int
		content digest
	}
	firsts, conflicts := make(map[digest]first), make(map[digest][2]int)
	var example error
	extra := 0
	_, err := in.eachRow(checking, find, nil, func(row table.Row, fault error) error {
		var p playerRow
		if fault == nil {
			p, _ = t.read(row) // as far as it can be read
		}
		key := digestOf([]byte(p.player))
		if p.player == "" || !t.players.suspected(key) {
			return nil
		}
		content := digestOf(fmt.Appendf(nil, "%q%v", p.variant, p.metrics))
		if f, ok := firsts[key]; !ok {
			firsts[key] = first{row.Number, content}
		} else if f.content != content {
			conflicts[key] = [2]int{f.row, row.Number}
			if extra++; example == nil {
				example = t.conflictError(row, conflicts[key])
			}
		}
		return nil
	})
	if err == nil && extra*2 >= t.rows && extra > 1 {
		err = fmt.Errorf("%w, as do most in this table", example)
	}
	return conflicts, err
}

func (t *playerTable) conflictError(row table.Row, rows [2]int) error {
	return t.header.CellError(row, t.player,
		fmt.Errorf("a player needs one row, and %.60q has different values in rows %d and %d", row.Cells[t.player], rows[0], rows[1]))
}
