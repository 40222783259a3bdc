package playertable

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/questlog/questlog/events"
)

// Rule says how the values in a player's rows become one. Cells with no value are passed over.
type Rule string

// The rules. Under Sum, a column of true and false is true if any row is.
const (
	Sum   Rule = "sum"
	Mean  Rule = "mean"
	Max   Rule = "max"
	Min   Rule = "min"
	First Rule = "first"
	Last  Rule = "last"
)

// ParseRules reads items such as "sum" and "level=max". The rule for all other columns is under "".
func ParseRules(items []string) (map[string]Rule, error) {
	rules := make(map[string]Rule, len(items))
	for _, item := range items {
		column, rule := "", item
		if i := strings.LastIndexByte(item, '='); i >= 0 {
			column, rule = item[:i], item[i+1:]
		}
		rules[column] = Rule(strings.ToLower(strings.TrimSpace(rule)))
		if !slices.Contains([]Rule{Sum, Mean, Max, Min, First, Last}, rules[column]) {
			return nil, fmt.Errorf("--combine takes sum, mean, max, min, first or last, alone or as COLUMN=RULE, not %q", item)
		}
	}
	return rules, nil
}

// assignRules gives each metric its rule.
func (t *playerTable) assignRules() error {
	for _, c := range t.columns {
		c.rule = t.opts.Combine[""]
	}
	for _, heading := range slices.Sorted(maps.Keys(t.opts.Combine)) {
		i := slices.IndexFunc(t.columns, func(c *metricColumn) bool { return c.index == t.header.Index(heading) })
		if i >= 0 {
			t.columns[i].rule = t.opts.Combine[heading]
		} else if heading != "" {
			return fmt.Errorf("--combine names %q, which is not a column of numbers or booleans", heading)
		}
	}
	for _, c := range t.columns {
		if c.rule == Sum && c.boolean && c.Booleans > 0 {
			c.rule = Max
		}
	}
	return nil
}

// combined is what a player's rows in one variant come to.
type combined struct {
	Row
	counts []int // of each metric's values
}

// merge adds a row to those of its player, who has one entry for each variant.
func (t *playerTable) merge(entries []*combined, row Row) ([]*combined, error) {
	at := slices.IndexFunc(entries, func(e *combined) bool { return e.Variant == row.Variant })
	if at < 0 {
		entry := &combined{Row: row, counts: make([]int, len(row.Metrics))}
		for i, m := range row.Metrics {
			if !math.IsNaN(m.Value) {
				entry.counts[i] = 1
			}
		}
		return append(entries, entry), nil
	}
	entry := entries[at]
	t.merged++
	for i, c := range t.columns {
		old, value := &entry.Metrics[i], row.Metrics[i].Value
		same := old.Value == value || (math.IsNaN(old.Value) && math.IsNaN(value))
		switch {
		case c.rule == "" && !same:
			return entries, fmt.Errorf("%.60q has different values of %q in rows %d and %d: give each player one row, or say how to join theirs, "+
				"as in --combine sum or --combine sum,level=max", row.Player, old.Name, entry.Line, row.Line)
		case c.rule == "" || math.IsNaN(value):
		case entry.counts[i] == 0:
			*old, entry.counts[i] = row.Metrics[i], 1
		default:
			c.repeats++
			if value != old.Value/float64(entry.counts[i]) {
				c.varies = true
			}
			entry.counts[i]++
			c.rule.add(old, value, entry.counts[i])
		}
	}
	return entries, nil
}

// add folds in a metric's count-th value.
func (r Rule) add(metric *events.Number, value float64, count int) {
	switch r {
	case Sum:
		metric.Value += value
	case Mean:
		metric.Value += (value - metric.Value) / float64(count)
	case Max:
		metric.Value = max(metric.Value, value)
	case Min:
		metric.Value = min(metric.Value, value)
	case Last:
		metric.Value = value
	case First:
	}
}
