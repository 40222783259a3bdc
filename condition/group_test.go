package condition_test

import (
	"math/rand/v2"
	"testing"

	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/person"
)

func TestAGroupAnswersAsEachOfItsConditionsWould(t *testing.T) {
	var all []*condition.Condition
	for _, text := range []string{
		``, `context.a == 1`, `context.a == 1`, `context["b"] == "1"`, `context.a == true || context.b`, `has(context.c)`,
		`"d" in context`, `size(context) > 2`, `context[context.b] == 1`, `traits.bold > 0.5`, `context.a == 9007199254740993`, `1 < 2`,
	} {
		c, err := condition.Compile(text)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, c)
	}
	values := []person.Value{
		person.NumberValue(0), person.NumberValue(1), person.BooleanValue(true), person.BooleanValue(false), person.TextValue(""), person.TextValue("1"),
		person.TextValue("d"), {Kind: person.Number, Number: 1 << 53, Text: "9007199254740993"}, {Kind: person.Number, Number: 1 << 53, Text: "9007199254740992"},
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for first := range all {
		some := all[first:]
		group := condition.NewGroup(some)
		for range 500 {
			context, traits := person.Context{}, person.Traits{"bold": rng.Float64()}
			for range rng.IntN(5) {
				context[string(rune('a'+rng.IntN(4)))] = values[rng.IntN(len(values))]
			}
			answers, input := group.For(context, traits), condition.Prepare(context).WithTraits(traits)
			for _, c := range some {
				if got := answers.Holds(c); got != c.HoldsFor(input) {
					t.Fatalf("%s gives %v for %v", c, got, context)
				}
			}
		}
	}
}
