package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/internal/config/catalogfile"
)

// A Key names one item of a config: a setting such as "staff", or a member of a collection, such as "experiments/tutorial".
type Key string

// The collections that have pages and routes of their own.
const (
	Experiments = "experiments"
	Flags       = "flags"
	Funnels     = "funnels"
	Metrics     = "metrics"
	Quests      = "quests"
)

// KeyOf returns the key of a member of a collection.
func KeyOf(collection, name string) Key { return Key(collection + "/" + name) }

// Split returns the key's top-level setting, and the member's name if that is a collection.
func (k Key) Split() (section, name string) {
	section, name, _ = strings.Cut(string(k), "/")
	return section, name
}

var sections = fieldsOf(reflect.TypeFor[Config]())

// isList reports whether a section is a list whose members are known by their ids.
func isList(section string) bool { return section == Experiments || section == Quests }

func isMapping(section string) bool {
	return sections[section] != nil && sections[section].Kind() == reflect.Map
}

// Item is one item as its author wrote it, in JSON and with no defaults filled in. In a list of changes, one with no Value is removed.
type Item struct {
	Key   Key             `json:"key"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Document is a config as items, the catalog's quests among them. It has no stories, which are files
// on one machine. The zero value is empty. Apply changes it in place, so Clone one that is shared.
type Document struct {
	items map[Key]placed
	added int
}

type placed struct {
	value json.RawMessage
	place int
}

// Clone returns a copy.
func (d Document) Clone() Document { return Document{maps.Clone(d.items), d.added} }

// Len counts the items.
func (d Document) Len() int { return len(d.items) }

// Get returns an item's value, or nil.
func (d Document) Get(key Key) json.RawMessage { return d.items[key].value }

// Apply makes some changes. A new item goes after the rest.
func (d *Document) Apply(changes ...Item) {
	if d.items == nil {
		d.items = map[Key]placed{}
	}
	for _, change := range changes {
		old, had := d.items[change.Key]
		switch {
		case change.Value == nil:
			delete(d.items, change.Key)
		case had:
			d.items[change.Key] = placed{change.Value, old.place}
		default:
			d.items[change.Key] = placed{change.Value, d.added}
			d.added++
		}
	}
}

// With returns a copy with some changes made.
func (d Document) With(changes ...Item) Document {
	changed := d.Clone()
	changed.Apply(changes...)
	return changed
}

// All yields the items in order.
func (d Document) All() iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for _, key := range slices.SortedFunc(maps.Keys(d.items), func(a, b Key) int { return cmp.Compare(d.items[a].place, d.items[b].place) }) {
			if !yield(Item{key, d.Get(key)}) {
				return
			}
		}
	}
}

// Names lists the members of a collection, in order.
func (d Document) Names(collection string) (names []string) {
	for item := range d.All() {
		if section, name := item.Key.Split(); section == collection {
			names = append(names, name)
		}
	}
	return names
}

// ChangesTo returns the changes that make d into another.
func (d Document) ChangesTo(other Document) (changes []Item) {
	for item := range other.All() {
		if !Same(item.Value, d.Get(item.Key)) {
			changes = append(changes, item)
		}
	}
	for item := range d.All() {
		if other.Get(item.Key) == nil {
			changes = append(changes, Item{Key: item.Key})
		}
	}
	return changes
}

// Same reports whether two values differ only in the order of their fields. Either may be nil.
func Same(a, b json.RawMessage) bool {
	return bytes.Equal(a, b) || a != nil && b != nil && bytes.Equal(sorted(a), sorted(b))
}

func sorted(value json.RawMessage) []byte {
	return []byte(gjson.GetBytes(value, `@pretty:{"sortKeys":true}|@ugly`).Raw)
}

// MarshalJSON writes the settings in the shape of the config file, with the quests as a list.
func (d Document) MarshalJSON() ([]byte, error) {
	var order []string
	members := map[string][][]byte{}
	for item := range d.All() {
		section, name := item.Key.Split()
		if members[section] == nil {
			order = append(order, section)
		}
		if isMapping(section) {
			item.Value = field(name, item.Value)
		}
		members[section] = append(members[section], item.Value)
	}
	var fields [][]byte
	for _, section := range order {
		value := members[section][0]
		if isList(section) && d.Get(Key(section)) == nil {
			value = enclose('[', members[section], ']')
		} else if isMapping(section) {
			value = enclose('{', members[section], '}')
		}
		fields = append(fields, field(section, value))
	}
	return enclose('{', fields, '}'), nil
}

func field(name string, value []byte) []byte { return slices.Concat(Quoted(name), []byte(":"), value) }

// Quoted returns text as JSON.
func Quoted(text string) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // a condition has < and &
	_ = encoder.Encode(text)     // text always encodes
	return bytes.TrimSpace(out.Bytes())
}

func enclose(open byte, parts [][]byte, closing byte) []byte {
	return slices.Concat([]byte{open}, bytes.Join(parts, []byte(",")), []byte{closing})
}

// Merge returns d with the changes that took base to edited, and nothing else undone. Where both have changed
// one item, each field that edited has changed is taken from it, and the others stay. Variants are matched by name, and rules by place.
func (d Document) Merge(base, edited Document) Document {
	changes := base.ChangesTo(edited)
	for i, change := range changes {
		changes[i].Value = merge(base.Get(change.Key), change.Value, d.Get(change.Key))
	}
	return d.With(changes...)
}

func merge(base, edited, current json.RawMessage) json.RawMessage {
	if Same(base, edited) {
		return current
	}
	if was, wanted, now := objectsIn(base), objectsIn(edited), objectsIn(current); was != nil && sameRules(was, wanted) && sameRules(was, now) {
		var rules [][]byte
		for i := range was {
			rules = append(rules, merge([]byte(was[i].Raw), []byte(wanted[i].Raw), []byte(now[i].Raw)))
		}
		return enclose('[', rules, ']')
	}
	baseParts, _, shape := partsOf(base)
	editedParts, names, editedShape := partsOf(edited)
	currentParts, currentNames, currentShape := partsOf(current)
	if Same(base, current) || shape == 0 || editedShape != shape || currentShape != shape {
		return edited
	}
	var merged [][]byte
	for _, name := range append(names, slices.DeleteFunc(currentNames, func(name string) bool { return editedParts[name] != nil })...) {
		was, wanted, now := baseParts[name], editedParts[name], currentParts[name]
		if (name == "overrides" || name == "params") && now != nil && !Same(was, now) { // left out, they are empty
			was, wanted = json.RawMessage(cmp.Or(string(was), "{}")), json.RawMessage(cmp.Or(string(wanted), "{}"))
		}
		switch value := merge(was, wanted, now); {
		case value == nil:
		case shape == '{':
			merged = append(merged, field(name, value))
		default:
			merged = append(merged, value)
		}
	}
	return enclose(shape, merged, shape+2) // '{'+2 is '}', and '['+2 is ']'
}

// sameRules reports whether two lists are a flag's rules, with the same conditions in the same order.
func sameRules(a, b []gjson.Result) bool {
	return slices.EqualFunc(a, b, func(x, y gjson.Result) bool { return x.Get("value").Exists() && x.Get("when").Str == y.Get("when").Str })
}

// partsOf returns the fields of an object, or the members of a list in which each has a name
// of its own. shape is the value's first character, or 0 if it is neither.
func partsOf(value json.RawMessage) (parts map[string]json.RawMessage, names []string, shape byte) {
	parsed := gjson.ParseBytes(value)
	if !parsed.IsObject() && !parsed.IsArray() {
		return nil, nil, 0
	}
	parts, shape = map[string]json.RawMessage{}, parsed.Raw[0]
	for key, part := range parsed.ForEach {
		name := key.Str
		if shape == '[' {
			if name = part.Get("name").String(); name == "" || parts[name] != nil {
				return nil, nil, 0
			}
		}
		parts[name], names = json.RawMessage(part.Raw), append(names, name)
	}
	return parts, names, shape
}

// A Difference is one value that a change alters. Before or After is empty if it is new or is removed.
type Difference struct {
	// Field is a path within the item, such as variants.short.weight, and is empty for the whole.
	Field  string `json:"field,omitempty"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// Differences lists what differs between two values of an item, field by field.
func Differences(before, after json.RawMessage) []Difference { return differences("", before, after) }

func differences(path string, before, after json.RawMessage) (found []Difference) {
	if Same(before, after) {
		return nil
	}
	old, oldNames, oldShape := partsOf(before)
	fresh, names, shape := partsOf(after)
	if whole := path == "" && (before == nil || after == nil) && oldShape+shape == '{'; whole || shape != 0 && shape == oldShape {
		for _, name := range append(names, slices.DeleteFunc(oldNames, func(name string) bool { return fresh[name] != nil })...) {
			found = append(found, differences(strings.TrimPrefix(path+"."+name, "."), old[name], fresh[name])...)
		}
	}
	if olds, news := objectsIn(before), objectsIn(after); found == nil && len(olds) == len(news) {
		for i := range news { // such as a flag's rules
			found = append(found, differences(fmt.Sprint(path, ".", i+1), []byte(olds[i].Raw), []byte(news[i].Raw))...)
		}
	}
	if found == nil { // it has no parts, or only their order has changed
		return []Difference{{path, Flow(before), Flow(after)}}
	}
	return found
}

// Collections lists the sections whose members are items of their own.
func Collections() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(sections)), func(section string) bool { return !isList(section) && !isMapping(section) })
}

