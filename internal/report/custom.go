package report

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/pipeline"
)

// loadCustom adds the metrics that the config defines in SQL. One that ClickHouse
// refuses is left without values and explained, so that the rest of the report stands.
func (p *population) loadCustom(ctx context.Context, store *pipeline.Store, s scope) error {
	for _, name := range slices.Sorted(maps.Keys(s.Analysis.Metrics)) {
		if s.Analysis.Metrics[name].SQL == "" {
			continue
		}
		p.metrics[name] = &series{numeric: true}
		delete(p.earlier, name)
		err := p.loadExpression(ctx, store, s, name)
		if refusal, ok := errors.AsType[*clickhouse.Exception](err); ok {
			cause, _, _ := strings.Cut(refusal.Message, " In scope ")
			p.failed[name] = cause
		} else if err != nil {
			return fmt.Errorf("compute metric %q: %w", name, err)
		}
	}
	return nil
}

// valueSQL puts the expression on lines of its own, as it may end in a comment.
func valueSQL(m config.Metric) string { return "ifNull(toFloat64((\n" + m.SQL + "\n)), nan)" }

// expressionSQL gives a metric's value for each window that has events.
func expressionSQL(m config.Metric, events string) string {
	within := ""
	if m.Window > 0 {
		within = fmt.Sprintf(" WHERE period = 'before' OR time < addMilliseconds(started_at, %d)", time.Duration(m.Window).Milliseconds())
	}
	return "SELECT person AS _person, turn AS _turn, period AS _period, " + valueSQL(m) + " AS _value FROM " + events + within + " GROUP BY person, turn, period"
}

func (p *population) loadExpression(ctx context.Context, store *pipeline.Store, s scope, name string) error {
	m := s.Analysis.Metrics[name]
	// A player with no events gets what the expression makes of none.
	var idle []struct {
		Value float64 `ch:"_value"`
		Type  string  `ch:"_type"`
	}
	if err := store.Select(ctx, &idle, "SELECT "+valueSQL(m)+" AS _value, toTypeName(\n"+m.SQL+"\n) AS _type FROM events WHERE 0"); err != nil {
		return err
	}
	if len(idle) != 1 {
		p.failed[name] = "it must reduce a player's events to one value, as countIf(type = 'purchase') does."
		return nil
	}

	type key struct{ player, turn, period string }
	values := map[key]float64{}
	err := store.QueryArrow(ctx, func(r arrow.Record) error {
		text := func(name string, i int) string {
			return strings.Clone(pipeline.Column[*array.String](r, name).Value(i))
		}
		for i, v := range pipeline.Column[*array.Float64](r, "_value").Float64Values() {
			values[key{text("_person", i), text("_turn", i), text("_period", i)}] = v
		}
		return nil
	}, s.query(expressionSQL(m, "window_events"+scopeSQL)), s.arguments()...)
	if err != nil {
		return err
	}

	// A comparison, such as count() > 0, is a UInt8.
	boolean := idle[0].Type == "Bool" || idle[0].Type == "UInt8"
	add := func(into table, u *unit, period string, row int) {
		k := key{player: u.player, period: period}
		if s.Paired {
			k.turn = u.variant
		}
		v, ok := values[k]
		if !ok {
			v = idle[0].Value
		}
		if math.Abs(v) <= history.MaxValue {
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
