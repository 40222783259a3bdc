package sdk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/schemas"
)

// openAPI is the document as JSON.
var openAPI = sync.OnceValue(func() []byte {
	var document map[string]any
	err := yaml.Unmarshal(schemas.OpenAPI, &document)
	data, jsonErr := json.Marshal(document)
	if err := errors.Join(err, jsonErr); err != nil {
		panic(err)
	}
	return data
})

func schemaOf(path string) gjson.Result { return gjson.GetBytes(openAPI(), "components.schemas."+path) }

// resolved follows a reference to another schema.
func resolved(schema gjson.Result) gjson.Result {
	if name, ok := strings.CutPrefix(schema.Get("$ref").Str, "#/components/schemas/"); ok {
		return schemaOf(name)
	}
	return schema
}

var requestSchemas = sync.OnceValue(func() map[string]*jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	for name, data := range map[string][]byte{"openapi.json": openAPI(), "event.json": schemas.Event} {
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		if err := errors.Join(err, compiler.AddResource(name, document)); err != nil {
			panic(err)
		}
	}
	return map[string]*jsonschema.Schema{
		"/v1/events":      compiler.MustCompile("event.json"),
		"/v1/proposals":   compiler.MustCompile("openapi.json#/components/schemas/BoardRequest"),
		"/v1/assignments": compiler.MustCompile("openapi.json#/components/schemas/AssignmentRequest"),
	}
})

// fitsOpenAPI checks what an SDK sends to a path: a request, or one event.
func fitsOpenAPI(path, body string) error {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(body))
	if err != nil {
		return err
	}
	return requestSchemas()[path].Validate(value)
}

// expectAsAnswered expects that the game is handed every property of a schema, as the server gave it.
func expectAsAnswered(t *testing.T, schema string, handed, answered gjson.Result) {
	t.Helper()
	for name := range schemaOf(schema).Get("properties").Map() {
		if got, want := handed.Get(name), answered.Get(name); !want.Exists() || !reflect.DeepEqual(got.Value(), want.Value()) {
			t.Errorf("%s of %s: the game has %s, and the server gave %s", name, schema, got.Raw, want.Raw)
		}
	}
}

func TestGoTypesAreThoseOfOpenAPI(t *testing.T) {
	for name, body := range map[string]any{
		"Receipt": api.Receipt{}, "BoardRequest": api.BoardRequest{}, "Board": api.Board{},
		"AssignmentRequest": api.AssignmentRequest{}, "Assignments": api.Assignments{},
	} {
		expectGoType(t, name, reflect.TypeOf(body), schemaOf(name))
	}
}

func expectGoType(t *testing.T, path string, goType reflect.Type, schema gjson.Result) {
	t.Helper()
	schema = resolved(schema)
	var kind string
	switch goType.Kind() {
	case reflect.Pointer:
		expectGoType(t, path, goType.Elem(), schema)
		return
	case reflect.Bool:
		kind = "boolean"
	case reflect.Int:
		kind = "integer"
	case reflect.Float64:
		kind = "number"
	case reflect.String:
		kind = "string"
	case reflect.Slice:
		kind = "array"
		expectGoType(t, path+"[]", goType.Elem(), schema.Get("items"))
	case reflect.Map:
		if kind = "object"; !goType.Elem().Implements(reflect.TypeFor[json.Marshaler]()) {
			expectGoType(t, path+"[]", goType.Elem(), schema.Get("additionalProperties"))
		}
	case reflect.Struct:
		if kind = "string"; !goType.Implements(reflect.TypeFor[json.Marshaler]()) { // as a time does
			kind = "object"
			expectGoFields(t, path, goType, schema)
		}
	default:
		t.Errorf("%s is a %s", path, goType)
	}
	if !strings.Contains(schema.Get("type").Raw, kind) && (kind != "string" || !schema.Get("enum").Exists()) {
		t.Errorf("%s is a %s in Go, and in OpenAPI %s", path, goType, schema.Raw)
	}
}

func expectGoFields(t *testing.T, path string, goType reflect.Type, schema gjson.Result) {
	t.Helper()
	var names []string
	for field := range goType.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
		expectGoType(t, path+"."+name, field.Type, schema.Get("properties."+name))
	}
	slices.Sort(names)
	expect(t, "the fields of "+path, names, slices.Sorted(maps.Keys(schema.Get("properties").Map())))
}

// typeScriptOf writes a schema as a type.
func typeScriptOf(schema gjson.Result) string {
	switch schema = resolved(schema); {
	case schema.Get("enum").Exists():
		return `"` + strings.Join(texts(schema.Get("enum")), `" | "`) + `"`
	case schema.Get("properties").Exists():
		var members []string
		for name, member := range schema.Get("properties").ForEach {
			optional := "?"
			if slices.Contains(texts(schema.Get("required")), name.Str) {
				optional = ""
			}
			members = append(members, name.Str+optional+": "+typeScriptOf(member))
		}
		return "{ " + strings.Join(members, "; ") + " }"
	}
	switch kind := schema.Get("type").Str; kind {
	case "array":
		return "(" + typeScriptOf(schema.Get("items")) + ")[]"
	case "object":
		return "Record<string, " + typeScriptOf(schema.Get("additionalProperties")) + ">"
	case "integer":
		return "number"
	case "":
		return "sdk.Json"
	default:
		return kind
	}
}

// typeScriptAssertions compiles only if each answer that OpenAPI allows fits the SDK's type, which has no field that OpenAPI lacks.
func typeScriptAssertions() string {
	source := "import type * as sdk from \"@questlog/sdk\";\ntype Fits<A extends B, B> = A;\n"
	for sdkType, schema := range map[string]string{
		"Receipt": "Receipt", "BoardAnswer": "Board", "Quest": "Board.properties.quests.items", "AssignmentsAnswer": "Assignments", "Assignment": "Assignment",
	} {
		source += fmt.Sprintf("type %[1]s = %[2]s;\nexport type %[1]sFits = [Fits<%[1]s, sdk.%[1]s>, Fits<keyof sdk.%[1]s, keyof %[1]s>];\n", sdkType, typeScriptOf(schemaOf(schema)))
	}
	return source
}
