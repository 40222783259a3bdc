package config_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/config"
)

// awkward has all that JSON would be tempted to change.
const awkward = `
staff: [007, 0x10, 1e3, 76561190000000003, "true"]
holdout: 2.5%
min_days: "03"
board: {size: 1}
boards: {daily: {size: 1, refresh: 1d, alpha: .5}}
quests: [{id: 007, type: kill, title: "Rats, <b>& more", weight: 1.125, once: yes, tags.zone: cellar, data.iconId: 0x1, starts: 2027-01-08}]
metrics:
  revenue: {event: purchase, field: price, lower_is_better: no, cap: 99.9%, where: event.store != "test"}
flags:
  gain: {value: 2, rules: [{when: context.level > 3, traffic: 10%, value: 2.5}], overrides: {007: 3}}
experiments:
  - &first
    id: 010
    start: 2027-01-08
    guardrails: [revenue, {metric: sessions, max_loss: 3%}]
    overrides: {007: False}
    variants: [{name: True, weight: 010, params: {at: 2027-01-08, n: 0x10, x: 2.0}}, {name: False, stopped: False, params: {x: 1}}]
  - {<<: *first, id: second, guardrails: []}
`

func parse(t *testing.T, yaml string) *config.Config {
	t.Helper()
	c, err := config.Parse([]byte(yaml), "questlog.yaml")
	if err != nil {
		t.Fatalf("%v\n%s", err, yaml)
	}
	return c
}

func TestALoggedConfigAndItsYAMLMeanWhatTheFileDid(t *testing.T) {
	file := parse(t, awkward)
	logged, err := file.Document.Build(nil)
	if err != nil {
		t.Fatal(err)
	}
	meaning := func(c *config.Config) string {
		declared, _ := json.Marshal(c.Declared())
		flags, _ := json.Marshal(c.Serving.Flags())
		return fmt.Sprintf("%s\n%s\n%v\n%v", declared, flags, c.Boards, c.Catalog.Quests())
	}
	shown := parse(t, string(file.Document.YAML()))
	for name, c := range map[string]*config.Config{"logged": logged, "shown": shown} {
		if meaning(c) != meaning(file) {
			t.Errorf("the %s config is\n%s\nand the file\n%s", name, meaning(c), meaning(file))
		}
	}
	if changes := file.Document.ChangesTo(shown.Document); len(changes) > 0 {
		t.Errorf("applying what was shown would change %s", changes)
	}
	if got := fmt.Sprint(logged.Staff, logged.Experiments[1].Variants[0].Name); got != "[007 0x10 1e3 76561190000000003 true]True" {
		t.Error(got)
	}
}

func TestAFilesChangesLeaveOtherEditsAlone(t *testing.T) {
	const base = "staff: [a]\nexperiments: [{id: x, traffic: 10%, owner: ann, variants: [{name: a}, {name: b}]}, {id: y, variants: [{name: a}, {name: b}]}]" +
		"\nflags: {f: {value: 0, rules: [{when: context.a, traffic: 60%, value: 1}, {when: context.b, value: 2}]}}"
	for _, c := range []struct{ name, site, file, want string }{
		{"other fields", "traffic: 10%=>traffic: 50%", "owner: ann=>owner: bo", "traffic: 10%, owner: ann=>traffic: 50%, owner: bo"},
		{"the same field", "traffic: 10%=>traffic: 50%", "traffic: 10%=>traffic: 20%", "traffic: 10%=>traffic: 20%"},
		{"a stop and a weight", "{name: b}=>{name: b, stopped: true}", "{name: b}=>{name: b, weight: 2}, {name: c}", "{name: b}=>{name: b, weight: 2, stopped: true}, {name: c}"},
		{"a removed field", "traffic: 10%=>traffic: 50%", " owner: ann,=>", "traffic: 10%, owner: ann=>traffic: 50%"},
		{"first overrides", "value: 0,=>value: 0, overrides: {p: 1},", "value: 0,=>value: 0, overrides: {q: 2},", "value: 0,=>value: 0, overrides: {p: 1, q: 2},"},
		{"two rules", "60%=>0%", "value: 2=>value: 3", "60%=>0%;value: 2=>value: 3"},
		{"a removed item", ", {id: y, variants: [{name: a}, {name: b}]}=>", "[a]=>[b]", "[a]=>[b];, {id: y, variants: [{name: a}, {name: b}]}=>"},
	} {
		edited := func(edits string) config.Document {
			yaml := base
			for edit := range strings.SplitSeq(edits, ";") {
				from, to, _ := strings.Cut(edit, "=>")
				yaml = strings.Replace(yaml, from, to, 1)
			}
			return parse(t, yaml).Document
		}
		merged := edited(c.site).Merge(parse(t, base).Document, edited(c.file))
		if changes := merged.ChangesTo(edited(c.want)); len(changes) > 0 {
			t.Errorf("%s: got\n%s", c.name, merged.YAML())
		}
	}
}

