// Package metric defines what is measured of a player, and measures it. It does no I/O.
//
// A Set holds the built-in metrics and a studio's own. A Measurer gives their values
// for one person's History in any Window of time, inside an experiment or not.
package metric

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Definition says how to make a metric, or only how to read one that the game sends or that is built in.
type Definition struct {
	// Event is a type of event to measure: by the number in its Field or, with none, by counting.
	// Without it, the metric is made of the metric events of its name.
	Event, Field string
	// Where is CEL on the fields of the event, which must hold for it to count.
	Where string
	// Currency is the field that names the currency of Field. It is DefaultCurrency if empty, and may be NoCurrency.
	Currency string
	// OncePer is a field, such as a receipt's id. Of a person's events with one value of it, only the first counts.
	OncePer string
	// Aggregate reduces a player's events to one value. It is one of Aggregates, and the first if empty.
	Aggregate string
	// Events count from After until Window, both since the player's start. A Window of zero has no end.
	After, Window time.Duration

	// Ratio names two other metrics. It is the sum of the first over all players, divided by that of the second.
	Ratio []string
	// Percentile, from 0 to 100 exclusive, is taken over the values of all players' events.
	Percentile float64

	// Story makes the metric whether a player finished that story: at Ending, if that is set.
	// With Quit it is whether they gave it up: at the passage At, if that is set.
	Story, Ending, At string
	Quit              bool

	// Funnel makes the metric whether a player took the Steps of that funnel, in order.
	Funnel string
	Steps  []Step

	// SQL is an aggregate over a player's events. Whoever has a database works it out.
	SQL string

	// LowerIsBetter is nil if nobody has said.
	LowerIsBetter *bool
}

// The values of Definition.Currency that are no field's name.
const (
	DefaultCurrency = "currency"
	NoCurrency      = "none"
)

// Aggregates are the ways to reduce a player's events to one value.
var Aggregates = []string{"sum", "last", "max", "mean", "any"}

// MaxValue is the limit on a value. Beyond it, the cubes that a skewness takes would overflow.
const MaxValue = 1e100

// A setting is a key of a definition, and whether it was given.
type setting struct {
	key   string
	given bool
}

func (d Definition) settings() []setting {
	return []setting{
		{"ratio", d.Ratio != nil}, {"sql", d.SQL != ""}, {"story", d.Story != ""}, {"funnel", d.Funnel != ""}, {"event", d.Event != ""}, {"field", d.Field != ""},
		{"where", d.Where != ""}, {"currency", d.Currency != ""}, {"once_per", d.OncePer != ""}, {"aggregate", d.Aggregate != ""},
		{"percentile", d.Percentile != 0}, {"ending", d.Ending != ""}, {"quit", d.Quit}, {"at", d.At != ""}, {"after", d.After != 0}, {"window", d.Window != 0},
	}
}

// surplus returns the first key that was given and is not among some.
func (d Definition) surplus(allowed ...string) string {
	for _, s := range d.settings() {
		if s.given && !slices.Contains(allowed, s.key) {
			return s.key
		}
	}
	return ""
}

// check finds what is wrong with a definition by itself.
func (d Definition) check() error {
	only := func(keys ...string) error {
		if key := d.surplus(keys...); key != "" {
			return fmt.Errorf("it has both %s and %s: remove one", keys[0], key)
		}
		return nil
	}
	switch {
	case d.Window != 0 && d.After >= d.Window:
		return errors.New("its after must be shorter than its window, as both are counted from the assignment")
	case d.Ratio != nil && len(d.Ratio) != 2:
		return errors.New("a ratio is of two metrics, as in [revenue, bought]")
	case d.Ratio != nil:
		return only("ratio")
	case d.SQL != "":
		return only("sql", "after", "window")
	case d.Funnel != "":
		return only("funnel", "after", "window")
	case d.Story != "" && d.Quit:
		return only("quit", "story", "at", "after", "window")
	case d.At != "":
		return errors.New("at says where a story was given up: add story and quit: true")
	case d.Story != "":
		return only("story", "ending", "after", "window")
	case d.Ending != "" || d.Quit:
		return errors.New("it has no story: add the id of the story that it is about")
	}
	return d.checkEvents()
}

func (d Definition) checkEvents() error {
	counts := d.Event != "" && d.Field == ""
	switch {
	case d.Aggregate != "" && !slices.Contains(Aggregates, d.Aggregate):
		return fmt.Errorf("there is no aggregate %q: use %s", d.Aggregate, strings.Join(Aggregates, ", "))
	case d.Field != "" && d.Event == "":
		return errors.New("it has a field and no event: add the type of event that has the field")
	case counts && !slices.Contains([]string{"", "sum", "any"}, d.Aggregate):
		return fmt.Errorf("the aggregate %s needs a field to take its numbers from", d.Aggregate)
	case counts && d.Percentile != 0:
		return errors.New("a percentile needs a field to take its numbers from")
	case counts && d.Currency != "" && d.Currency != NoCurrency:
		return errors.New("a currency needs a field to take its amounts from")
	case d.Percentile != 0 && d.Aggregate != "":
		return errors.New("it has both percentile and aggregate: remove one")
	case d.Percentile != 0 && !(d.Percentile >= 1 && d.Percentile < 100):
		return fmt.Errorf("its percentile is %v: write a number from 1 to below 100, such as 95", d.Percentile)
	}
	return nil
}

// A DefinitionError says which definition is wrong.
type DefinitionError struct {
	Metric string
	// Key is the setting at fault, if it is one alone.
	Key   string
	Cause error
}

func (e *DefinitionError) Error() string {
	if e.Key != "" {
		return fmt.Sprintf("metric %q: %s: %v", e.Metric, e.Key, e.Cause)
	}
	return fmt.Sprintf("metric %q: %v", e.Metric, e.Cause)
}
