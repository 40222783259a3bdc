package table

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// DateStyle is a set of ways to write a date that does not start with its year.
type DateStyle uint8

// The date styles. The zero DateStyle leaves the choice to the file.
const (
	DayFirst   DateStyle = 1 << iota // 31/01/2027
	MonthFirst                       // 1/31/2027
	Serial                           // 46418.5, a spreadsheet's count of days
)

// AmbiguousDateError reports a date such as 01/02/2027 that nothing settles.
type AmbiguousDateError struct{ Cell, Readings string }

func (e *AmbiguousDateError) Error() string {
	return fmt.Sprintf("%s could be %s, and the file does not show which", quote(e.Cell), e.Readings)
}

// Times reads one column's dates and times: year first, day or month first,
// with a month's English name, or as Unix seconds, milliseconds, microseconds
// or nanoseconds.
//
// Whether the day or the month comes first is settled by Style, else by the
// column's other dates, so every cell should be shown to Observe before any is
// parsed.
type Times struct {
	Style DateStyle
	// Zone applies to a time with no offset. Nil is UTC.
	Zone *time.Location

	seen DateStyle
}

const clockPattern = `(?:(?:T|,? +|,? at )(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? ?([AP]M)? ?(Z|UTC|GMT)?([-+]\d\d?(?::?\d\d)?)?(?: UTC)?)?$`

var (
	numericDate = regexp.MustCompile(`(?i)^(\d{4}|\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d?)` + clockPattern)
	namedDate   = regexp.MustCompile(`(?i)^(?:[a-z]+,? )??(?:(\d\d?)[-. ]+([a-z]{3,9})\.?|([a-z]{3,9})\.? (\d\d?))[-, ]+(\d{4})` + clockPattern)
	unixTime    = regexp.MustCompile(`^(\d{1,19})(?:[.,](\d+))?$`)
)

// Observe notes whether cell shows that the day or the month comes first.
func (t *Times) Observe(cell string) {
	if len(cell) > 4 && isDigits(cell[:4]) {
		return
	}
	if m := numericDate.FindStringSubmatch(typography.Replace(cell)); m != nil {
		t.seen |= evidentOrder(m)
	}
}

// evidentOrder returns the one order that a numericDate match can have, if any.
// With a short year, 27/01/09 might as well start with the year.
func evidentOrder(m []string) DateStyle {
	first, second := atoi(m[1]), atoi(m[3])
	switch {
	case first <= 12 && second > 12 && second <= 31:
		return MonthFirst
	case first > 12 && first <= 31 && second <= 12 && (len(m[4]) == 4 || m[2] == "."):
		return DayFirst
	}
	return 0
}

// Parse returns the instant in cell. A date alone is its midnight.
func (t *Times) Parse(cell string) (time.Time, error) {
	if len(cell) >= len(time.DateTime) && cell[4] == '-' { // the two commonest forms need no pattern
		if cell[10] == 'T' {
			if instant, err := time.Parse(time.RFC3339, cell); err == nil {
				return instant, nil
			}
		} else if wall, err := time.Parse(time.DateTime, cell); err == nil {
			return t.inZone(cell, wall)
		}
	}
	text := typography.Replace(cell)
	if m := unixTime.FindStringSubmatch(text); m != nil {
		return t.parseCount(cell, m[1], m[2])
	}
	if m := numericDate.FindStringSubmatch(text); m != nil {
		return t.parseNumeric(cell, m)
	}
	if m := namedDate.FindStringSubmatch(text); m != nil {
		for month := time.January; month <= time.December; month++ {
			if strings.HasPrefix(strings.ToLower(month.String()), strings.ToLower(m[2]+m[3])) {
				return t.at(cell, atoi(m[5]), int(month), atoi(m[1]+m[4]), m[6:])
			}
		}
	}
	if scientific.MatchString(cell) {
		return time.Time{}, fmt.Errorf("%s is a Unix time that a spreadsheet has rounded: export it again with this column formatted as text", quote(cell))
	}
	return time.Time{}, errNotTime(cell)
}

func errNotTime(cell string) error {
	return fmt.Errorf("%s is not a date and time: write it as 2027-01-31 18:04:11, with an offset such as +01:00 unless it is UTC", quote(cell))
}

func (t *Times) parseNumeric(cell string, m []string) (time.Time, error) {
	first, second, last, clock := atoi(m[1]), atoi(m[3]), atoi(m[4]), m[5:]
	if len(m[1]) == 4 {
		return t.at(cell, first, second, last, clock)
	}
	if len(m[4]) < 4 {
		last += 2000
	}
	order := t.Style &^ Serial
	if order == 0 {
		order = cmp.Or(evidentOrder(m), t.seen) // devices of several countries may each have written their own
	}
	switch {
	case order == DayFirst, first == second && len(m[4]) == 4:
		return t.at(cell, last, second, first, clock)
	case order == MonthFirst:
		return t.at(cell, last, first, second, clock)
	case first > 12 && second > 12:
		return time.Time{}, errNotTime(cell)
	case order != 0:
		return time.Time{}, &AmbiguousDateError{Cell: cell, Readings: "day first or month first, as its column has dates of both kinds"}
	case first > 12:
		return time.Time{}, &AmbiguousDateError{Cell: cell, Readings: "day first or year first"}
	}
	return time.Time{}, &AmbiguousDateError{Cell: cell, Readings: "day first or month first"}
}