func TestARefusedItemNamesItsField(t *testing.T) {
	const two = `"variants":[{"name":"a"},{"name":"b"}]`
	for _, c := range [][3]string{
		{"experiments/x.y", `{"traffic":"150%",` + two + `}`, "traffic"},
		{"experiments/x", `{"when":"level > 3",` + two + `}`, "when"},
		{"experiments/x", `{"variants":[{"name":"a"},{"name":"b","weight":"lots"}]}`, "variants.1.weight"},
		{"experiments/x", `{"variants":[{"name":"a"},{"name":"a"}]}`, "variants.1.name"},
		{"experiments/x", `{"overrides":{"qa":"c"},` + two + `}`, "overrides"},
		{"experiments/x", `{"rollout":"5%",` + two + `}`, "rollout"},
		{"experiments/x", `{"traffik":1,` + two + `}`, "traffik"},
		{"flags/f", `{"value":1,"rules":[{"value":2},{"when":"(","value":3}]}`, "rules.1.when"},
		{"flags/f", `{"value":1,"rules":[{"value":"2"}]}`, "value"},
		{"metrics/m", `{"event":"buy","where":"1 +"}`, "where"},
		{"quests/rats", `{"type":"kill","weight":-1}`, "weight"},
	} {
		value, err := config.ItemValue(config.Key(c[0]), []byte(c[1]))
		if err == nil {
			_, err = config.Document{}.With(config.Item{Key: config.Key(c[0]), Value: value}).Build(nil)
		}
		if field, cause := config.FieldOf(err); field != c[2] {
			t.Errorf("%s: the field is %q (%v), want %s", c[1], field, cause, c[2])
		}
	}
}

func TestDifferencesAreFieldByField(t *testing.T) {
	got := config.Differences([]byte(`{"traffic":"5%","owner":"ann","variants":[{"name":"a"},{"name":"b","params":{"n":2}}]}`),
		[]byte(`{"variants":[{"name":"a"},{"name":"b","params":{"n":"2"},"stopped":true}],"traffic":"50%"}`))
	const want = `[{"variants.b.params.n" "2" "\"2\""} {"variants.b.stopped" "" "true"} {"traffic" "5%" "50%"} {"owner" "ann" ""}]`
	if fmt.Sprintf("%q", got) != want {
		t.Errorf("%q", got)
	}
}

func FuzzAFileThatLoadsIsLoggedAsItIs(f *testing.F) {
	f.Add(awkward)
	f.Add("flags: {a: {value: [1, {b: ~}]}}\nboard: {size: 1}")
	f.Fuzz(func(t *testing.T, yaml string) {
		file, err := config.Parse([]byte(yaml), "")
		if err != nil || file.Quests.Path != "" {
			return
		}
		logged, err := file.Document.Build(nil)
		if err != nil {
			t.Fatal(err)
		}
		if declared, _ := json.Marshal(file.Declared()); !logged.Declared().Matches(string(declared)) {
			t.Errorf("%s became %+v", declared, logged.Declared())
		}
	})
}
