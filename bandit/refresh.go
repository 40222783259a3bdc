package bandit

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/quest"
)

const calendarDay, calendarWeek = 24 * time.Hour, 7 * 24 * time.Hour

// firstMonday is the day from which periods of several days are counted.
var firstMonday = time.Date(1970, time.January, 5, 0, 0, 0, 0, time.UTC)

// Reset is a time on a zone's clocks at which a board refreshes for all players at once. Its zero value is none.
type Reset struct {
	zone *time.Location
	// sinceMonday is the time of day, plus the days since Monday if weekly is set.
	sinceMonday time.Duration
	weekly      bool
}

// ParseReset reads a time of day such as "04:00 Europe/Berlin". A weekday may come first, and the zone is UTC if it is left out.
func ParseReset(text string) (Reset, error) {
	r, words := Reset{zone: time.UTC}, strings.Fields(text)
	for days := range 7 {
		name := firstMonday.AddDate(0, 0, days).Weekday().String()
		if len(words) > 0 && (strings.EqualFold(words[0], name) || strings.EqualFold(words[0], name[:3])) {
			r.sinceMonday, r.weekly, words = time.Duration(days)*calendarDay, true, words[1:]
			break
		}
	}
	malformed := fmt.Errorf(`%.60q must be a time of day and a zone, such as "04:00 Europe/Berlin" or "Monday 04:00 UTC"`, text)
	if len(words) == 0 || len(words) > 2 {
		return Reset{}, malformed
	}
	clock, err := time.Parse("15:04", words[0])
	if err != nil {
		return Reset{}, malformed
	}
	r.sinceMonday += time.Duration(clock.Hour())*time.Hour + time.Duration(clock.Minute())*time.Minute
	if len(words) == 2 {
		// Learners on different machines would disagree on "Local".
		if r.zone, err = time.LoadLocation(words[1]); err != nil || r.zone == time.Local {
			return Reset{}, fmt.Errorf("there is no time zone %.60q: use a name such as Europe/Berlin or UTC", words[1])
		}
	}
	return r, nil
}

// period is the refresh of a board that gives none.
func (r Reset) period() time.Duration {
	switch {
	case r.weekly:
		return calendarWeek
	case r.zone != nil:
		return calendarDay
	}
	return 0
}

func (r Reset) check(refresh time.Duration) error {
	switch {
	case r.zone == nil:
	case r.weekly && refresh%calendarWeek != 0:
		return errors.New("names a weekday, so refresh must be whole weeks, such as 7d")
	case refresh%calendarDay != 0 && calendarDay%refresh != 0:
		return errors.New("needs a refresh that is whole days or divides a day, such as 24h or 6h")
	}
	return nil
}

// after returns the first reset after t, of those that are a period apart on the zone's clocks.
func (r Reset) after(t time.Time, period time.Duration) time.Time {
	origin := firstMonday.Add(r.sinceMonday)
	reading := origin.Add(t.Add(r.offsetAt(t)).Sub(origin) / period * period)
	for !r.firstShowing(reading).After(t) {
		reading = reading.Add(period)
	}
	return r.firstShowing(reading).UTC()
}

// firstShowing returns when the zone's clocks first show a reading, which is given as if in UTC, or else when they skip it.
func (r Reset) firstShowing(reading time.Time) time.Time {
	offset := r.offsetAt(reading.Add(-calendarDay))
	t := reading.Add(-offset)
	if r.offsetAt(t) == offset {
		return t
	}
	change, _ := t.In(r.zone).ZoneBounds()
	return slices.MaxFunc([]time.Time{change, reading.Add(-r.offsetAt(t))}, time.Time.Compare)
}

func (r Reset) offsetAt(t time.Time) time.Duration {
	_, seconds := t.In(r.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// RefreshesAt returns when a board that was drawn at some time stops being served again. It is zero if the rules have no refresh.
func (r Rules) RefreshesAt(drawn time.Time) time.Time {
	switch r = r.WithDefaults(); {
	case r.Refresh == 0:
		return time.Time{}
	case r.ResetsAt.zone == nil:
		return drawn.UTC().Add(r.Refresh)
	}
	return r.ResetsAt.after(drawn, r.Refresh)
}

// Standing returns the board that a player's request gets again, under rules with a refresh, or nil.
func (r Rules) Standing(p *Player, now time.Time) *quest.Board {
	if r = r.WithDefaults(); r.Refresh == 0 {
		return nil
	}
	return p.Latest(func(b *quest.Board) bool {
		drawn := time.UnixMilli(b.ProposedAt)
		return b.Name == r.Name && b.Drawn() && now.Before(r.RefreshesAt(drawn)) && drawn.Before(now.Add(r.Refresh))
	})
}
