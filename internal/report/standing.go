package report

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/analysis"
)

// Alarms are what is wrong with an experiment, by its report.
type Alarms struct {
	// WorseVariants are those that are shown to be worse than the control.
	WorseVariants []string `json:"worse_variants,omitempty"`
	// FailedChecks has what each failed health check says, by its name.
	FailedChecks map[string]string `json:"failed_checks,omitempty"`
}

func (r *Report) alarms() Alarms {
	a := Alarms{FailedChecks: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(r.Verdict.Variants)) {
		if r.Verdict.Variants[name].Outcome == abtest.Worse {
			a.WorseVariants = append(a.WorseVariants, name)
		}
	}
	for _, check := range r.Health {
		if check.Status == analysis.Failed {
			a.FailedChecks[check.Name] = check.Summary
		}
	}
	return a
}

// A Standing is an experiment's stored verdict.
type Standing struct {
	Listing
	// From is when the events that it rests on begin, or zero. If that is before the experiment's start, it is of an earlier run.
	From time.Time
}

// Standings reads every stored verdict in one small query, which may be a moment behind.
func (s *Service) Standings(ctx context.Context) (standings []Standing, err error) {
	stored, err := readStored(ctx, s.store, nil)
	delete(stored, "")
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		standings = append(standings, Standing{stored[id].Listing, stored[id].Basis.From})
	}
	return standings, err
}
