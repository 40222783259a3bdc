package importer

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/questlog/questlog/internal/dataio/table"
)

var (
	wholeFloat = regexp.MustCompile(`^(\d+)[.,]00?$`)
	dotted     = regexp.MustCompile(`^\d+([.,]\d+)+$`)
	// dottedOffer finds an id such as 1.0 in a board, however the board is written.
	dottedOffer = regexp.MustCompile(`(^|\|) *\d+\.\d+:|["']id["']: *["']?\d+\.\d`)
)

// withoutZeroFraction turns 116.0 into 116, and leaves all else as it is.
func withoutZeroFraction(cell string) string {
	if strings.HasSuffix(cell, "0") {
		if m := wholeFloat.FindStringSubmatch(cell); m != nil {
			return m[1]
		}
	}
	return cell
}

// wholeID undoes what pandas does to whole numbers once their column has a gap.
func wholeID(id string) (string, error) {
	whole := withoutZeroFraction(id)
	if whole != id && len(whole) > 15 {
		return "", fmt.Errorf("%q is a long id that was rounded to a decimal number: export it again with this column as text", id)
	}
	return whole, nil
}

// names reads a column of names that people choose, such as quests or variants.
// There 2.0 is pandas' spelling of 2, unless a name such as 2.1 stands beside it.
type names struct {
	firstFloat string
	dotted     bool
}

func (n *names) observe(cell string) {
	switch {
	case n.dotted || cell == "" || cell[0] < '0' || cell[0] > '9':
	case withoutZeroFraction(cell) == cell:
		n.dotted = dotted.MatchString(cell)
	case n.firstFloat == "":
		n.firstFloat = cell
	}
}

func (n *names) read(cell string) (string, error) {
	name, err := table.ID(cell)
	if err != nil || n.dotted {
		return name, err
	}
	return wholeID(name)
}

// notes tells the user if names were respelled.
func (n *names) notes(column string) []string {
	if n.dotted || n.firstFloat == "" {
		return nil
	}
	return []string{fmt.Sprintf("in column %q, names such as %.30q are read as %.30q", column, n.firstFloat, withoutZeroFraction(n.firstFloat))}
}
