package trainer

import (
	"testing"

	"github.com/questlog/questlog/irl"
)

func TestWhoTakesOver(t *testing.T) {
	model := func(format, traces int, perStep float64) []irl.Trained {
		return []irl.Trained{{Format: format, Traces: traces, HeldOut: &irl.HeldOut{Steps: 100, LogLikelihoodPerStep: perStep, Uniform: -1}}}
	}
	behind, farBehind := &irl.Contest{Challenger: -0.81, Incumbent: -0.8}, &irl.Contest{Challenger: -0.9, Incumbent: -0.8, ClearlyWorse: true}
	ahead, farAhead := &irl.Contest{Challenger: -0.79, Incumbent: -0.8}, &irl.Contest{Challenger: -0.5, Incumbent: -0.8, ClearlyBetter: true}
	for name, c := range map[string]struct {
		challenger, incumbent []irl.Trained
		contest               *irl.Contest
		from                  traceWindow
		want                  bool
	}{
		"the first":                           {model(2, 50, -0.8), nil, nil, traceWindow{}, true},
		"the first, worse than uniform":       {model(2, 50, -1.1), nil, nil, traceWindow{}, false},
		"the first, ahead of uniform by luck": {model(2, 50, -0.99), nil, nil, traceWindow{}, false},
		"more traces, a little behind":        {model(2, 60, -0.81), model(2, 50, -0.8), behind, traceWindow{}, true},
		"more traces, clearly worse":          {model(2, 60, -0.9), model(2, 50, -0.8), farBehind, traceWindow{}, false},
		"the same traces, a little behind":    {model(2, 50, -0.81), model(2, 50, -0.8), behind, traceWindow{}, false},
		"as many traces as a job reads":       {model(2, 9990, -0.81), model(2, 10_000, -0.8), behind, traceWindow{full: true}, true},
		"far fewer, by --max-traces":          {model(2, 100, -0.81), model(2, 10_000, -0.8), behind, traceWindow{full: true}, false},
		"far fewer, ahead by luck":            {model(2, 12, -0.79), model(2, 60, -0.8), ahead, traceWindow{full: true}, false},
		"far fewer, clearly better":           {model(2, 12, -0.5), model(2, 60, -0.8), farAhead, traceWindow{full: true}, true},
		"after an upgrade":                    {model(2, 50, -0.81), model(1, 50, -0.8), behind, traceWindow{}, true},
		"a few expired, ahead by luck":        {model(2, 57, -0.79), model(2, 60, -0.8), ahead, traceWindow{expired: true}, false},
		"many expired, and others came":       {model(2, 40, -0.5), model(2, 60, -0.8), farAhead, traceWindow{expired: true}, true},
		"many expired, and none came":         {model(2, 40, -0.5), model(2, 60, -0.8), farAhead, traceWindow{expired: true, unchanged: true}, false},
		"more came than expired":              {model(2, 61, -0.81), model(2, 60, -0.8), behind, traceWindow{expired: true}, true},
	} {
		if got, reason := decide(c.challenger, c.incumbent, c.contest, c.from); got != c.want {
			t.Errorf("%s: promoted is %v, as %s", name, got, reason)
		}
	}
}
