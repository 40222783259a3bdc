package evaluate

import (
	"testing"

	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

func TestJaccardSummaryByHand(t *testing.T) {
	s := storytest.Example(t, "lighthouse")
	play := func(choices ...string) *trace.Trace {
		var records []trace.Record
		for i, name := range choices {
			records = append(records, trace.Record{Step: i, Command: story.Command{Verb: "choose", Args: []string{name}}})
		}
		return &trace.Replay(s, records)[0]
	}
	model := play("take-the-causeway", "run", "read-the-log", "climb")
	got := Jaccard(s, []*trace.Trace{model}, []*trace.Trace{
		play("borrow-a-boat", "row-to-the-tower", "read-the-log", "climb"), // 2 of 2
		play("take-the-causeway", "run", "climb"),                          // 1 of 2
		play("ask-around", "buy-a-round", "raise-the-village"),             // 0 of 4
		model, // never compared with itself
	})
	storytest.Near(t, "mean, sd, median, min, max", []float64{got.Mean, *got.SD, got.Median, got.Min, got.Max}, []float64{0.5, 0.5, 0.5, 0, 1}, 1e-12)
}
