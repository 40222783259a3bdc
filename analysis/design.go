// Package analysis goes from an experiment's players to its verdict. It does no I/O and reads no clock.
//
// A Study is told who was exposed to the experiment, says who counts and over which windows, is given
// their histories, and then gives a Result. It can be told again of some people, and measures only those.
package analysis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/analysis/enrol"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/metric"
)

// DefaultPrimary is the verdict's metric where nobody names one.
const DefaultPrimary = "acceptance_rate"

// DefaultGuardrails apply where nobody names any.
var DefaultGuardrails = []Guardrail{{Metric: "playtime_minutes"}, {Metric: "quests_submitted"}}

// DefaultMaxLoss is the share of the control's value that a guardrail may lose, unless it says.
const DefaultMaxLoss = 0.05

// DefaultLift is the smallest gain worth finding, unless someone says.
const DefaultLift = 0.05

// A Design is what the configs have said about an experiment.
type Design struct {
	enrol.Experiment
	Goals
	Metrics *metric.Set
	// Caps has those of the metrics that say.
	Caps      map[string]Cap
	Questions map[string]Question
}

// Goals says what a verdict rests on.
type Goals struct {
	// Primary may be empty.
	Primary string
	// Guardrails is nil for DefaultGuardrails.
	Guardrails []Guardrail
	// MinDays is how long an experiment must have run before a variant can be better.
	MinDays int
	// Lift is the smallest gain worth finding, as a share of the primary metric, or 0 for the default.
	Lift float64
}

// A Guardrail is a metric that must be shown not to be much worse.
type Guardrail struct {
	Metric string
	// MaxLoss is nil for the default.
	MaxLoss *Loss
}

// A Loss is a share of the control's value or, InPoints, an amount: 0.5 points is 0.005.
type Loss struct {
	Value    float64
	InPoints bool
}

// A Cap is the most that one player's value counts for in a verdict. The zero Cap is none.
type Cap struct {
	// Quantile is of all variants' players together, and Value is in the metric's own units.
	Quantile, Value float64
}

// Question is a survey question.
type Question struct {
	Text       string `json:"text"`
	AgreeIsBad bool   `json:"agree_is_bad"`
}

// weightsUnder returns the weights of the revision at an index, or nil if the experiment was never defined. Events older
// than every config, for which the index is -1, were imported. The latest one describes them, before any variant was stopped.
func (d *Design) weightsUnder(revision int) map[string]float64 {
	if !d.Defined() {
		return nil
	}
	inForce := d.Latest()
	if revision >= 0 {
		inForce = d.Revisions[revision].Definition
	}
	weights := map[string]float64{}
	for _, v := range inForce.Variants {
		if revision < 0 || !v.Stopped {
			weights[v.Name] = v.Weight
		}
	}
	return weights
}

// everHad reports whether any config gave the experiment a variant.
func (d *Design) everHad(variant string) bool {
	return slices.ContainsFunc(d.Revisions, func(r experiment.Revision) bool { return r.Definition != nil && r.Definition.Variant(variant) != nil })
}

// Options change what a study covers. The zero value gives the default report.
type Options struct {
	// Control replaces the experiment's control, and Primary its primary metric.
	Control, Primary string
	// Paired compares each player with themselves, for a crossover playtest.
	Paired bool
	// Only events from From and before To count. Either may be zero.
	From, To time.Time
	// By names a context field or a trait to slice the players by, or an EventField.
	By string
}

// OptionError says that a report cannot be made as it was asked for.
type OptionError struct{ Message string }

func (e *OptionError) Error() string { return e.Message }

// OptionErrorf returns an *OptionError.
func OptionErrorf(format string, args ...any) error {
	return &OptionError{fmt.Sprintf(format, args...)}
}

// Quoted lists names for an error message.
func Quoted(names []string) string {
	const most = 50
	if len(names) == 0 {
		return "none"
	}
	var parts []string
	for _, name := range names[:min(most, len(names))] {
		parts = append(parts, fmt.Sprintf("%q", name))
	}
	if len(names) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(parts, ", ")
}

func timeOf(millis int64) time.Time { return time.UnixMilli(millis).UTC() }
