package report

import (
	"errors"
	"time"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/events"
)

// Options change what a report covers. The zero value gives the default report, which is the one that is stored.
type Options = analysis.Options

// ParseTime reads a limit of a report: a date, meaning the start of that day in
// UTC, or a time as events give it. Empty text is the zero time.
func ParseTime(name, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	t, err := time.Parse(time.DateOnly, text)
	if err == nil {
		text = t.Format(time.RFC3339)
	}
	// As Unix seconds, 20270108 would be a day in 1970.
	if t, err = events.ParseTime(text); err != nil || len(text) < len(time.DateOnly) {
		return time.Time{}, analysis.OptionErrorf("%s is %q: write a date such as 2027-01-08, or 2027-01-08T18:00:00Z", name, text)
	}
	return t, nil
}

// ErrUnknownExperiment starts the error for an experiment with no definition and no players.
var ErrUnknownExperiment = errors.New("there is no experiment")
