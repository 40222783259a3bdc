package config

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/schemas"
)

func compiledSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schemas.Config))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("questlog.schema.json", document); err != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile("questlog.schema.json")
}

func validate(t *testing.T, schema *jsonschema.Schema, text string) error {
	t.Helper()
	var settings any
	if err := yaml.Unmarshal([]byte(text), &settings); err != nil {
		t.Fatal(err)
	}
	asJSON, err := json.Marshal(settings)
	if err != nil {
		t.Fatal(err)
	}
	value, _ := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
	return schema.Validate(value)
}

func TestSchemaHasTheParsersKeysAndNoOthers(t *testing.T) {
	var compare func(path string, parsed reflect.Type, schema *jsonschema.Schema)
	compare = func(path string, parsed reflect.Type, schema *jsonschema.Schema) {
		if schema == nil {
			schema = new(jsonschema.Schema)
		} else if schema.Ref != nil {
			schema = schema.Ref
		}
		switch parsed.Kind() {
		case reflect.Pointer:
			compare(path, parsed.Elem(), schema)
		case reflect.Slice:
			compare(path+"[]", parsed.Elem(), schema.Items2020)
		case reflect.Map:
			values, _ := schema.AdditionalProperties.(*jsonschema.Schema)
			compare(path+".NAME", parsed.Elem(), values)
		case reflect.Struct:
			fields := fieldsOf(parsed)
			known, listed := slices.Sorted(maps.Keys(fields)), slices.Sorted(maps.Keys(schema.Properties))
			if !slices.Equal(known, listed) {
				t.Errorf("%s: the parser knows %v\nand schemas/questlog.schema.json lists %v", path, known, listed)
			}
			if len(fields) > 0 && schema.AdditionalProperties != false {
				t.Errorf("%s: the schema allows unknown keys", path)
			}
			for name, property := range schema.Properties {
				if property.Description == "" {
					t.Errorf("%s.%s has no description", path, name)
				}
				if field := fields[name]; field != nil {
					compare(path+"."+name, field, property)
				}
			}
		}
	}
	compare("config", reflect.TypeFor[Config](), compiledSchema(t))
}

func TestSchemaHasTheParsersChoicesAndDefaults(t *testing.T) {
	for path, choices := range map[string][]string{
		"properties.director": bandit.Names(), "$defs.variant.properties.director": bandit.Names(), "$defs.metric.properties.aggregate": metric.Aggregates,
	} {
		var listed []string
		_ = json.Unmarshal([]byte(gjson.GetBytes(schemas.Config, path+".enum").Raw), &listed)
		if !slices.Equal(listed, choices) {
			t.Errorf("%s lists %v, not %v", path, listed, choices)
		}
	}
	standard := defaults()
	for path, want := range map[string]any{
		"properties.director": standard.Director, "properties.goal": standard.Goal, "properties.revenue_metric": standard.RevenueMetric,
		"$defs.board.properties.size": standard.Board.Size, "$defs.board.properties.max_active": standard.Board.MaxActive,
		"$defs.training.properties.schedule": standard.Training.Schedule, "$defs.training.properties.min_new_traces": standard.Training.MinNewTraces,
	} {
		if asJSON, _ := json.Marshal(want); gjson.GetBytes(schemas.Config, path+".default").Raw != string(asJSON) {
			t.Errorf("the default of %s is not %v", path, want)
		}
	}
}

func TestExampleConfigsFitTheSchema(t *testing.T) {
	schema := compiledSchema(t)
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	example := read("../../examples/questlog.yaml")
	if !strings.HasPrefix(example, SchemaLine) || !strings.Contains(read("../../docs/guide.md"), SchemaLine) {
		t.Error("the example and the guide must name the schema")
	}
	examples := []string{example}
	// A block of the manual is a config if it starts with one of the config's keys.
	block := regexp.MustCompile("(?s)(?:```yaml|questlog.yaml <<'END')\n((\\w+):.*?)\n(?:```|END)")
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range pages {
		for _, found := range block.FindAllStringSubmatch(read(page), -1) {
			if sections[found[2]] != nil {
				examples = append(examples, found[1])
			}
		}
	}
	if len(examples) < 10 {
		t.Errorf("found only %d examples", len(examples))
	}
	for _, text := range examples {
		if err := validate(t, schema, text); err != nil {
			t.Errorf("%v, in\n%s", err, text)
		}
	}
}

func TestSchemaRefusesWhatTheParserDoes(t *testing.T) {
	schema := compiledSchema(t)
	for _, text := range []string{
		"experiment: []", "director: clever", "holdout: 5", "holdout: half", "keep_events: 180", "board: {size: 0}", "stories: [{id: a}]",
		"experiments: [{id: a}]", "experiments: [{id: a, variants: [{name: a}, {name: b, wieght: 2}]}]",
		"flags: {a: {rules: []}}", "metrics: {a: {aggregate: total}}", "guardrails: [{max_loss: 3%}]",
	} {
		if _, err := Parse([]byte(text), "questlog.yaml"); err == nil {
			t.Errorf("the parser takes %s", text)
		}
		if validate(t, schema, text) == nil {
			t.Errorf("the schema takes %s", text)
		}
	}
}
