package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/config/catalogfile"
	"github.com/questlog/questlog/metric"
)

// A Document is JSON, and is checked by the code that checks YAML. These are the ways between the two.

// documentOf returns the items of some settings that have been checked, and of their catalog.
func documentOf(settings *yaml.Node, quests []catalogfile.Row) (d Document) {
	for name, node := range pairsOf(settings) {
		switch want := sections[name]; {
		case name == "stories" || name == Quests || isNull(node):
		case isList(name):
			for _, member := range node.Content {
				value := jsonOf(member, want.Elem())
				d.Apply(Item{KeyOf(name, gjson.GetBytes(value, "id").String()), value})
			}
		case isMapping(name):
			for member, node := range pairsOf(node) {
				d.Apply(Item{KeyOf(name, member), jsonOf(node, want.Elem())})
			}
		default:
			d.Apply(Item{Key(name), jsonOf(node, want)})
		}
	}
	for _, row := range quests {
		d.Apply(QuestItem(row))
	}
	return d
}

// QuestItem returns the item of a row of the catalog.
func QuestItem(row catalogfile.Row) Item {
	var cells [][]byte
	for _, column := range catalogfile.Columns(row) {
		if row[column] != "" {
			cells = append(cells, field(column, Quoted(row[column])))
		}
	}
	return Item{KeyOf(Quests, row["id"]), enclose('{', cells, '}')}
}

// pairsOf yields the names and values of a mapping, which may be nil, with those that it takes from others by "<<".
func pairsOf(mapping *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) {
		seen := map[string]bool{}
		for queue := []*yaml.Node{mapping}; len(queue) > 0 && queue[0] != nil; queue = queue[1:] {
			node := cmp.Or(queue[0].Alias, queue[0])
			if node.Kind == yaml.SequenceNode {
				queue = append(queue, node.Content...)
				continue
			}
			for pair := range slices.Chunk(node.Content, 2) {
				name, value := pair[0].Value, cmp.Or(pair[1].Alias, pair[1])
				if pair[0].ShortTag() == "!!merge" {
					queue = append(queue, value)
				} else if !seen[name] && !yield(name, value) {
					return
				}
				seen[name] = true
			}
		}
	}
}

// jsonOf returns JSON that fills a Go type just as some YAML does.
func jsonOf(node *yaml.Node, want reflect.Type) json.RawMessage {
	node = cmp.Or(node.Alias, node)
	for want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	var parts [][]byte
	switch {
	case isNull(node):
		return json.RawMessage("null")
	case want == reflect.TypeFor[Value]() || want == reflect.TypeFor[Params]():
		var value Value
		_ = node.Decode(&value) // it has been checked
		return value.JSON()
	case node.Kind == yaml.MappingNode:
		for name, value := range pairsOf(node) {
			parts = append(parts, field(name, jsonOf(value, typeWithin(want, name))))
		}
		return enclose('{', parts, '}')
	case node.Kind == yaml.SequenceNode:
		for _, member := range node.Content {
			parts = append(parts, jsonOf(member, typeWithin(want, "")))
		}
		return enclose('[', parts, ']')
	case want.Kind() == reflect.Bool:
		value, _ := asJSON[bool](node) // it has been checked
		return value
	case node.ShortTag() != "!!str" && want.Kind() != reflect.String && json.Valid([]byte(node.Value)):
		return json.RawMessage(node.Value)
	}
	return Quoted(node.Value)
}

func typeWithin(outer reflect.Type, name string) reflect.Type {
	switch outer.Kind() {
	case reflect.Struct:
		return cmp.Or(fieldsOf(outer)[name], anyType)
	case reflect.Map, reflect.Slice:
		return outer.Elem()
	}
	return anyType
}

// yamlBuilder makes YAML of JSON. Each value's line is its place in paths, so that a mistake can be traced to its field.
type yamlBuilder struct{ paths []string }

func (b *yamlBuilder) node(value gjson.Result, path string, depth int) *yaml.Node {
	b.paths = append(b.paths, path)
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: value.Raw, Line: len(b.paths)}
	switch value.Type {
	case gjson.String:
		node.Tag, node.Value = "!!str", value.Str
	case gjson.JSON:
		if node.Kind, node.Value = yaml.SequenceNode, ""; value.IsObject() {
			node.Kind = yaml.MappingNode
		}
		for name, member := range value.ForEach {
			if depth > maxNesting { // which is then refused
				break
			}
			within := strings.TrimPrefix(path+"."+name.String(), ".")
			if node.Kind == yaml.MappingNode {
				node.Content = append(node.Content, b.node(name, within, depth+1))
			}
			node.Content = append(node.Content, b.node(member, within, depth+1))
		}
	}
	return node
}

