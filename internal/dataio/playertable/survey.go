package playertable

import (
	"errors"
	"fmt"
	"strings"

	"github.com/questlog/questlog/internal/dataio/rawjson"
	"github.com/questlog/questlog/internal/dataio/repeats"
	"github.com/questlog/questlog/internal/dataio/table"
)

// metricColumn is a column that may hold a metric.
type metricColumn struct {
	index   int
	version bool
	table.Tally
	// boolean says how its cells are read, and combinedToNumber that a mean or a sum has made more of them than yes and no.
	boolean, combinedToNumber bool
	failed                    int // cells such as #DIV/0!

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

func (t *playerTable) begin(r *table.Reader) error {
	t.header = r
	shared := r.Numbers(t.opts.Decimal)
	t.player, t.variant = r.Index(t.opts.Player), r.Index(t.opts.Variant)
	if t.player == t.variant {
		return errors.New("--player and --variant name the same column")
	}
	ignored, unknown := r.Named(t.opts.Ignore)
	if len(unknown) > 0 {
		return fmt.Errorf("--ignore names %q, and the columns are %s", unknown[0], table.List(r.Columns, ", "))
	}
	t.unobserved = r.Numbers(t.opts.Decimal)
	for i, name := range r.Columns {
		if name != "" && i != t.player && i != t.variant && !ignored[i] {
			c := &metricColumn{index: i, version: table.IsVersionColumn(name), reader: shared}
			if table.IsLabelColumn(name) {
				c.reader = r.Numbers(t.opts.Decimal)
			}
			t.columns = append(t.columns, c)
		}
	}
	return nil
}

func (t *playerTable) survey(row table.Row, fault error) error {
	if fault != nil {
		return nil //nolint:nilerr // check reports it
	}
	t.variantNames.Observe(row.Cells[t.variant])
	player, _, fault := t.identify(row)
	if fault != nil {
		return nil //nolint:nilerr // likewise
	}
	t.rows++
	t.rounding.Observe(row, t.player)
	t.players.Add(repeats.KeyOf([]byte(player)))
	if err := t.checkVariant(row, row.Cells[t.variant]); err != nil {
		return t.header.CellError(row, t.variant, err)
	}
	for _, c := range t.columns {
		cell := row.Cells[c.index]
		if table.IsFailedFormula(cell) {
			c.failed, cell = c.failed+1, ""
		}
		c.Count(row, cell)
		c.reader.Observe(c.index, cell)
		if c.version && c.firstDotted == nil && table.IsDotted(cell) && !table.IsBit(cell) {
			c.firstDotted = &row
		}
		if c.firstDoubt == nil && strings.ContainsAny(cell, ".,") {
			if _, err := t.unobserved.Parse(c.index, cell); errors.As(err, new(*table.AmbiguousNumberError)) {
				c.firstDoubt = &row
			}
		}
	}
	return nil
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
	if err := t.rounding.Err(t.header, t.player); err != nil {
		return nil, err
	}
	var metrics []*metricColumn
	var taken, skipped, missing []string
	for _, c := range t.columns {
		if c.Texts > 0 { // F among M is no boolean
			c.Booleans, c.Texts = c.Booleans-c.Doubtful, c.Texts+c.Doubtful
		}
		name := t.header.Columns[c.index]
		if c.Texts > c.Numbers+c.Booleans {
			c.reader.Ignore(c.index)
			skipped = append(skipped, fmt.Sprintf("%q (row %d has %.30q)", name, c.FirstText.Number, c.FirstText.Cells[c.index]))
			continue
		}
		if c.firstDotted != nil {
			notes = append(notes, fmt.Sprintf("%q holds versions (row %d has %.30q), and is not a metric: rename it if it is one",
				name, c.firstDotted.Number, c.firstDotted.Cells[c.index]))
			continue
		}
		c.boolean = c.Booleans > c.Numbers-c.Bits || (c.Bits > 0 && c.Bits == c.Numbers)
		metrics, taken = append(metrics, c), append(taken, fmt.Sprintf("%q", name))
		switch {
		case c.failed > 0:
			missing = append(missing, fmt.Sprintf("%q %d (%d with an error such as #DIV/0!)", name, c.Missing, c.failed))
		case c.Dashes > 0:
			missing = append(missing, fmt.Sprintf("%q %d (%d with a dash: write 0 if that is what it means)", name, c.Missing, c.Dashes))
		case c.Missing > 0:
			missing = append(missing, fmt.Sprintf("%q %d", name, c.Missing))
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
				t.header.Columns[c.index], cell, rawjson.Number(value)))
		}
	}
	notes = append(notes, t.variantNames.Notes(t.header.Columns[t.variant])...)
	if len(taken) > 0 && t.rows > 0 {
		notes = append(notes, "metrics: "+shorten(taken))
	}
	if len(taken) == 0 && t.rows > 0 {
		notes = append(notes, "no column holds numbers or booleans, so the table gives only each player's variant")
	}
	if len(missing) > 0 {
		notes = append(notes, fmt.Sprintf("cells with no value, in %d rows: %s", t.rows, shorten(missing)))
	}
	if len(skipped) > 0 {
		notes = append(notes, "columns of text are not metrics: "+shorten(skipped))
	}
	return notes, nil
}

// shorten keeps a note about a wide table readable.
func shorten(items []string) string {
	const most = 40
	if len(items) > most {
		return fmt.Sprintf("%s, and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
