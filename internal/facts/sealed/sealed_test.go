package sealed_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/facts/sealed"
	"github.com/questlog/questlog/metric"
)

type event struct {
	kind   string
	time   int64
	fields map[string]metric.Field
}

func pack(all []event) string {
	var w sealed.Writer
	for _, e := range all {
		w.Add(e.kind, e.time)
		for name, f := range e.fields {
			w.Set(name, f)
			w.Set(name, metric.Field{Kind: metric.Text, Text: "a second of one name is left out"})
		}
	}
	return string(w.Bytes())
}

func unpack(data string) (all []event, err error) {
	read, err := sealed.Read(data)
	if err != nil {
		return nil, err
	}
	for i, shape := range read.ShapeOf {
		all = append(all, event{read.Shapes[shape].Type, read.Times[i], map[string]metric.Field{}})
	}
	for place, name := range read.Names {
		if err := read.Values(place, func(i int, f metric.Field) { all[i].fields[name] = f }); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func someEvents(rng *rand.Rand) []event {
	all, time := make([]event, 1+rng.IntN(300)), rng.Int64N(1<<42)-1<<41
	for i := range all {
		time += rng.Int64N(1 << rng.IntN(30))
		all[i] = event{fmt.Sprint("type", rng.IntN(4)), time, map[string]metric.Field{}}
		for range rng.IntN(5) {
			values := []metric.Field{
				{Kind: metric.Numeric, Number: float64(rng.IntN(1000)-500) / 100}, {Kind: metric.Numeric, Number: rng.NormFloat64()},
				{Kind: metric.Numeric, Number: 1 << 60, Text: "1152921504606846977"}, {Kind: metric.Boolean, Number: float64(rng.IntN(2))},
				{Kind: metric.Text, Text: strings.Repeat("é", rng.IntN(200))}, {Kind: metric.List, Text: fmt.Sprintf("[%d]", rng.IntN(9))}, {Kind: metric.Object},
			}
			all[i].fields[fmt.Sprint("field", rng.IntN(30))] = values[rng.IntN(len(values))]
		}
	}
	return all
}

func TestEventsComeBackAsTheyWere(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		want := someEvents(rng)
		if got, err := unpack(pack(want)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v and %v, want %v", got, err, want)
		}
	}
}

func TestALaterVersionIsRefused(t *testing.T) {
	if _, err := sealed.Read("\x02" + pack([]event{{kind: "a"}})[1:]); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(pack(someEvents(rand.New(rand.NewPCG(1, 2)))[:5]))
	f.Fuzz(func(t *testing.T, data string) {
		all, err := unpack(data)
		if err != nil || len(all) == 0 {
			return
		}
		if again, err := unpack(pack(all)); err != nil || len(again) != len(all) {
			t.Errorf("%d events came back as %d: %v", len(all), len(again), err)
		}
	})
}
