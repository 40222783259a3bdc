package packed_test

import (
	"testing"

	"github.com/questlog/questlog/internal/facts/packed"
	"github.com/questlog/questlog/metric"
)

func FuzzReadersRefuseWhatTheyCannotRead(f *testing.F) {
	outline, totals, details := new(packed.TallyWriter).Write(1, []packed.Contribution{
		{What: metric.Shown, Name: "kill", Since: metric.Day, Time: metric.Day + 5, Session: 7, Value: 1},
		{What: metric.Number, Name: "gold", Since: metric.Day + 9, Time: metric.Day + 9, Session: 7, Value: 2.5},
	}, []metric.Stretch{{Since: metric.Day, Time: metric.Day + 9, Session: 7, Length: 9}})
	f.Add(outline, totals, details)
	var events packed.EventWriter
	events.Reset(1)
	events.Add(metric.Day+3, 7)
	events.Set("price", metric.Field{Kind: metric.Numeric, Number: 4.99})
	outline, fields := events.Parts()
	f.Add(outline, fields, (&packed.Person{IDs: []string{"p", "guest"}, Pages: []packed.Page{{Version: 3, Day: 1}}}).Bytes(5))

	f.Fuzz(func(_ *testing.T, outline, rest, other []byte) {
		var r packed.Reader
		if r.ReadTotals(1, string(outline), string(rest)) == nil {
			_ = r.ReadDetails(r.Blocks, string(other), func(*metric.Block) bool { return true })
		}
		_ = r.AddSealed(metric.Day, func() error { return r.ReadEvents("purchase", 1, string(outline), string(rest), nil) })
		_ = new(packed.Person).Read("p", 5, string(other))
	})
}
