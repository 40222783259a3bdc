package table

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// Mark is a set of decimal marks.
type Mark uint8

// The decimal marks. The zero Mark leaves the choice to the file.
const (
	Point Mark = 1 << iota
	Comma
)

// AmbiguousNumberError reports a number such as 1,234 in a file that does not
// show which decimal mark it uses.
type AmbiguousNumberError struct{ Cell, AsPoint, AsComma string }

func (e *AmbiguousNumberError) Error() string {
	return fmt.Sprintf("%s is %s with a decimal point and %s with a decimal comma, and the file does not show which it uses",
		quote(e.Cell), e.AsPoint, e.AsComma)
}

// Numbers reads one file's numbers: with either decimal mark, thousands
// separators, an exponent, a currency sign, a percent sign (45% is 0.45), or an
// accountant's brackets and "$ -" for zero.
//
// "1,234" can be read in two ways. It is settled by the mark that the user
// gave, else by the other numbers in its column, else by those in the file, so
// every number should be shown to Observe before any is parsed.
type Numbers struct {
	given   Mark
	origin  origin
	file    Mark
	columns []Mark
}

// Numbers returns a reader for this file's numbers. The mark may be zero.
func (r *Reader) Numbers(given Mark) *Numbers {
	return &Numbers{given: given, origin: r.origin, columns: make([]Mark, len(r.Columns))}
}

// Observe notes which decimal mark cell uses, if it shows that.
func (n *Numbers) Observe(column int, cell string) {
	point, comma := readings(cell)
	var mark Mark
	switch {
	case point != "" && comma == "":
		mark = Point
	case comma != "" && point == "":
		mark = Comma
	}
	n.columns[column] |= mark
	n.file |= mark
}

// Ignore withdraws what a column showed, once it turns out to hold text.
func (n *Numbers) Ignore(column int) {
	n.columns[column], n.file = 0, 0
	for _, mark := range n.columns {
		n.file |= mark
	}
}

// Borrows reports whether only other columns show the decimal mark for this one.
func (n *Numbers) Borrows(column int) bool {
	return n.given == 0 && n.columns[column] == 0 && n.file != 0
}

// Parse returns the finite number in cell.
func (n *Numbers) Parse(column int, cell string) (float64, error) {
	point, comma := readings(cell)
	if point == "" && comma == "" {
		return 0, fmt.Errorf("%s is not a number", quote(cell))
	}
	mark := n.given
	if mark == 0 {
		switch {
		case comma == "" || comma == point:
			mark = Point
		case point == "":
			mark = Comma
		default:
			mark = n.settle(column, cell)
		}
	}
	var plain string
	switch mark {
	case Point:
		plain = point
	case Comma:
		plain = comma
	default:
		return 0, &AmbiguousNumberError{Cell: cell, AsPoint: point, AsComma: comma}
	}
	if plain == "" {
		return 0, fmt.Errorf("%s is not a number with the decimal mark that was given", quote(cell))
	}
	value, err := strconv.ParseFloat(plain, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is too large a number", quote(cell))
	}
	return value, nil
}

// settle returns the marks that are in evidence for a cell with two readings.
func (n *Numbers) settle(column int, cell string) Mark {
	mark := n.columns[column]
	if mark == 0 {
		mark = n.file
	}
	// A bare 1.234 is how programs write CSV and how a workbook stores a
	// number. In a workbook that holds whatever its text cells look like.
	if strings.Contains(cell, ".") && (n.origin == workbook || (n.origin == commaSeparated && mark == 0)) {
		mark |= Point
	}
	return mark
}

// IsNumber reports whether cell is a number under either decimal mark.
func IsNumber(cell string) bool {
	point, comma := readings(cell)
	return point != "" || comma != ""
}

var (
	numberShape = regexp.MustCompile(`^([-+]?) ?(?:\p{Sc} ?)?([-+]?)([\d.,][\d.,' ]*?)(?:[eE]([-+]?\d{1,4}))? ?(%|\p{Sc})?$`)
	pointDigits = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}|[1-9]\d{0,2}(?:[ ']\d{3})+)(?:\.(\d+))?$`)
	commaDigits = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(?:\.\d{3})+|[1-9]\d{0,2}(?:[ ']\d{3})+)(?:,(\d+))?$`)
	moneyDash   = regexp.MustCompile(`^(\p{Sc}\pZ*-|-\pZ*\p{Sc})$`)
	typography  = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "\u2009", " ", "’", "'", "−", "-")
	grouping    = strings.NewReplacer(",", "", ".", "", " ", "", "'", "")
)

// maxNumberBytes is past any float64 written out in full.
const maxNumberBytes = 400

// readings returns cell in Go's notation as read with a decimal point and with
// a decimal comma. A reading that is impossible is empty.
func readings(cell string) (point, comma string) {
	// Most cells need no pattern.
	switch whole, fraction, hasPoint := strings.Cut(strings.TrimPrefix(cell, "-"), "."); {
	case len(cell) > maxNumberBytes:
		return "", ""
	case !strings.ContainsFunc(cell, unicode.IsDigit):
		if strings.Contains(cell, "-") && moneyDash.MatchString(cell) {
			return "0", "0"
		}
		return "", ""
	case isDigits(whole) && !hasPoint:
		return cell, cell
	case isDigits(whole) && isDigits(fraction) && len(fraction) != 3:
		return cell, ""
	}
	cell = typography.Replace(width.Narrow.String(cell))
	if strings.HasPrefix(cell, "(") && strings.HasSuffix(cell, ")") {
		cell = "-" + cell[1:len(cell)-1]
	}
	parts := numberShape.FindStringSubmatch(cell)
	if parts == nil || len(parts[1]+parts[2]) > 1 {
		return "", ""
	}
	sign, digits := parts[1]+parts[2], parts[3]
	exponent, _ := strconv.Atoi(parts[4]) // absent is 0
	if parts[5] == "%" {
		exponent -= 2
	}
	read := func(shape *regexp.Regexp) string {
		m := shape.FindStringSubmatch(digits)
		if m == nil || (parts[4] != "" && m[1] != "" && !isDigits(m[1])) { // no one groups a mantissa
			return ""
		}
		plain := sign + grouping.Replace(m[1])
		if m[2] != "" {
			plain += "." + m[2]
		}
		if exponent != 0 {
			plain += "e" + strconv.Itoa(exponent)
		}
		return plain
	}
	return read(pointDigits), read(commaDigits)
}

func isDigits(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(c rune) bool { return c < '0' || c > '9' })
}
