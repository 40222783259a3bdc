// Package form turns an item of the config into the fields of a form, and what was typed in those back into the item.
// It checks only how a value is spelt. The config checks what it means, and names the field.
package form

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/questlog/questlog/internal/config"
)

// Field is one control.
type Field struct {
	// Name is its path in the item, such as variants.1.weight.
	Name, Label, Hint, Help string
	// Choices makes it a select. Suggestions are offered as one types.
	Choices     []Choice
	Suggestions []string
	// Lines makes it a text area, and Wide gives it a whole row.
	Lines, Wide bool

	Value, Error string

	spelling spelling
	// path is Name as gjson takes it.
	path string
}

// Choice is one option of a select.
type Choice struct{ Value, Label string }

// Offered is the field's Choices, and its Value if that is none of them, so that a form never loses what was set.
func (f *Field) Offered() []Choice {
	if slices.ContainsFunc(f.Choices, func(c Choice) bool { return c.Value == f.Value }) {
		return f.Choices
	}
	return append(slices.Clone(f.Choices), Choice{f.Value, f.Value})
}

// Group is some fields under a heading. In one that repeats, each member of a list has a row.
type Group struct {
	Title, Help, Error string
	Rows               [][]*Field
	// Folded starts out closed, unless something in it is set.
	Folded bool
	// More labels the button that adds a row.
	More string

	// list is the path of the list, and row makes the fields of one member. least is how many rows are shown at first.
	list  string
	row   func(i int) []*Field
	least int
}

// List is the name of the list that the group repeats for.
func (g *Group) List() string { return g.list }

// Open reports whether the group's fields are in view at first.
func (g *Group) Open() bool {
	return !g.Folded || g.Error != "" || slices.ContainsFunc(slices.Concat(g.Rows...), func(f *Field) bool { return f.Value != "" || f.Error != "" })
}

// Form is all the fields of one item.
type Form struct {
	Groups []*Group
	// Error is a refusal that is about no one field.
	Error string

	// toFields and fromFields, if set, turn an item that is no object into one that has the form's fields, and back.
	toFields, fromFields func(json.RawMessage) json.RawMessage
}

// maxRows bounds a group that repeats.
const maxRows = 100

// Fill shows an item, which may be nil, with the values that were posted in place of its own. It returns the item as those leave
// it. Fields that were not posted or not changed stay exactly as they are, as does all that the form has no field for.
func (f *Form) Fill(item json.RawMessage, posted url.Values) json.RawMessage {
	if f.toFields != nil {
		return f.fromFields(f.fill(f.toFields(item), posted))
	}
	return f.fill(item, posted)
}

func (f *Form) fill(item json.RawMessage, posted url.Values) json.RawMessage {
	edited := cmp.Or(string(item), "{}")
	for _, g := range f.Groups {
		if g.row != nil {
			g.makeRows(item, posted)
		}
		for i, row := range g.Rows {
			for _, field := range row {
				edited = field.fill(edited, item, posted)
			}
			if member := fmt.Sprint(g.list, ".", i); g.row != nil && !gjson.Get(edited, member).Exists() {
				edited, _ = sjson.SetRaw(edited, member, "{}") // the path is ours
			}
		}
		if g.row != nil {
			edited = g.dropEmpty(edited)
		}
	}
	return json.RawMessage(edited)
}

func (g *Group) makeRows(item json.RawMessage, posted url.Values) {
	rows := max(len(gjson.GetBytes(item, g.list).Array()), g.least)
	for rows < maxRows && posted.Has(g.row(rows)[0].Name) {
		rows++
	}
	if posted.Get("more") == g.list {
		rows++
	}
	for i := range rows {
		g.Rows = append(g.Rows, g.row(i))
	}
}

// dropEmpty removes the members whose rows were cleared, and names the rest by their new places.
func (g *Group) dropEmpty(item string) string {
	var members []string
	place := 0
	for i, row := range g.Rows {
		isSet := slices.ContainsFunc(row, func(f *Field) bool { return f.Value != "" })
		for _, field := range row {
			if field.path = ""; isSet {
				field.path = fmt.Sprint(g.list, ".", place, strings.TrimPrefix(field.Name, fmt.Sprint(g.list, ".", i)))
			}
		}
		if isSet {
			members, place = append(members, gjson.Get(item, fmt.Sprint(g.list, ".", i)).Raw), place+1
		}
	}
	if len(members) == 0 {
		item, _ = sjson.Delete(item, g.list) // the path is ours
		return item
	}
	item, _ = sjson.SetRaw(item, g.list, "["+strings.Join(members, ",")+"]")
	return item
}

func (f *Field) fill(edited string, item json.RawMessage, posted url.Values) string {
	if f.path == "" {
		f.path = f.Name
	}
	if value := gjson.GetBytes(item, f.path); value.Exists() && value.Type != gjson.Null {
		f.Value = f.spelling.write(value)
		f.Lines = f.Lines || strings.Contains(f.Value, "\n") // an input would drop the break
	}
	typed := strings.TrimSpace(strings.ReplaceAll(posted.Get(f.Name), "\r\n", "\n"))
	if !posted.Has(f.Name) || typed == strings.TrimSpace(f.Value) {
		return edited
	}
	if f.Value = typed; typed == "" {
		edited, _ = sjson.Delete(edited, f.path) // the path is ours
		return edited
	}
	value, err := f.spelling.read(typed)
	if err != nil {
		f.Error = err.Error()
		return edited
	}
	edited, _ = sjson.SetRaw(edited, f.path, string(value))
	return edited
}

func (f *Form) fields() (all []*Field) {
	for _, g := range f.Groups {
		all = append(all, slices.Concat(g.Rows...)...)
	}
	return all
}

