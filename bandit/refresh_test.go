package bandit

import (
	"testing"
	"time"
)

func TestBoardResetsAtTheSameLocalTimeThroughDaylightSaving(t *testing.T) {
	// In 2027 Berlin's clocks change on 28 March and 31 October at 01:00 UTC, and New York's on 14 March at 07:00 UTC.
	for _, c := range []struct {
		resetsAt    string
		refresh     time.Duration
		drawn, want string
	}{
		{"04:00 Europe/Berlin", 0, "2027-01-08T02:59:59Z", "2027-01-08T03:00:00Z"},
		{"04:00 Europe/Berlin", 0, "2027-01-08T03:00:00Z", "2027-01-09T03:00:00Z"},
		{"04:00 Europe/Berlin", calendarDay, "2027-03-27T03:00:00Z", "2027-03-28T02:00:00Z"}, // a day of 23 hours
		{"04:00 Europe/Berlin", calendarDay, "2027-10-30T02:00:00Z", "2027-10-31T03:00:00Z"}, // and of 25
		{"02:30 Europe/Berlin", 0, "2027-03-27T12:00:00Z", "2027-03-28T01:00:00Z"},           // the clocks skip it
		{"02:30 America/New_York", 0, "2027-03-13T12:00:00Z", "2027-03-14T07:00:00Z"},
		{"02:30 Europe/Berlin", 0, "2027-10-30T12:00:00Z", "2027-10-31T00:30:00Z"}, // they show it twice, and the first counts
		{"02:30 Europe/Berlin", 0, "2027-10-31T01:10:00Z", "2027-11-01T01:30:00Z"},
		{"4:00", 6 * time.Hour, "2027-01-08T23:00:00Z", "2027-01-09T04:00:00Z"},
		{"tue 09:00 Asia/Kolkata", 0, "2027-01-08T00:00:00Z", "2027-01-12T03:30:00Z"},
		{"00:00", calendarWeek, "2027-01-08T00:00:00Z", "2027-01-11T00:00:00Z"},
	} {
		rules := Rules{Refresh: c.refresh, ResetsAt: must(ParseReset(c.resetsAt))}
		if got := rules.RefreshesAt(must(time.Parse(time.RFC3339, c.drawn))).Format(time.RFC3339); got != c.want {
			t.Errorf("with %q, a board drawn at %s stands until %s, want %s", c.resetsAt, c.drawn, got, c.want)
		}
	}
}