// ItemValue returns the value for an item, given as JSON that may leave out its id. Build checks the rest.
func ItemValue(key Key, data []byte) (json.RawMessage, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil || !utf8.Valid(data) || compact.String() == "null" {
		return nil, errors.New("the body must be that item as JSON in UTF-8, with the fields that it has in the config")
	}
	section, name := key.Split()
	value := gjson.ParseBytes(compact.Bytes())
	switch id := value.Get("id"); {
	case !isList(section):
		return compact.Bytes(), nil
	case !value.IsObject():
		return nil, errors.New("the body must be a JSON object")
	case id.Exists() && id.String() != name:
		return nil, fmt.Errorf("the body's id is %.60q, and the path's is %.60q", id.String(), name)
	}
	fields, row := [][]byte{field("id", Quoted(name))}, catalogfile.Row{"id": name}
	for column, cell := range value.ForEach {
		if column.Str != "id" {
			fields, row[column.Str] = append(fields, field(column.Str, []byte(cell.Raw))), cell.String()
		}
		if section == Quests && cell.Type == gjson.JSON {
			return nil, fmt.Errorf("write %.40q as it would be in a cell of the catalog", column.Str)
		}
	}
	if section == Quests {
		return QuestItem(row).Value, nil
	}
	return enclose('{', fields, '}'), nil
}

// objectsIn returns the members of a list of objects, and nothing for any other value.
func objectsIn(value json.RawMessage) []gjson.Result {
	if list := gjson.ParseBytes(value); list.IsArray() && list.Get("0").IsObject() {
		return list.Array()
	}
	return nil
}
