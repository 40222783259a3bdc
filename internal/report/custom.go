package report

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/questlog/questlog/pipeline"
)

// maxValue is the limit on a metric event's value. Beyond it, the cubes that a skewness takes would overflow.
const maxValue = 1e100

// loadCustom adds the metrics that the config defines in SQL. One that ClickHouse
// refuses is left without values and explained, so that the rest of the report stands.
func (p *population) loadCustom(ctx context.Context, store *pipeline.Store, s scope) error {
	for _, name := range slices.Sorted(maps.Keys(s.Analysis.Metrics)) {
		expression := s.Analysis.Metrics[name].SQL
		if expression == "" {
			continue
		}
		p.metrics[name] = &series{numeric: true}
		delete(p.earlier, name)
		err := p.loadExpression(ctx, store, s, name, "(\n"+expression+"\n)")
		if refusal, ok := errors.AsType[*clickhouse.Exception](err); ok {
			cause, _, _ := strings.Cut(refusal.Message, " In scope ")
			p.failed[name] = cause
		} else if err != nil {
			return fmt.Errorf("compute metric %q: %w", name, err)
		}
	}
	return nil
}

func (p *population) loadExpression(ctx context.Context, store *pipeline.Store, s scope, name, expression string) error {
	value := "ifNull(toFloat64(" + expression + "), nan)"
	// A player with no events gets what the expression makes of none.
	var idle []struct {
		Value float64 `ch:"_value"`
		Type  string  `ch:"_type"`
	}
	if err := store.Select(ctx, &idle, "SELECT "+value+" AS _value, toTypeName"+expression+" AS _type FROM events WHERE 0"); err != nil {
		return err
	}
	if len(idle) != 1 {
		p.failed[name] = "it must reduce a player's events to one value, as countIf(type = 'purchase') does."
		return nil
	}

	type key struct{ player, variant, period string }
	values := map[key]float64{}
	query := "SELECT player, variant, period, " + value + " AS _value FROM window_events" + scopeSQL +
		" GROUP BY player, variant, period" + InPlayerOrder + ", query_plan_join_swap_table = 0" // never hash the events
	err := store.QueryArrow(ctx, func(r arrow.Record) error {
		text := func(name string, i int) string { return strings.Clone(column[*array.String](r, name).Value(i)) }
		for i, v := range column[*array.Float64](r, "_value").Float64Values() {
			values[key{text("player", i), text("variant", i), text("period", i)}] = v
		}
		return nil
	}, query, s.arguments()...)
	if err != nil {
		return err
	}

	// A comparison, such as count() > 0, is a UInt8.
	boolean := idle[0].Type == "Bool" || idle[0].Type == "UInt8"
	add := func(into table, u *unit, period string, row int) {
		v, ok := values[key{u.player, u.variant, period}]
		if !ok {
			v = idle[0].Value
		}
		if math.Abs(v) <= maxValue {
			into.add(name, row, v)
			boolean = boolean && (v == 0 || v == 1)
		}
	}
	for _, u := range p.units {
		if !u.tableOnly {
			add(p.metrics, u, "during", u.row)
		}
		if u.before >= 0 {
			add(p.earlier, u, "before", u.before)
		}
	}
	p.metrics[name].numeric = !boolean
	if earlier := p.earlier[name]; earlier != nil {
		earlier.zeroIfAbsent = idle[0].Value == 0
	}
	return nil
}
