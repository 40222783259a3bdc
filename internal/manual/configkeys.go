package manual

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/schemas"
)

// configKeysPage has a section for each object of the config's schema. A $comment there is Markdown for this page alone.
func configKeysPage() string {
	schema := gjson.ParseBytes(schemas.Config)
	p := newPage("Config keys", "schemas/questlog.schema.json")
	p.add(schema.Get("$comment").Str)
	p.addTable(keysHeader, keyRows(schema, schema))

	var kindsOfValue []table.Row
	schema.Get("$defs").ForEach(func(_, definition gjson.Result) bool {
		title := definition.Get("title").Str
		if definition.Get("properties").Exists() {
			p.add("## "+title, definition.Get("$comment").Str)
			p.addTable(keysHeader, keyRows(schema, definition))
		} else {
			kindsOfValue = append(kindsOfValue, table.Row{title, definition.Get("description").Str})
		}
		return true
	})
	p.add("## Values")
	p.addTable(table.Row{"Value", "Is written as"}, kindsOfValue)
	return p.String()
}

var keysHeader = table.Row{"Key", "Default", "Meaning"}

func keyRows(schema, object gjson.Result) (rows []table.Row) {
	object.Get("properties").ForEach(func(name, property gjson.Result) bool {
		key, standard := code(name.Str), ""
		if section := sectionOf(schema, property); section != "" {
			key = fmt.Sprintf("[%s](%s)", key, anchor(section))
		}
		if value := property.Get("default"); value.Exists() {
			standard = code(value.String())
		}
		if object.Get(fmt.Sprintf("required.#(==%q)", name.Str)).Exists() {
			standard = "Required"
		}
		rows = append(rows, table.Row{key, standard, strings.TrimSpace(property.Get("description").Str + " " + property.Get("$comment").Str)})
		return true
	})
	return rows
}

// sectionOf returns the title of the object that a property holds, alone or in a list or a mapping. It is empty for a plain value.
func sectionOf(schema, property gjson.Result) string {
	reference := cmp.Or(property.Get("$ref").Str, property.Get("@dig:$ref|0").Str)
	definition := schema.Get("$defs." + strings.TrimPrefix(reference, "#/$defs/"))
	if !definition.Get("properties").Exists() {
		return ""
	}
	return definition.Get("title").Str
}