// at joins a date to the groups of clockPattern.
func (t *Times) at(cell string, year, month, day int, clock []string) (time.Time, error) {
	hour, minute, second := atoi(clock[0]), atoi(clock[1]), atoi(clock[2])
	half, utc, offset := strings.ToUpper(clock[4]), clock[5], clock[6]
	if half != "" {
		if hour > 12 {
			return time.Time{}, errNotTime(cell)
		}
		if hour %= 12; half == "PM" {
			hour += 12
		}
	}
	wall := time.Date(year, time.Month(month), day, hour, minute, second, nanoseconds(clock[3]), time.UTC)
	if int(wall.Month()) != month || wall.Day() != day || hour > 23 || minute > 59 || second > 59 {
		return time.Time{}, fmt.Errorf("%s is not on the calendar or the clock", quote(cell))
	}
	if offset == "" {
		if utc != "" {
			return wall, nil
		}
		return t.inZone(cell, wall)
	}
	digits := strings.ReplaceAll(offset[1:], ":", "")
	if len(digits) <= 2 {
		digits += "00"
	}
	hours, minutes := atoi(digits)/100, atoi(digits)%100
	if hours > 23 || minutes > 59 {
		return time.Time{}, errNotTime(cell)
	}
	ahead := time.Duration(hours)*time.Hour + time.Duration(minutes)*time.Minute
	if offset[0] == '-' {
		ahead = -ahead
	}
	return wall.Add(-ahead), nil
}

// inZone returns the one instant at which Zone's clocks showed wall.
func (t *Times) inZone(cell string, wall time.Time) (time.Time, error) {
	if t.Zone == nil {
		return wall, nil
	}
	var found []time.Time
	for _, nearby := range []time.Time{wall.AddDate(0, 0, -1), wall.AddDate(0, 0, 1)} {
		_, offset := nearby.In(t.Zone).Zone()
		instant := wall.Add(-time.Duration(offset) * time.Second)
		if _, actual := instant.In(t.Zone).Zone(); actual == offset {
			found = append(found, instant)
		}
	}
	if len(found) == 0 || !found[0].Equal(found[len(found)-1]) {
		return time.Time{}, fmt.Errorf("%s was skipped or came twice in %s, as the clocks changed: add its offset", quote(cell), t.Zone)
	}
	return found[0], nil
}

// parseCount reads a bare number. Nine to eleven digits are seconds, from 1973
// on, and each further three make the unit a thousand times finer.
func (t *Times) parseCount(cell, whole, fraction string) (time.Time, error) {
	if t.Style == Serial {
		days, err := strconv.ParseFloat(whole+"."+fraction, 64)
		if err != nil || days > maxSerial {
			return time.Time{}, errNotTime(cell)
		}
		return t.inZone(cell, fromSerial(epoch1900, days))
	}
	whole = strings.TrimLeft(whole, "0")
	switch {
	case len(whole) <= 5:
		return time.Time{}, &AmbiguousDateError{Cell: cell, Readings: "a spreadsheet's serial date or seconds since 1970"}
	case len(whole) == 18 && whole >= "63" && whole < "65": // .NET's ticks, or else nanoseconds of 1990
		const secondsTo1970 = 62_135_596_800
		return t.inZone(cell, time.Unix(int64(atoi(whole[:11]))-secondsTo1970, int64(nanoseconds(whole[11:]))).UTC())
	case len(whole) == 8, len(whole) == 14, len(whole) == 12 && strings.HasPrefix(whole, "20"): // the last would be in 1976
		layout := "20060102150405"[:len(whole)]
		if wall, err := time.Parse(layout, whole); err == nil && fraction == "" {
			return t.inZone(cell, wall)
		}
		return time.Time{}, errNotTime(cell)
	case len(whole) < 9:
		return time.Time{}, errNotTime(cell)
	}
	seconds := len(whole) - (len(whole)-9)/3*3
	return time.Unix(int64(atoi(whole[:seconds])), int64(nanoseconds(whole[seconds:]+fraction))).UTC(), nil
}

// A spreadsheet counts days from one of two dates, up to the year 9999.
var (
	epoch1900 = time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
	epoch1904 = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
)

const maxSerial = 2958465

// fromSerial rounds to the millisecond, which is all that a spreadsheet keeps.
func fromSerial(epoch time.Time, days float64) time.Time {
	return time.UnixMilli(epoch.UnixMilli() + int64(math.Round(days*24*60*60*1000))).UTC()
}

// nanoseconds reads the digits after a second's decimal mark.
func nanoseconds(fraction string) int { return atoi((fraction + "000000000")[:9]) }

// atoi reads digits that a pattern has matched. None are 0.
func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
