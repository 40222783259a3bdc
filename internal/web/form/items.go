package form

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/config/catalogfile"
	"github.com/questlog/questlog/metric"
)

// For returns the empty form of a member of a collection, or nil if it has none. c is the config in force, and item may be nil.
func For(collection string, c *config.Config, item json.RawMessage) *Form {
	switch collection {
	case config.Experiments:
		return experimentForm(c, item)
	case config.Flags:
		return flagForm()
	case config.Metrics:
		return metricForm()
	case config.Funnels:
		return funnelForm()
	case config.Quests:
		return questForm(c, item)
	}
	return nil
}

func group(title string, fields ...*Field) *Group {
	return &Group{Title: title, Rows: [][]*Field{fields}}
}

func folded(title string, fields ...*Field) *Group {
	g := group(title, fields...)
	g.Folded = true
	return g
}

func choices(none string, values ...string) []Choice {
	list := []Choice{{"", none}}
	for _, value := range values {
		list = append(list, Choice{value, value})
	}
	return list
}

func metricNames(c *config.Config) []string {
	return slices.Concat(c.Document.Names(config.Metrics), c.Document.Names(config.Funnels), metric.BuiltInNames())
}

const whenHint = `context.platform == "phone" && context.level < 5`

func experimentForm(c *config.Config, item json.RawMessage) *Form {
	var variants []string
	for _, name := range gjson.GetBytes(item, "variants.#.name").Array() {
		variants = append(variants, name.String())
	}
	variant := func(i int) []*Field {
		at := fmt.Sprintf("variants.%d.", i)
		fields := []*Field{
			{Name: at + "name", Label: "Variant", spelling: text},
			{Name: at + "weight", Label: "Weight", Hint: "1", spelling: scalar},
			{Name: at + "params", Label: "Values for the game", Hint: "steps: 3", Lines: true, spelling: pairs(anyValue)},
		}
		if c.Catalog != nil {
			fields = append(fields, &Field{Name: at + "director", Label: "Director", Choices: choices("As usual", bandit.Names()...), spelling: text})
		}
		if i == 0 {
			fields[0].Label = "Control"
		} else if i < len(variants) {
			fields = append(fields, &Field{Name: at + "stopped", Label: "State", Choices: []Choice{{"", "Running"}, {"true", "Stopped"}}, spelling: scalar})
		}
		return fields
	}
	f := &Form{Groups: []*Group{
		group("",
			&Field{Name: "owner", Label: "Owner", spelling: text},
			&Field{Name: "hypothesis", Label: "Hypothesis", Hint: "A shorter tutorial keeps more players.", Wide: true, spelling: text}),
		{Title: "Variants", Help: "Clear a row to remove it.", More: "Add a variant", list: "variants", row: variant, least: 2},
		group("Who is in it",
			&Field{Name: "traffic", Label: "Traffic", Hint: "100%", Help: "The share of those who qualify. Raising it moves nobody.", spelling: share},
			&Field{Name: "start", Label: "Start", Hint: "Now, or 2027-01-08", Help: "In UTC.", spelling: text},
			&Field{Name: "end", Label: "End", Hint: "Never", spelling: text},
			&Field{Name: "when", Label: "Who qualifies", Hint: whenHint, Help: "Everyone, if it is empty.", Wide: true, spelling: text}),
		group("How it is judged",
			&Field{Name: "primary", Label: "Main metric", Hint: cmp.Or(c.Primary, analysis.DefaultPrimary), Suggestions: metricNames(c), spelling: text},
			&Field{Name: "lift", Label: "Smallest gain worth finding", Hint: "5%", spelling: share},
			&Field{Name: "guardrails", Label: "Guardrails", Hint: "revenue: 3%", Help: "A metric on each line, and the most that it may lose. Empty is the usual ones, and none is none.", Lines: true, spelling: guardrails},
			&Field{Name: "on_harm", Label: "If a variant does harm", Choices: []Choice{{"", "Only say so"}, {config.StopOnHarm, "Stop it"}}, spelling: text}),
		folded("More",
			&Field{Name: "layer", Label: "Layer", Help: "Experiments of one layer share no player.", spelling: text},
			&Field{Name: "unit", Label: "Unit", Hint: "guild", Help: "A context field. All who share it get one variant.", spelling: text},
			&Field{Name: "enrol", Label: "Enrol at", Choices: choices("Whichever suits", "request", "board"), spelling: text},
			&Field{Name: "board", Label: "Board", Choices: choices("Any", c.BoardNames()...), spelling: text},
			&Field{Name: "min_days", Label: "Fewest days", spelling: scalar},
			&Field{Name: "planned_players", Label: "Planned players", spelling: scalar},
			&Field{Name: "overrides", Label: "Testers", Hint: "qa-phone: short", Help: "Each is served that variant, and is never counted.", Lines: true, spelling: pairs(text)}),
	}}
	if item != nil {
		f.Groups = slices.Insert(f.Groups, len(f.Groups)-1, folded("Shipping",
			&Field{Name: "winner", Label: "Winner", Choices: choices("None yet", variants...), spelling: text},
			&Field{Name: "rollout", Label: "Rollout", Hint: "100%", Help: "The share of players who get the winner. Raising it moves nobody out.", spelling: share}))
	}
	return f
}