// YAML writes the settings as a config file.
func (d Document) YAML() []byte {
	data, _ := d.MarshalJSON() // it never fails
	return encodeYAML(new(yamlBuilder).node(gjson.ParseBytes(data), "", 0))
}

// Flow writes a value on one line, as it could be typed in the config. It is empty for nil.
func Flow(value json.RawMessage) string {
	parsed := gjson.ParseBytes(value)
	if value == nil || parsed.Type == gjson.String && parsed.Str != "" && !json.Valid([]byte(parsed.Str)) {
		return parsed.Str
	}
	node := new(yamlBuilder).node(parsed, "", 0)
	node.Style = yaml.FlowStyle
	return strings.TrimSpace(string(encodeYAML(node)))
}

// ValueOfFlow reads a value that was typed as in the config, such as 2.0, sale or {steps: 3}.
func ValueOfFlow(text string) (json.RawMessage, error) {
	node, err := parseYAML([]byte(text))
	if strings.HasPrefix(text, "#") || node != nil && node.Kind == yaml.ScalarNode && node.LineComment != "" {
		return Quoted(text), nil // a colour or a number sign, and no comment
	}
	if err != nil || node == nil {
		return json.RawMessage("null"), withoutLine(err)
	}
	var value Value
	if err = new(shapeChecker).check(node, anyType, 0); err == nil {
		err = node.Decode(&value)
	}
	return value.JSON(), withoutLine(err)
}

func withoutLine(err error) error {
	if mistake, ok := errors.AsType[*lineError](err); ok {
		return errors.New(mistake.message)
	}
	return err
}

func encodeYAML(node *yaml.Node) []byte {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	_ = encoder.Encode(node) // it was built from JSON
	return out.Bytes()
}

// Build checks a document, and returns the config that it describes. The stories and the paths are those of local, which may be nil.
func (d Document) Build(local *Config) (*Config, error) {
	settings, rows := d.apart()
	data, _ := settings.MarshalJSON() // it never fails
	builder, c := new(yamlBuilder), defaults()
	err := decodeYAML(builder.node(gjson.ParseBytes(data), "", 0), c)
	if mistake, ok := errors.AsType[*lineError](err); ok {
		return nil, settings.locate(builder.paths[mistake.line-1], errors.New(mistake.message))
	}
	if c.Quests.Rows, c.Document = rows, d; err == nil {
		err = c.complete()
	}
	if err != nil {
		return nil, err
	}
	if local != nil {
		c.Path, c.Quests.Path, c.Stories = local.Path, local.Quests.Path, local.Stories
	}
	return c, nil
}

// apart returns the settings and the catalog.
func (d Document) apart() (settings Document, rows []catalogfile.Row) {
	for item := range d.All() {
		if section, _ := item.Key.Split(); section == Quests {
			rows = append(rows, QuestRow(item.Value))
		} else {
			settings.Apply(item)
		}
	}
	return settings, rows
}

// QuestRow returns the row of a quest's item.
func QuestRow(value json.RawMessage) catalogfile.Row {
	row := catalogfile.Row{}
	for column, cell := range gjson.ParseBytes(value).ForEach {
		row[column.Str] = cell.String()
	}
	return row
}

// WithCatalogAt returns the document with a file's path in place of its quests, and those quests.
func (d Document) WithCatalogAt(path string) (Document, []catalogfile.Row) {
	settings, rows := d.apart()
	return settings.With(Item{Quests, Quoted(path)}), rows
}

// locate words a mistake at a path from the top of the settings.
func (d Document) locate(path string, err error) error {
	section, within, _ := strings.Cut(path, ".")
	for i, name := range d.Names(section) {
		step := name
		if isList(section) {
			step = strconv.Itoa(i)
		}
		if field, ok := strings.CutPrefix(within+".", step+"."); ok {
			field = strings.TrimSuffix(field, ".")
			return fmt.Errorf("%s: %w", strings.TrimSpace(string(KeyOf(section, name))+" "+field), experiment.InField(field, err))
		}
	}
	return fmt.Errorf("%s: %w", path, err)
}

// FieldOf returns the field that a refusal of an item is about, such as variants.1.weight, with the cause alone.
// The field is empty if the refusal is about no one field.
func FieldOf(err error) (field string, cause error) {
	if wrong, ok := errors.AsType[*experiment.FieldError](err); ok {
		return wrong.Field, wrong.Err
	}
	if wrong, ok := errors.AsType[*metric.DefinitionError](err); ok {
		return wrong.Key, wrong.Cause
	}
	if wrong, ok := errors.AsType[*metric.StepError](err); ok {
		return fmt.Sprint("steps.", wrong.Step, ".", wrong.Key), wrong.Cause
	}
	if wrong, ok := errors.AsType[*catalogfile.QuestError](err); ok {
		return wrong.Column, wrong.Err
	}
	return "", err
}
