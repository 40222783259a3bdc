package report

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/metric"
)

// valueSQL puts a metric's expression on lines of its own, as it may end in a comment. A comparison, such as count() > 0, is a UInt8.
func valueSQL(m *metric.Metric) string {
	return "ifNull(toFloat64((\n" + m.SQL + "\n)), nan) AS _value, toBool(toTypeName(\n" + m.SQL + "\n) IN ('Bool', 'UInt8')) AS _boolean"
}

// sqlValue is what an expression makes of one window's events.
type sqlValue struct {
	Window  uint32  `ch:"_window"`
	Value   float64 `ch:"_value"`
	Boolean bool    `ch:"_boolean"`
}

// fail leaves a metric without values, and explained, if ClickHouse has refused it. The rest of the report stands.
func (t *task) fail(m *metric.Metric, err error) error {
	refusal, ok := errors.AsType[*clickhouse.Exception](err)
	if !ok && err != nil {
		return fmt.Errorf("compute metric %q: %w", m.Name, err)
	}
	if ok {
		cause, _, _ := strings.Cut(refusal.Message, " In scope ")
		t.mu.Lock()
		defer t.mu.Unlock()
		t.Failed[m.Name] = fmt.Sprintf("The SQL of metric %s failed, so it has no values: %s", m.Name, cause)
	}
	return nil
}

// checkSQL finds what each metric that is written in SQL makes of no events.
func (l *loader) checkSQL(ctx context.Context, t *task) error {
	t.idle = map[string]sqlValue{}
	for _, m := range t.design.Metrics.All() {
		if m.SQL == "" {
			continue
		}
		var idle []sqlValue
		err := l.store.Select(ctx, &idle, "SELECT "+valueSQL(m)+" FROM events WHERE 0")
		if err == nil && len(idle) != 1 {
			err = &clickhouse.Exception{Message: "it must reduce a player's events to one value, as countIf(type = 'purchase') does."}
		}
		if err == nil {
			t.idle[m.Name], t.Idle[m.Name] = idle[0], idle[0].Value
		} else if err := t.fail(m, err); err != nil {
			return err
		}
	}
	return nil
}

// runSQL answers a recorder's queries.
func (l *loader) runSQL(ctx context.Context, t *task, r *analysis.Recorder) error {
	// parameterBytes keeps a list of windows within ClickHouse's default limit of 128 KiB on a parameter.
	const parameterBytes = 60_000
	queries := r.Queries()
	if len(queries) == 0 {
		return nil
	}
	answers, err := l.readAnswers(ctx, t, queries)
	if err != nil {
		return err
	}
	defer t.keepAnswers(answers)
	for _, name := range slices.Sorted(maps.Keys(t.idle)) {
		m, idle := t.design.Metrics.Find(name), t.idle[name]
		values := slices.Repeat([]sqlValue{idle}, len(queries))
		var ids, windows []string
		for n, size := 0, 0; n < len(queries); n++ {
			for _, id := range queries[n].IDs {
				if window := windowJSON(id, n, m, queries[n]); len(window)*len(queries[n].IDs) < parameterBytes {
					ids, windows, size = append(ids, id), append(windows, window), size+len(window)
				} else { // only a bot has so many turns in a crossover
					values[n].Value = math.NaN()
				}
			}
			if size < parameterBytes && n+1 < len(queries) || ids == nil {
				continue
			}
			var found []sqlValue
			err := l.store.Select(ctx, &found, expressionSQL(m), clickhouse.Named("ids", ids), clickhouse.Named("windows", "["+strings.Join(windows, ",")+"]"))
			if err := t.fail(m, err); err != nil {
				return err
			}
			for _, v := range found {
				values[v.Window] = v
			}
			ids, windows, size = nil, nil, 0
		}
		l.settleExpired(t, m, queries, values, answers)
		for n, v := range values {
			r.Answer(n, name, v.Value, v.Boolean)
		}
	}
	return nil
}

// windowJSON gives an id's part in the nth query, as expressionSQL reads it.
func windowJSON(id string, n int, m *metric.Metric, q analysis.Query) string {
	pairs := func(spans ...metric.Span) [][2]int64 {
		all := [][2]int64{}
		for _, s := range spans {
			all = append(all, [2]int64{s.From, s.Until})
		}
		return all
	}
	data, _ := json.Marshal([]any{id, n, pairs(q.Ages(m)), pairs(q.Gaps...), pairs(q.Spans...), append([]uint32{}, q.Own...), append([]uint32{}, q.Others...)}) // it has only text and numbers
	return string(data)
}

// expressionSQL gives a metric's value for each window that has events.
func expressionSQL(m *metric.Metric) string {
	return `
		WITH spans -> arrayExists(span -> toUnixTimestamp64Milli(time) >= span.1 AND toUnixTimestamp64Milli(time) < span.2, spans) AS within
		SELECT _window, ` + valueSQL(m) + `
		FROM (
			SELECT own.*, windows.n AS _window
			FROM (SELECT * FROM events WHERE player IN {ids:Array(String)}) AS own
			INNER JOIN (
				SELECT w.1 AS sender, w.2 AS n, w.3 AS ages, w.4 AS gaps, w.5 AS turns, w.6 AS own_sessions, w.7 AS other_sessions
				FROM (SELECT arrayJoin(JSONExtract({windows:String},
					'Array(Tuple(String, UInt32, Array(Tuple(Int64, Int64)), Array(Tuple(Int64, Int64)), Array(Tuple(Int64, Int64)), Array(UInt32), Array(UInt32)))')) AS w)
			) AS windows ON own.player = windows.sender
			WHERE within(ages) AND NOT within(gaps)
				AND (has(own_sessions, toUInt32(xxHash64(session))) OR within(turns) AND NOT has(other_sessions, toUInt32(xxHash64(session))))
		)
		GROUP BY _window`
}