// Refused reports whether anything in the form has an error.
func (f *Form) Refused() bool {
	return f.Error != "" || slices.ContainsFunc(f.Groups, func(g *Group) bool { return g.Error != "" }) ||
		slices.ContainsFunc(f.fields(), func(f *Field) bool { return f.Error != "" })
}

// Refuse puts the config's refusal of the filled item beside the field that it is about, or else at the top.
func (f *Form) Refuse(err error) {
	path, cause := config.FieldOf(err)
	for _, field := range f.fields() {
		if name := strings.ReplaceAll(field.path, `\`, ""); name != "" && strings.HasPrefix(strings.ToLower(path)+".", strings.ToLower(name)+".") {
			field.Error = cause.Error()
			return
		}
	}
	for _, g := range f.Groups {
		if g.list != "" && strings.HasPrefix(path+".", g.list+".") {
			g.Error = cause.Error()
			return
		}
	}
	f.Error = err.Error()
}

// spelling is how one kind of value is typed.
type spelling struct {
	write func(gjson.Result) string
	read  func(string) (json.RawMessage, error)
}

var (
	// text is taken as it is.
	text = spelling{gjson.Result.String, func(typed string) (json.RawMessage, error) { return config.Quoted(typed), nil }}
	// scalar is a number, true or false, or text such as 5% or 7d.
	scalar = spelling{gjson.Result.String, func(typed string) (json.RawMessage, error) {
		if _, err := strconv.ParseFloat(typed, 64); json.Valid([]byte(typed)) && (err == nil || typed == "true" || typed == "false") {
			return json.RawMessage(typed), nil
		}
		return config.Quoted(typed), nil
	}}
	// share is scalar, but a bare number would be misread by whoever meant a percentage.
	share = spelling{func(value gjson.Result) string {
		if value.Type == gjson.Number {
			return strconv.FormatFloat(100*value.Num, 'g', 10, 64) + "%"
		}
		return value.String()
	}, func(typed string) (json.RawMessage, error) {
		if !strings.HasSuffix(typed, "%") && typed != "0" {
			return nil, errors.New("write a percentage, such as 5%")
		}
		return scalar.read(typed)
	}}
	// anyValue is typed as in the config.
	anyValue = spelling{Typed, config.ValueOfFlow}
	// names is a list, parted by commas.
	names = spelling{func(value gjson.Result) string {
		return joinEach(value, ", ", func(_, name gjson.Result) string { return name.String() })
	},
		func(typed string) (json.RawMessage, error) {
			return json.Marshal(strings.FieldsFunc(typed, func(r rune) bool { return r == ',' || r == ' ' }))
		}}
	// guardrails has a metric on each line, with its margin after a colon.
	guardrails = spelling{writeGuardrails, readGuardrails}
)

// Typed writes a value so that it is read back as it is: plainly if that does it, and otherwise as JSON.
func Typed(value gjson.Result) string {
	plain := config.Flow([]byte(value.Raw))
	if read, err := config.ValueOfFlow(plain); err != nil || !config.Same(read, []byte(value.Raw)) || strings.Contains(plain, "\n") {
		return value.Raw
	}
	return plain
}

// pairs has a name on each line, with its value after a colon.
func pairs(of spelling) spelling {
	return spelling{func(value gjson.Result) string {
		return joinEach(value, "\n", func(name, value gjson.Result) string { return name.Str + ": " + of.write(value) })
	}, func(typed string) (json.RawMessage, error) {
		object := "{}"
		for line := range strings.Lines(typed) {
			name, typed, found := strings.Cut(strings.TrimSpace(line), ": ")
			if !found && name != "" {
				return nil, fmt.Errorf("%.40q needs a name, a colon, a space and a value", name)
			}
			value, err := of.read(strings.TrimSpace(typed))
			switch path := fieldStep(strings.TrimSpace(name)); {
			case !found:
			case err != nil:
				return nil, fmt.Errorf("%.40s: %w", name, err)
			case gjson.Get(object, gjson.Escape(strings.TrimSpace(name))).Exists():
				return nil, fmt.Errorf("%.40q is there twice", name)
			default:
				object, _ = sjson.SetRaw(object, path, string(value)) // the path is escaped
			}
		}
		return json.RawMessage(object), nil
	}}
}

// fieldStep returns the step of an sjson path that stands for a field of an object, even if its name is a number or has dots.
func fieldStep(name string) string { return ":" + gjson.Escape(name) }

func joinEach(value gjson.Result, separator string, write func(key, member gjson.Result) string) string {
	var parts []string
	for key, member := range value.ForEach {
		parts = append(parts, write(key, member))
	}
	return strings.Join(parts, separator)
}

const noGuardrails = "none"

func writeGuardrails(value gjson.Result) string {
	return cmp.Or(joinEach(value, "\n", func(_, g gjson.Result) string {
		if !g.IsObject() {
			return g.String()
		}
		return strings.TrimSuffix(g.Get("metric").String()+": "+share.write(g.Get("max_loss")), ": ")
	}), noGuardrails)
}

func readGuardrails(typed string) (json.RawMessage, error) {
	var list []string
	for line := range strings.Lines(typed) {
		switch metric, margin, found := strings.Cut(strings.TrimSpace(line), ": "); {
		case found:
			list = append(list, fmt.Sprintf(`{"metric":%s,"max_loss":%s}`, config.Quoted(metric), config.Quoted(strings.TrimSpace(margin))))
		case metric != "" && typed != noGuardrails:
			list = append(list, string(config.Quoted(metric)))
		}
	}
	return json.RawMessage("[" + strings.Join(list, ",") + "]"), nil
}