func flagForm() *Form {
	rule := func(i int) []*Field {
		at := fmt.Sprintf("rules.%d.", i)
		return []*Field{
			{Name: at + "when", Label: "Who", Hint: `context.country == "de"`, Wide: true, spelling: text},
			{Name: at + "traffic", Label: "Share of them", Hint: "100%", spelling: share},
			{Name: at + "value", Label: "Their value", Hint: "true", spelling: anyValue},
		}
	}
	return &Form{Groups: []*Group{
		group("",
			&Field{Name: "value", Label: "Value", Hint: "false", Help: "For the players whom no rule takes: true or false, a number, text, [a, list] or {a: mapping}.", spelling: anyValue},
			&Field{Name: "owner", Label: "Owner", spelling: text},
			&Field{Name: "description", Label: "What it does", Wide: true, spelling: text}),
		{Title: "Rules", Help: "The first that takes a player gives their value. Raising a share moves nobody out. Clear a row to remove it.", More: "Add a rule", list: "rules", row: rule, least: 1},
		folded("Testers", &Field{Name: "overrides", Label: "Their values", Hint: "qa-phone: true", Lines: true, spelling: pairs(anyValue)}),
	}}
}

func metricForm() *Form {
	return &Form{Groups: []*Group{
		group("",
			&Field{Name: "event", Label: "Type of event", Hint: "purchase", spelling: text},
			&Field{Name: "field", Label: "Field to add up", Hint: "price", Help: "With none, the events are counted.", spelling: text},
			&Field{Name: "aggregate", Label: "For each player", Choices: choices("As suits", metric.Aggregates...), spelling: text},
			&Field{Name: "lower_is_better", Label: "Better when", Choices: []Choice{{"", "Not said"}, {"false", "Higher"}, {"true", "Lower"}}, spelling: scalar},
			&Field{Name: "where", Label: "Only events where", Hint: `event.store != "test"`, Wide: true, spelling: text}),
		folded("Time, money and limits",
			&Field{Name: "after", Label: "From", Hint: "7d", Help: "After assignment.", spelling: text},
			&Field{Name: "window", Label: "Up to", Hint: "14d", spelling: text},
			&Field{Name: "currency", Label: "Field that names the currency", Hint: "currency", spelling: text},
			&Field{Name: "once_per", Label: "Count once for each", Hint: "transaction", spelling: text},
			&Field{Name: "cap", Label: "Cap", Hint: "99.9%, a value, or none", spelling: scalar}),
		folded("Other kinds",
			&Field{Name: "ratio", Label: "A ratio of two metrics", Hint: "revenue, bought", spelling: names},
			&Field{Name: "percentile", Label: "A percentile of the field", Hint: "95", spelling: scalar},
			&Field{Name: "funnel", Label: "Finishing a funnel", spelling: text},
			&Field{Name: "story", Label: "A story", spelling: text},
			&Field{Name: "ending", Label: "Its ending", Hint: "Any", spelling: text}),
	}}
}

// funnelForm shows a funnel's list as an object's, and each step as a mapping.
func funnelForm() *Form {
	step := func(i int) []*Field {
		at := fmt.Sprintf("steps.%d.", i)
		return []*Field{
			{Name: at + "event", Label: fmt.Sprint("Step ", i+1), Hint: "level_complete", spelling: text},
			{Name: at + "where", Label: "Only where", Hint: "event.level == 1", spelling: text},
		}
	}
	return &Form{
		Groups: []*Group{{Title: "Steps", Help: "Types of event, in the order that players should reach them. Clear a row to remove it.", More: "Add a step", list: "steps", row: step, least: 3}},
		toFields: func(item json.RawMessage) json.RawMessage {
			return json.RawMessage(`{"steps":[` + joinEach(gjson.ParseBytes(item), ",", func(_, step gjson.Result) string {
				if step.IsObject() {
					return step.Raw
				}
				return `{"event":` + step.Raw + "}"
			}) + "]}")
		},
		fromFields: func(fields json.RawMessage) json.RawMessage {
			return json.RawMessage("[" + joinEach(gjson.GetBytes(fields, "steps"), ",", func(_, step gjson.Result) string {
				if step.Get("where").Exists() {
					return step.Raw
				}
				return step.Get("event").Raw
			}) + "]")
		},
	}
}

var cellHints = map[string]string{
	"weight": "1", "rewards": "gold:50|map", "when": "context.level >= 5", "requires": "intro|forge", "cooldown": "24h",
	"starts": "2027-01-08", "ends": "2027-02-01", "board": "daily|default", "max_share": "20%",
}

func questForm(c *config.Config, item json.RawMessage) *Form {
	cell := func(column string) *Field {
		label := strings.ReplaceAll(column, "_", " ")
		field := &Field{Name: column, Label: strings.ToUpper(label[:1]) + label[1:], Hint: cellHints[column], Wide: column == "when" || column == "title", spelling: text, path: gjson.Escape(column)}
		switch column {
		case "enabled":
			field.Label, field.Choices = "State", []Choice{{"", "Shown"}, {"false", "Retired"}}
			field.spelling.write = func(value gjson.Result) string { return strings.TrimSuffix(value.String(), "true") }
		case "once", "pin":
			field.Choices = []Choice{{"", "No"}, {"true", "Yes"}}
			field.spelling.write = func(value gjson.Result) string { return strings.TrimSuffix(value.String(), "false") }
		}
		return field
	}
	rules, own := group(""), group("Tags and data")
	for _, column := range catalogfile.KnownColumns()[1:] { // the id is the item's name
		rules.Rows[0] = append(rules.Rows[0], cell(column))
	}
	for _, column := range catalogfile.Columns(append(slices.Clip(c.Quests.Rows), config.QuestRow(item))...) {
		if strings.Contains(column, ".") {
			own.Rows[0] = append(own.Rows[0], cell(column))
		}
	}
	if len(own.Rows[0]) == 0 {
		return &Form{Groups: []*Group{rules}}
	}
	return &Form{Groups: []*Group{rules, own}}
}
