package table

import "strings"

// Look is what a cell looks like.
type Look int

// The looks. A boolean that may be something else, such as F or ja, is DoubtfulBoolean.
const (
	NoValue Look = iota
	Numeric
	Boolean
	DoubtfulBoolean
	Words
)

// Tally counts what a column's cells look like.
type Tally struct {
	Numbers, Booleans, Texts int
	// Bits are the numbers that are 0 or 1, and Codes those that a float would change, such as 007.
	Bits, Codes int
	// Missing cells have no value, and Dashes are those of them that are a dash.
	Missing, Dashes int
	// Doubtful are the booleans that may be something else.
	Doubtful  int
	FirstText Row
}

// Count counts a cell of a row.
func (t *Tally) Count(row Row, cell string) Look {
	if IsNull(cell) {
		if t.Missing++; cell == "-" || cell == "–" || cell == "—" {
			t.Dashes++
		}
		return NoValue
	}
	if _, isBool := Bool(cell); isBool {
		t.Booleans++
		if _, plain := PlainBool(cell); plain && len(cell) > 1 {
			return Boolean
		}
		t.Doubtful++
		return DoubtfulBoolean
	}
	if IsNumber(cell) {
		if t.Numbers++; IsBit(cell) {
			t.Bits++
		} else if IsCode(cell) {
			t.Codes++
		}
		return Numeric
	}
	if t.Texts++; t.Texts == 1 {
		t.FirstText = row
	}
	return Words
}

// IsBit reports 0 and 1, also as pandas writes them in a column with a gap.
func IsBit(cell string) bool {
	whole := WithoutZeroFraction(cell)
	return whole == "0" || whole == "1"
}

// IsCode reports digits with a leading zero, or more than a float64 holds.
func IsCode(cell string) bool {
	return (len(cell) > 15 || (len(cell) > 1 && cell[0] == '0')) && strings.Trim(cell, "0123456789") == ""
}
