package metric_test

import (
	"slices"
	"testing"

	"github.com/questlog/questlog/metric"
)

// levels is a history with a start at one time, and each level finished at another.
func levels(start int64, finished ...[2]int64) *metric.History {
	level := &metric.Events{Fields: map[string][]metric.Field{}}
	for _, f := range finished {
		level.Times, level.Sessions = append(level.Times, f[1]), append(level.Sessions, 0)
		level.Fields["n"] = append(level.Fields["n"], metric.Field{Kind: metric.Numeric, Number: float64(f[0])})
	}
	return &metric.History{Events: map[string]*metric.Events{"start": {Times: []int64{start}, Sessions: []uint32{0}}, "level": level}}
}

func TestAFunnelIsFollowedInOrderAndCountsFromJustBeforeTheStart(t *testing.T) {
	set, funnel, err := metric.NewFunnel([]metric.Step{{Event: "start"}, {Event: "level", Where: "event.n == 1"}, {Event: "level", Where: "event.n >= 1"}})
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		history *metric.History
		times   []int64
		value   float64
	}{
		"in order":                          {levels(10, [2]int64{1, 20}, [2]int64{2, 30}), []int64{10, 20, 30}, 1},
		"in one instant":                    {levels(10, [2]int64{2, 10}, [2]int64{1, 10}), []int64{10, 10, 10}, 1},
		"out of order":                      {levels(10, [2]int64{2, 20}, [2]int64{1, 30}), []int64{10, 30}, 0},
		"one event is not two steps":        {levels(10, [2]int64{1, 20}), []int64{10, 20}, 0},
		"a step before the first":           {levels(10, [2]int64{1, 5}, [2]int64{2, 30}), []int64{10}, 0},
		"the last step is after the end":    {levels(10, [2]int64{1, 20}, [2]int64{2, 100}), []int64{10, 20}, 0},
		"the session began before":          {levels(-minute, [2]int64{1, 20}, [2]int64{2, 30}), nil, 1},
		"it began over a day before":        {levels(-day-1, [2]int64{1, 20}, [2]int64{2, 30}), nil, 0},
		"it was finished before the window": {levels(-minute, [2]int64{1, -2}, [2]int64{2, -1}), nil, 0},
	} {
		m := set.NewMeasurer().Of(c.history)
		if got := m.Follow(funnel, metric.Span{Until: 100}, func(int64) int64 { return 100 }).Times; !slices.Equal(got, c.times) {
			t.Errorf("%s: the steps were taken at %v, want %v", name, got, c.times)
		}
		if got := m.Value(funnel, metric.Between(0, 100)).Number; got != c.value {
			t.Errorf("%s: the metric is %v, want %v", name, got, c.value)
		}
	}
}
