package condition_test

import (
	"strings"
	"testing"

	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/person"
)

func TestConditionsReadTheContext(t *testing.T) {
	context := person.Context{"platform": person.TextValue("phone"), "level": person.NumberValue(4), "payer": person.BooleanValue(true)}
	for text, want := range map[string]bool{
		``: true,
		`context.platform == "phone" && context.level < 5`: true,
		`context.level == 4 && context.level in [3, 4]`:    true,
		`context.level * 2.0 > 7.5`:                        true,
		`int(context.level) % 2 == 0`:                      true,
		`context.payer`:                                    true,
		`context.platform.matches("^ph")`:                  true,
		`context.country == "de" || context.payer`:         true,
		`!has(context.country)`:                            true,
		`context.country == "de"`:                          false,
		`context.country != "de"`:                          false,
		`context.platform < 5`:                             false,
		`context.level`:                                    false,
	} {
		if c, err := condition.Compile(text); err != nil || c.Holds(context) != want {
			t.Errorf("%s: not %v (%v)", text, want, err)
		}
	}
}

func TestWrongOrCostlyConditionsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`level < 5`:                            "undeclared reference to 'level'",
		`context.level = 5`:                    "at character 15",
		`1 + 1`:                                "true or false",
		`context.level % 2 == 0`:               "int(context.level)",
		`context.os.matches("(")`:              "matches",
		`[1, 2].all(a, a > 0)`:                 "undeclared reference",
		strings.Repeat("(", 100):               "recursion",
		strings.Repeat("1==1||", 999) + "true": "limit",
	} {
		if _, err := condition.Compile(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}
