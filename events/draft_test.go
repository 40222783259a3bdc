package events

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/questlog/questlog/person"
)

// fill gives each part of v a random value, or leaves it at zero.
func fill(v reflect.Value, rng *rand.Rand) {
	if rng.IntN(4) == 0 {
		return
	}
	text := []string{"a", "", `"q\`, "<é\u2028\n\x01>", "[", "b:"}[rng.IntN(6)]
	number := []float64{0.25, 1, 3e-9, 1e30, -1.0 / 3}[rng.IntN(5)]
	switch target := v.Addr().Interface().(type) {
	case *time.Time:
		*target = time.UnixMilli(rng.Int64N(1 << 42)).In(time.FixedZone("", 3600*rng.IntN(2)))
		return
	case *json.RawMessage:
		*target = json.RawMessage(`{"cause":"pin"}`)
		return
	case *person.Value:
		*target = []person.Value{person.TextValue(text), person.NumberValue(number), person.BooleanValue(number > 0.5), {Kind: person.Number, Text: "9007199254740993"}}[rng.IntN(4)]
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Float64:
		v.SetFloat(number)
	case reflect.Int, reflect.Int64:
		v.SetInt(rng.Int64N(100))
	case reflect.Uint64:
		v.SetUint(rng.Uint64())
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), rng)
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), rng)
		}
	case reflect.Slice:
		n := rng.IntN(3)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			fill(v.Index(i), rng)
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range rng.IntN(4) {
			name, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(name, rng)
			fill(value, rng)
			v.SetMapIndex(name, value)
		}
	default:
		panic(v.Type())
	}
}

func TestADraftIsEncodedAsItsTagsSay(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var d Draft
		fill(reflect.ValueOf(&d).Elem(), rng)
		want, _ := json.Marshal(d)
		if got, err := d.JSON(); string(got) != string(want) || err != nil {
			t.Fatalf("%v\n got %s\nwant %s", err, got, want)
		}
	}
	for _, d := range []Draft{{Propensity: math.NaN()}, {Value: json.RawMessage("{")}, {Quests: []Offer{{Reason: json.RawMessage("{")}}}, {Time: time.Unix(1<<40, 0)}} {
		if data, err := d.JSON(); err == nil {
			t.Errorf("%s was encoded", data)
		}
	}
}
