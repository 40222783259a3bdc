package table_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/dataio/table"
)

func numbers(t *testing.T, separator string, given table.Mark) *table.Numbers {
	t.Helper()
	r, err := table.NewReader(strings.NewReader("player"+separator+"variant"), wanted)
	if err != nil {
		t.Fatal(err)
	}
	return r.Numbers(given)
}

func TestNumbersWithOneReading(t *testing.T) {
	n := numbers(t, ";", 0)
	for cell, want := range map[string]float64{
		"12": 12, "-12.5": -12.5, "12,5": 12.5, "0,125": 0.125, "1234,567": 1234.567, ".5": 0.5, "+3": 3,
		"1,234.5": 1234.5, "1.234,5": 1234.5, "1\u00a0234,5": 1234.5, "1’234.5": 1234.5, "1,234,567": 1234567,
		"1.234.567": 1234567, "12,34,567": 1234567, "1.234E+3": 1234, "1,5e-2": 0.015, "7%": 0.07, "45,5 %": 0.455,
		"$4.99": 4.99, "-$4.99": -4.99, "4,99 €": 4.99, "(12.50)": -12.5, "$-": 0, "$ -": 0, "-   €": 0, "−3": -3, "１２．５": 12.5,
	} {
		if got, err := n.Parse(0, cell); err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %v", cell, got, err, want)
		}
	}
	for _, cell := range []string{"", "about 5", "1.2.3", "12,34,5", "1 2", "Inf", "0x10", "1_000", "1e999", "--1", "2027-01-09", "#DIV/0!"} {
		if got, err := n.Parse(0, cell); err == nil {
			t.Errorf("%q: got %v, want an error", cell, got)
		}
	}
}

func TestNumberWithTwoReadingsIsSettledOrRefused(t *testing.T) {
	const refused = -1
	for _, c := range []struct {
		separator, cell string
		column, other   []string
		given           table.Mark
		want            float64
	}{
		{separator: ";", cell: "1.234", want: refused},
		{separator: ";", cell: "1,234", want: refused},
		{separator: ",", cell: "1,234", want: refused},
		{separator: ",", cell: "1.234", want: 1.234},
		{separator: ",", cell: "1.234", column: []string{"2,5"}, want: 1234},
		{separator: ";", cell: "1,234", column: []string{"2,5"}, other: []string{"2.5"}, want: 1.234},
		{separator: ";", cell: "1,234", other: []string{"2.5"}, want: 1234},
		{separator: ";", cell: "1,234", column: []string{"2,5", "2.5"}, want: refused},
		{separator: ";", cell: "1.234", given: table.Comma, want: 1234},
	} {
		n := numbers(t, c.separator, c.given)
		for column, cells := range [][]string{c.column, c.other} {
			for _, cell := range cells {
				n.Observe(column, cell)
			}
		}
		got, err := n.Parse(0, c.cell)
		var ambiguous *table.AmbiguousNumberError
		if errors.As(err, &ambiguous) {
			got = refused
		}
		if got != c.want {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestTimeSpellings(t *testing.T) {
	want := time.Date(2027, 1, 31, 18, 4, 0, 0, time.UTC) // date -u -d @1801418640
	for _, cell := range []string{
		"2027-01-31T18:04:00Z", "2027-01-31 18:04:00", "2027-01-31T18:04", "2027/1/31 18:04", "2027-01-31 18:04:00.000000 UTC",
		"2027-01-31 19:04:00+01", "2027-01-31 23:34:00 +0530", "2027-01-31 13:04:00 -0500", "31/01/2027 18:04", "31.01.27 18:04:00",
		"1/31/2027 6:04:00 PM", "1/31/27, 6:04\u202fpm", "31 Jan 2027 18:04", "31-Jan-2027 18:04", "January 31, 2027 at 6:04 PM",
		"Sun, 31 Jan 2027 18:04:00 GMT", "1801418640", "1801418640.0", "1801418640000", "1801418640000000", "1801418640000000000", "20270131180400",
		"202701311804", "639370154400000000", // .NET counts tenths of microseconds from the year 1
	} {
		if got, err := new(table.Times).Parse(cell); err != nil || !got.Equal(want) {
			t.Errorf("%q: got %v, %v", cell, got, err)
		}
	}
	for _, cell := range []string{"", "yesterday", "2027-02-30", "2027-01-31 25:00", "2027-01-31 18:04 CST", "18:04", "1.80142E+12", "31/31/2027"} {
		if got, err := new(table.Times).Parse(cell); err == nil {
			t.Errorf("%q: got %v, want an error", cell, got)
		}
	}
}

func TestDateWithTwoReadingsIsSettledOrRefused(t *testing.T) {
	for _, c := range []struct {
		cell   string
		others []string
		style  table.DateStyle
		want   string
	}{
		{cell: "01/02/2027"},
		{cell: "27-01-09"},
		{cell: "46396"},
		{cell: "01/02/2027", others: []string{"13/02/2027", "02/13/2027"}},
		{cell: "02/02/2027", want: "2027-02-02"},
		{cell: "01/02/2027", others: []string{"13/02/2027"}, want: "2027-02-01"},
		{cell: "01/02/2027", others: []string{"02/13/2027 10:00"}, want: "2027-01-02"},
		{cell: "01/02/2027", style: table.DayFirst, want: "2027-02-01"},
		{cell: "46396", style: table.Serial, want: "2027-01-09"},
	} {
		times := table.Times{Style: c.style}
		for _, cell := range c.others {
			times.Observe(cell)
		}
		got, err := times.Parse(c.cell)
		var ambiguous *table.AmbiguousDateError
		if refused := errors.As(err, &ambiguous); refused != (c.want == "") || (!refused && got.Format(time.DateOnly) != c.want) {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestLocalTimesAroundAClockChange(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	times := table.Times{Zone: berlin}
	for cell, want := range map[string]string{
		"2027-03-28 01:30": "00:30", "2027-03-28 02:30": "", "2027-03-28 03:30": "01:30",
		"2027-10-31 02:30": "", "2027-10-31 02:30+02:00": "00:30", "2027-10-31 02:30 UTC": "02:30",
	} {
		got, err := times.Parse(cell)
		if (err != nil) != (want == "") || (err == nil && got.UTC().Format("15:04") != want) {
			t.Errorf("%s: got %v, %v; want %q", cell, got, err, want)
		}
	}
}

func TestIDs(t *testing.T) {
	for cell, want := range map[string]string{"007": "007", "1e10": "1e10", "none": "none", "#12": "#12", "NULL": "", "NA": "", "": ""} {
		if got, err := table.ID(cell); err != nil || got != want {
			t.Errorf("%q: got %q, %v", cell, got, err)
		}
	}
	for _, cell := range []string{"1.23E+17", "1,23457E+017", "1e+05", "#REF!"} {
		if got, err := table.ID(cell); err == nil {
			t.Errorf("%q: got %q, want an error", cell, got)
		}
	}
}
