package table

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	wholeFloat    = regexp.MustCompile(`^(\d+)[.,]00?$`)
	dotted        = regexp.MustCompile(`^\d+([.,]\d+)+$`)
	groupedDigits = regexp.MustCompile(`^[1-9]\d{0,2}(([,\pZ]\d{3})+|(\.\d{3}){1,2})$`)

	labelColumn   = regexp.MustCompile(`(^|[_.])(id|build|code|patch|release)$`)
	versionColumn = regexp.MustCompile(`version(_?(name|number))?$|(^|[_.])ver$`)
	notVersion    = regexp.MustCompile(`conversion|(^|[_.])(a|di|in|re)version`)
)

// IsVersionColumn reports a column's name such as app_version, but not conversion.
func IsVersionColumn(name string) bool {
	return versionColumn.MatchString(name) && !notVersion.MatchString(name)
}

// IsLabelColumn reports the name of a column where 1.10 may not be 1.1, and so says
// nothing about the file's decimal mark.
func IsLabelColumn(name string) bool { return labelColumn.MatchString(name) || IsVersionColumn(name) }

// IsDotted reports a cell such as 1.10 or 2.0.1.
func IsDotted(cell string) bool { return dotted.MatchString(cell) }

// WithoutZeroFraction turns 116.0 into 116, and leaves all else as it is.
func WithoutZeroFraction(cell string) string {
	if strings.HasSuffix(cell, "0") {
		if m := wholeFloat.FindStringSubmatch(cell); m != nil {
			return m[1]
		}
	}
	return cell
}

// wholeID undoes what pandas does to whole numbers once their column has a gap.
func wholeID(id string) (string, error) {
	whole := WithoutZeroFraction(id)
	if whole != id && len(whole) > 15 {
		return "", fmt.Errorf("%q is a long id that was rounded to a decimal number: export it again with this column as text", id)
	}
	return whole, nil
}

// NumericID reads an id that is often a whole number. Pandas writes 116 as 116.0
// once the column has a gap, and a spreadsheet may write 1,116.
func NumericID(cell string) (string, error) {
	id, err := ID(cell)
	if err != nil || id == "" || id[0] < '0' || id[0] > '9' {
		return id, err
	}
	if groupedDigits.MatchString(id) {
		return "", fmt.Errorf("%q is an id written with thousands separators: export it again with this column formatted as text", cell)
	}
	return wholeID(id)
}

// Names reads a column of names that people choose, such as quests or variants.
// There 2.0 is pandas' spelling of 2, unless a name such as 2.1 stands beside it.
type Names struct {
	// Dotted is set once the column is known to have a name such as 2.1.
	Dotted     bool
	firstFloat string
}

// Observe should be shown every cell before any is read.
func (n *Names) Observe(cell string) {
	switch {
	case n.Dotted || cell == "" || cell[0] < '0' || cell[0] > '9':
	case WithoutZeroFraction(cell) == cell:
		n.Dotted = IsDotted(cell)
	case n.firstFloat == "":
		n.firstFloat = cell
	}
}

// Read returns the name in a cell, or "" if it has none.
func (n *Names) Read(cell string) (string, error) {
	name, err := ID(cell)
	if err != nil || n.Dotted {
		return name, err
	}
	return wholeID(name)
}

// Notes tells the user if names were respelled.
func (n *Names) Notes(column string) []string {
	if n.Dotted || n.firstFloat == "" {
		return nil
	}
	return []string{fmt.Sprintf("in column %q, names such as %.30q are read as %.30q", column, n.firstFloat, WithoutZeroFraction(n.firstFloat))}
}

// Rounding notices a column of ids that a spreadsheet has cut to 15 digits and
// filled up with zeros. No one id shows that, but a column with no exception does.
type Rounding struct {
	first     Row
	ids       []string
	zeros     int // past the 15th digit, in ids
	disproved bool
}

// zerosOfProof would come about by chance once in a million.
const zerosOfProof = 6

// Observe looks at a row's id.
func (r *Rounding) Observe(row Row, column int) {
	switch id := row.Cells[column]; {
	case r.disproved || len(id) <= 15 || !IsCode(id):
	case strings.Trim(id[15:], "0") != "":
		r.disproved = true
	case r.zeros < zerosOfProof && !slices.Contains(r.ids, id):
		if r.ids, r.zeros = append(r.ids, id), r.zeros+len(id)-15; len(r.ids) == 1 {
			r.first = row
		}
	}
}

// Err says whether the ids that were observed have been rounded.
func (r *Rounding) Err(header *Reader, column int) error {
	if r.disproved || r.zeros < zerosOfProof {
		return nil
	}
	return header.CellError(r.first, column, fmt.Errorf(
		"%.60q and every other long id end in zeros, so a spreadsheet has rounded them: export them again with this column formatted as text", r.ids[0]))
}
