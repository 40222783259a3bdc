package report

import (
	"errors"
	"fmt"
	"time"

	"github.com/questlog/questlog/events"
)

// Options change what a report covers. The zero value gives the default report.
type Options struct {
	// Control replaces the experiment's control, and Primary its primary metric.
	Control, Primary string
	// Paired compares each player with themselves, for a crossover playtest.
	Paired bool
	// Only events from From and before To count. Either may be zero.
	From, To time.Time
	// By names a context field or a trait to slice the players by.
	By string
}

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
		return time.Time{}, optionErrorf("%s is %q: write a date such as 2027-01-08, or 2027-01-08T18:00:00Z", name, text)
	}
	return t, nil
}

// ErrUnknownExperiment starts the error for an experiment with no definition and no players.
var ErrUnknownExperiment = errors.New("there is no experiment")

// OptionError says that a report cannot be made as it was asked for.
type OptionError struct{ message string }

func (e *OptionError) Error() string { return e.message }

func optionErrorf(format string, args ...any) error {
	return &OptionError{fmt.Sprintf(format, args...)}
}
