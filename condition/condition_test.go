package condition_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/person"
)

func TestConditionsReadTheContext(t *testing.T) {
	context := person.Context{"platform": person.TextValue("phone"), "level": person.NumberValue(4), "payer": person.BooleanValue(true)}
	var more person.Context
	if err := json.Unmarshal([]byte(`{"flag":"true","version":"1.10.0","steam":76561190000000003}`), &more); err != nil {
		t.Fatal(err)
	}
	maps.Copy(context, more)
	for text, want := range map[string]bool{
		``: true,
		`context.platform == "phone" && context.level < 5`:                           true,
		`context.level == 4 && context.level in [3, 4]`:                              true,
		`context.level * 2.0 > 7.5`:                                                  true,
		`int(context.level) % 2 == 0`:                                                true,
		`context.payer`:                                                              true,
		`context.platform.matches("^ph")`:                                            true,
		`context.country == "de" || context.payer`:                                   true,
		`!has(context.country)`:                                                      true,
		`context.country == "de"`:                                                    false,
		`context.country != "de"`:                                                    false,
		`context.platform < 5`:                                                       false,
		`context.flag != true`:                                                       false,
		`!(context.flag == true)`:                                                    false,
		`!(context.level in ["4", "5"])`:                                             false,
		`!(context.level in [5, "5"])`:                                               true,
		`context.flag != true || context.payer`:                                      true,
		`context.platform != "pc"`:                                                   true,
		`context.version > "1.9.0"`:                                                  true,
		`"1.9" < context.version && context.version <= "v1.10.0.0"`:                  true,
		`context.version >= "1.10.0-rc.1"`:                                           true,
		`context.version < "1.10.1" && context.version > "1.10.1"`:                   false,
		`context.platform > "1.9" || context.platform <= "1.9"`:                      false,
		`context.platform > "pc"`:                                                    true,
		`context.steam == 76561190000000003`:                                         true,
		`context.steam == 76561190000000001 || context.steam in [76561190000000002]`: false,
		`context.steam > 1e16 && context.steam != 76561190000000004`:                 true,
		`context.level`:                                                              false,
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

func TestAnEventHasNoObjectJustBecauseAFieldInsideItIsRead(t *testing.T) {
	f, err := condition.CompileFilter(`has(event.item) && event.item.kind != "test"`)
	if err != nil {
		t.Fatal(err)
	}
	for want, values := range map[bool][]any{false: {nil, nil}, true: {map[string]any{"kind": "axe"}, "axe"}} {
		if got, err := f.Matches(values); got != want || err != nil {
			t.Errorf("%v: %v, %v", values, got, err)
		}
	}
}
