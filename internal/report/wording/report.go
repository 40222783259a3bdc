// Package wording puts what the package analysis finds into words. A View lays a report out, for every format. It does no I/O of its own.
package wording

import (
	"time"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/display"
)

// Report is everything known about one experiment: a plain value that its JSON mirrors.
type Report struct {
	analysis.Result

	Phases []Phase `json:"phases"`
	// Shipped is in the holdout's report. It lists the winners that everyone else is served, as "experiment: variant".
	Shipped []string `json:"shipped,omitempty"`
	// Feedback is by variant.
	Feedback map[string]*Feedback `json:"feedback"`

	// The sentences after the verdict's headline, as a View has them.
	findings, harms, caveats []display.Point
	queries                  queries
	unmetField               string
}

// Phase is a time in which the experiment had one state, traffic and split.
type Phase struct {
	// From is nil for a first phase with no start, and Until for a last phase with no end.
	From   *time.Time `json:"from"`
	Until  *time.Time `json:"until"`
	Paused bool       `json:"paused"`
	// Traffic is nil where the game assigns the players.
	Traffic *float64 `json:"traffic"`
	// Weights sums to 1.
	Weights map[string]float64 `json:"weights"`
	// Summary says what changed as it began.
	Summary string `json:"summary"`
}

// MaxFeedback is how many remarks a report lists for each variant. The view feedback has them all.
const MaxFeedback = 100

// Feedback is what one variant's players wrote.
type Feedback struct {
	Total int `json:"total"`
	// Latest has the newest first, and at most MaxFeedback.
	Latest []analysis.Remark `json:"latest"`
}

// A Setting is what a report says that its result does not show.
type Setting struct {
	Design *analysis.Design
	// Winners lists those of all experiments, as Report's Shipped does.
	Winners []string
	// Stored says that the stored players are the report's own, so that SQL can give its tables.
	Stored bool
	// UnmetField says which field of the context keeps anyone from being enrolled, or is empty.
	UnmetField string
}

// NewReport puts a result into words. The text of its feedback is yet to be read.
func NewReport(result *analysis.Result, s Setting) *Report {
	r := &Report{Result: *result, Feedback: map[string]*Feedback{}, unmetField: s.UnmetField}
	if r.IsHoldout() {
		r.Shipped = s.Winners
	}
	if r.Detach(); s.UnmetField != "" {
		r.Verdict.Forecast, r.Standing = analysis.Forecast{}, nil
	}
	for variant, remarks := range r.Remarks {
		r.Feedback[variant] = &Feedback{Total: len(remarks), Latest: append([]analysis.Remark{}, remarks[:min(len(remarks), MaxFeedback)]...)}
	}
	r.Remarks, r.queries = nil, queries{r.Experiment, r.Variants, r.Metrics, s.Stored}
	r.describePhases(s.Design)
	r.summarise()
	return r
}
