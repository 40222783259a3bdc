package config_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/config"
)

func TestMistakenAnalysisSettingsAreRefused(t *testing.T) {
	for yaml, cause := range map[string]string{
		"metrics: {gold: {aggregate: median}}":                          "use sum, last, max, mean",
		"metrics: {gold: {aggregate: max, sql: count()}}":               "both sql and aggregate",
		"metrics: {sessions: {sql: count()}}":                           "is built in",
		"metrics: {gold: {combine: max}}":                               "combine",
		"guardrails: [{metric: gold, max_loss: 3}]":                     "such as 5%",
		"guardrails: [{metric: gold, loss: 3%}]":                        "loss",
		"guardrails: [{max_loss: 3%}]":                                  "each metric once",
		"guardrails: [[gold]]":                                          "a guardrail is",
		"metrics: {gold: {event: buy, window: 7}}":                      "such as 90m, 24h or 7d",
		"metrics: {gold: {cap: 0.999}}":                                 "such as 99.9%",
		"metrics: {gold: {field: price}}":                               "no event",
		"metrics: {gold: {event: buy, aggregate: max}}":                 "needs a field",
		"metrics: {gold: {event: buy, sql: count()}}":                   "both sql and event",
		"passive_events: [quest_accept]":                                "types of your own",
		"metrics:\n  gold:\n    event: buy\n    where: store = 1":       "questlog.yaml, line 4: metric \"gold\": where: ",
		"metrics:\n  gold: {}\n  arppu: {ratio: [gold, payers]}":        "line 3: metric \"arppu\": ratio: there is no metric \"payers\"",
		"currencies: {USD: 1, JPY: 0}":                                  "JPY",
		"currencies: {USD: 1, usd: 2}":                                  "twice",
		"funnels: {a: [start]}":                                         "from 2 to 50 steps",
		"funnels: {a: [start, [end]]}":                                  "a step is",
		"funnels: {a: [start, {event: end, when: true}]}":               "when",
		"funnels: {a: [start, {where: event.x == 1}]}":                  "step 2: event: it needs a type",
		"funnels:\n  a: [x, y]\n  b: [x, {event: y, where: level = 1}]": "line 3: funnel \"b\": step 2: where: ",
		"funnels: {sessions: [x, y]}":                                   "built-in metric has this name",
		"{funnels: {a: [x, y]}, metrics: {a: {event: x}}}":              "a funnel has this name",
		"metrics: {a: {funnel: b}}":                                     "there is no funnel \"b\"",
		"min_days: -1":                                                  "0 or more",
		"guardrails: [gold, gold]":                                      "each metric once",
	} {
		if _, err := config.Parse([]byte(yaml), "questlog.yaml"); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error that says %q", yaml, err, cause)
		}
	}
}

func TestNoGuardrailsIsLoggedApartFromTheDefault(t *testing.T) {
	for yaml, logged := range map[string]bool{"guardrails: []": true, "primary: gold": false} {
		c, err := config.Parse([]byte(yaml), "questlog.yaml")
		if err != nil {
			t.Fatal(err)
		}
		if lines, err := c.Declaration(time.Now()); err != nil || strings.Contains(string(lines[0]), `"guardrails":[]`) != logged {
			t.Errorf("%s is logged as %s (%v)", yaml, lines, err)
		}
	}
}

func TestAnalysisSettingsComeBackFromTheLogAsWritten(t *testing.T) {
	c, err := config.Parse([]byte(`
guardrails: [crashes, {metric: revenue, max_loss: 3 %}]
min_days: 7
excluded: [007]
passive_events: [push_sent]
funnels: {onboarding: [session_start, {event: level, where: event.n == 1}]}
metrics:
  revenue: {event: purchase, field: price, window: 7d, cap: 99.9%}
  gems: {cap: 500}
  playtime_minutes: {cap: None}`), "questlog.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want := config.Analysis{
		Goals:    config.Goals{Guardrails: []config.Guardrail{{Metric: "crashes"}, {Metric: "revenue", MaxLoss: &config.Loss{Value: 0.03}}}, MinDays: new(7)},
		Excluded: []config.ID{"007"}, PassiveEvents: []string{"push_sent"},
		Funnels: map[string][]config.Step{"onboarding": {{Event: "session_start"}, {Event: "level", Where: "event.n == 1"}}},
		Metrics: map[string]config.Metric{
			"revenue": {Event: "purchase", Field: "price", Window: config.Duration(168 * time.Hour), Cap: &config.Cap{Quantile: 0.999}},
			"gems":    {Cap: &config.Cap{Value: 500}}, "playtime_minutes": {Cap: &config.Cap{}},
		},
	}
	data, _ := json.Marshal(c.Analysis)
	var logged config.Analysis
	if err := json.Unmarshal(data, &logged); err != nil || !reflect.DeepEqual(logged, want) {
		t.Errorf("logged as %s (%v)", data, err)
	}
}
