package enrol

import (
	"time"

	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/person"
)

// An Experiment is what the configs have said about who is in one.
type Experiment struct {
	ID string
	// Revisions is empty for an experiment that no config has had.
	Revisions experiment.Revisions
	// Layer has the histories of the other experiments of its layer.
	Layer   []experiment.Revisions
	LeftOut *person.LeftOut
}

// Defined reports whether any config has had the experiment.
func (e *Experiment) Defined() bool { return len(e.Revisions) > 0 }

// Latest is empty if the experiment was never defined.
func (e *Experiment) Latest() *experiment.Definition {
	if !e.Defined() {
		return &experiment.Definition{ID: e.ID}
	}
	return e.Revisions.Latest()
}

// Window returns when events count, which is always for an experiment that was never defined.
func (e *Experiment) Window() experiment.Window {
	if !e.Defined() {
		return experiment.Window{}
	}
	return e.Revisions.Window()
}

// Millis returns a time as a history has them, or a stand-in for the zero time.
func Millis(t time.Time, zero int64) int64 {
	if t.IsZero() {
		return zero
	}
	return t.Add(time.Millisecond - 1).UnixMilli()
}

// SpansOf returns a window as a history has its times.
func SpansOf(w experiment.Window) (span metric.Span, gaps []metric.Span) {
	for _, gap := range w.Gaps {
		gaps = append(gaps, metric.Span{From: Millis(gap.From, metric.Beginning), Until: Millis(gap.Until, metric.Forever)})
	}
	return metric.Span{From: Millis(w.From, metric.Beginning), Until: Millis(w.Until, metric.Forever)}, gaps
}
