package importer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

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

	// repeated has the combined rows of each player who may have several.
	repeated map[digest][]*combined
	merged   int // rows that joined an earlier one
}

// metricColumn is a column that may hold a metric.
type metricColumn struct {
	index   int
	version bool
	tally
	boolean bool
	failed  int // cells such as #DIV/0!

	rule    Rule
	repeats int  // values that joined an earlier one
	varies  bool // one of them differed from it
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

// importPlayers passes over the file to find its metrics, again to check every row
// and combine those of one player, and once more to send. It sends all or nothing,
// since leaving out the players who have an odd value would bias the experiment.
func importPlayers(ctx context.Context, in *input, im *Importer, out *sender) error {
	t := &playerTable{opts: im.Options, variants: make(map[string]table.Row), players: newRepeats(), repeated: make(map[digest][]*combined)}
	find := table.Options{Columns: []string{im.Player, im.Variant}, Sheet: im.Sheet, Encoding: im.Encoding, Unused: im.Ignore}
	notes, err := in.eachRow(checking, find, t.begin, t.survey)
	if err != nil {
		return err
	}
	metricNotes, err := t.settle()
	if err != nil {
		return err
	}
	if err := t.assignRules(); err != nil {
		return err
	}
	if err := t.check(in, find); err != nil {
		return err
	}
	out.note(slices.Concat(notes, metricNotes, t.settleRepeated())...)
	changes, err := newChanges(ctx, im, out)
	if err != nil {
		return err
	}
	_, err = in.eachRow(sending, find, nil, func(row table.Row, fault error) error {
		var p playerRow
		if fault == nil {
			p, fault = t.read(row)
		}
		if fault != nil {
			return fmt.Errorf("the file changed while it was read: %w", fault)
		}
		rows := []playerRow{p}
		if key := digestOf([]byte(p.player)); t.players.suspected(key) {
			rows = nil
			for _, entry := range t.repeated[key] {
				rows = append(rows, entry.playerRow)
			}
			delete(t.repeated, key)
		}
		for _, p := range rows {
			for i, c := range t.columns {
				p.metrics[i].Boolean = c.boolean && !math.IsNaN(p.metrics[i].Value)
			}
		}
		return changes.add(rows)
	})
	if err != nil {
		return err
	}
	return changes.close()
}

// faultsShown is how many bad rows the refusal of a table lists.
const faultsShown = 5

// check refuses a table that has a bad row, and combines the rows of each player.
func (t *playerTable) check(in *input, find table.Options) error {
	var faults []error
	var event events.Event
	bad, clashes := 0, 0
	_, err := in.eachRow(checking, find, nil, func(row table.Row, fault error) error {
		var p playerRow
		if fault == nil {
			p, fault = t.read(row)
		}
		if fault == nil {
			if err := event.Decode(p.event(t.opts.Experiment, time.Now()), time.Time{}); err != nil {
				fault = t.header.CellError(row, -1, err)
			}
		}
		if key := digestOf([]byte(p.player)); fault == nil && t.players.suspected(key) {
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
			for i, m := range entry.metrics {
				if m.Value != 0 && m.Value != 1 && !math.IsNaN(m.Value) {
					t.columns[i].boolean = false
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
		return nil //nolint:nilerr // check reports it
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
		if table.IsFailedFormula(cell) {
			c.failed, cell = c.failed+1, ""
		}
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

// settle keeps the columns that hold mostly numbers or mostly booleans.
func (t *playerTable) settle() (notes []string, err error) {
	if err := t.rounding.err(t.header, t.player); err != nil {
		return nil, err
	}
	var metrics []*metricColumn
	var taken, skipped, missing []string
	for _, c := range t.columns {
		if c.texts > 0 { // F among M is no boolean
			c.booleans, c.texts = c.booleans-c.doubtful, c.texts+c.doubtful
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
		case c.failed > 0:
			missing = append(missing, fmt.Sprintf("%q %d (%d with an error such as #DIV/0!)", name, c.missing, c.failed))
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
	if len(taken) == 0 && t.rows > 0 {
		notes = append(notes, "no column holds numbers or booleans, so the table gives only each player's variant")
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
		p.metrics = append(p.metrics, metric)
	}
	return p, nil
}
