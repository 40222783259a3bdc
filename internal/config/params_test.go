package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/config"
)

func TestAParamHasOneTypeAndTheValueThatWasTyped(t *testing.T) {
	for values, want := range map[[2]string]string{
		{"2.0", "1.5"}:                  "2.0 1.5",
		{"2", "1.5"}:                    "2.0 1.5",
		{"2", "3"}:                      "2 3",
		{"0x10", "1_000"}:               "16 1000",
		{".5", "+2."}:                   "0.5 2.0",
		{"76561190000000003", "null"}:   "76561190000000003 null",
		{"[1.0, null]", "[2027-01-08]"}: `[1.0,null] ["2027-01-08"]`,
		{"{1: {gain: 2.0}}", "{a: 2027-01-08, b: ~}"}: `{"1":{"gain":2.0}} {"a":"2027-01-08","b":null}`,
		{`"050"`, "no"}:     `"050" "no"`,
		{"050", "60"}:       `line 1: the parameter "p": 050 starts with a zero`,
		{"[089]", "[60]"}:   "089 starts with a zero",
		{"10", "unlimited"}: `the param "p" is a number in one place and text in another`,
	} {
		c, err := config.Parse(fmt.Appendf(nil, "experiments: [{id: x, variants: [{name: a, params: {p: %s}}, {name: b, params: {p: %s}}]}]", values[0], values[1]), "")
		if err != nil {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%v: got %v, want %s", values, err, want)
			}
			continue
		}
		variants := c.Serving.Find("x").Variants
		if got := fmt.Sprintf("%s %s", variants[0].Params["p"], variants[1].Params["p"]); got != want {
			t.Errorf("%v: got %s, want %s", values, got, want)
		}
	}
}

func TestANumberSignInATypedValueIsNoComment(t *testing.T) {
	for _, text := range []string{"#ff0000", "Sale #1"} {
		if got, err := config.ValueOfFlow(text); err != nil || string(got) != `"`+text+`"` {
			t.Errorf("%s: %s, %v", text, got, err)
		}
	}
}
