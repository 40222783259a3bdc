package events_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/schemas"
)

func TestJSONSchemaAgreesWithTheDecoder(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schemas.Event))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("event.schema.json", document); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("event.schema.json")
	parse := func(text string) any {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	cases := slices.AppendSeq(slices.Clone(valid), maps.Keys(invalid))
	for _, kind := range events.Types {
		cases = append(cases, event(string(kind), ""))
	}
	// Every field of every valid event is also left out, and given values of other kinds.
	for _, text := range valid {
		decode(t, text)
		for field := range parse(text).(map[string]any) {
			for _, value := range []string{"", "null", "true", "3", `""`, `"word"`, "[]", "{}"} {
				changed := parse(text).(map[string]any)
				if delete(changed, field); value != "" {
					changed[field] = parse(value)
				}
				data, _ := json.Marshal(changed)
				cases = append(cases, string(data))
			}
		}
	}
	for _, text := range cases {
		_, ours := events.Decode([]byte(text), received)
		if theirs := schema.Validate(parse(text)); (ours == nil) != (theirs == nil) {
			t.Errorf("%s\ndecoder: %v\nschema: %v", text, ours, theirs)
		}
	}
}
