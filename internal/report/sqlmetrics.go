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
	"github.com/questlog/questlog/pipeline/warehouse"
)

// valueSQL puts a metric's expression on lines of its own, as it may end in a comment. A comparison, such as count() > 0, is a UInt8.
func valueSQL(m *metric.Metric) string {
	return "ifNull(toFloat64((\n" + m.SQL + "\n)), nan) AS _value, toBool(toTypeName(\n" + m.SQL + "\n) IN ('Bool', 'UInt8')) AS _boolean"
}

// SQLValue is what an expression makes of one window's events.
type SQLValue struct {
	Window uint32 `ch:"_window"`
	// Day is the start of one day of it, or nil for all.
	Day     *int64  `ch:"_day"`
	Value   float64 `ch:"_value"`
	Boolean bool    `ch:"_boolean"`
}

// SQLFailure says why a metric has no values if an error is ClickHouse's refusal of it, and is otherwise empty.
func SQLFailure(m *metric.Metric, err error) string {
	refusal, ok := errors.AsType[*clickhouse.Exception](err)
	if !ok {
		return ""
	}
	cause, _, _ := strings.Cut(refusal.Message, " In scope ")
	return fmt.Sprintf("The SQL of metric %s failed, so it has no values: %s", m.Name, cause)
}

// fail leaves a metric without values, and explained, if ClickHouse has refused it. The rest of the report stands.
func (t *task) fail(m *metric.Metric, err error) error {
	if failure := SQLFailure(m, err); failure != "" {
		t.mu.Lock()
		defer t.mu.Unlock()
		_, isValid := t.idle[m.Name]
		t.Failed[m.Name], t.refused = failure, t.refused || isValid
	} else if err != nil {
		return fmt.Errorf("compute metric %q: %w", m.Name, err)
	}
	return nil
}

// IdleSQL returns what a metric that is written in SQL makes of no events.
func IdleSQL(ctx context.Context, store *warehouse.Store, m *metric.Metric) (SQLValue, error) {
	var idle []SQLValue
	if err := store.Select(ctx, &idle, "SELECT "+valueSQL(m)+" FROM events WHERE 0"); err != nil {
		return SQLValue{}, err
	}
	if len(idle) != 1 {
		return SQLValue{}, &clickhouse.Exception{Message: "it must reduce a player's events to one value, as countIf(type = 'purchase') does."}
	}
	return idle[0], nil
}

// checkSQL finds what each metric that is written in SQL makes of no events.
func (l *loader) checkSQL(ctx context.Context, t *task) error {
	t.idle = map[string]SQLValue{}
	for _, m := range t.design.Metrics.All() {
		if m.SQL == "" {
			continue
		}
		if idle, err := IdleSQL(ctx, l.store, m); err == nil {
			t.idle[m.Name], t.Idle[m.Name] = idle, idle.Value
		} else if err := t.fail(m, err); err != nil {
			return err
		}
	}
	return nil
}

// RunSQL returns a metric's value for each of some queries that has events: over all of it and, with daily, on each of its days too.
func RunSQL(ctx context.Context, store *warehouse.Store, m *metric.Metric, queries []analysis.Query, daily bool) (values []SQLValue, err error) {
	// parameterBytes keeps a list of windows within ClickHouse's default limit of 128 KiB on a parameter.
	const parameterBytes = 60_000
	var ids, windows []string
	for n, size := 0, 0; n < len(queries); n++ {
		for _, id := range queries[n].IDs {
			window := windowJSON(id, n, m, queries[n])
			if len(window)*len(queries[n].IDs) >= parameterBytes { // only a bot has so many turns
				values = append(values, SQLValue{Window: uint32(n), Value: math.NaN()})
				break
			}
			ids, windows, size = append(ids, id), append(windows, window), size+len(window)
		}
		if size < parameterBytes && n+1 < len(queries) || ids == nil {
			continue
		}
		var found []SQLValue
		if err := store.Select(ctx, &found, expressionSQL(m, daily), clickhouse.Named("ids", ids), clickhouse.Named("windows", "["+strings.Join(windows, ",")+"]")); err != nil {
			return nil, err
		}
		values, ids, windows, size = append(values, found...), nil, nil, 0
	}
	return values, nil
}

// runSQL answers a recorder's queries.
func (l *loader) runSQL(ctx context.Context, t *task, r *analysis.Recorder) error {
	queries := r.Queries()
	if len(queries) == 0 {
		return nil
	}
	answers, err := l.readAnswers(ctx, t, queries)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(t.idle)) {
		m, values := t.design.Metrics.Find(name), slices.Repeat([]SQLValue{t.idle[name]}, len(queries))
		found, err := RunSQL(ctx, l.store, m, queries, false)
		if err != nil {
			if err := t.fail(m, err); err != nil {
				return err
			}
			continue
		}
		for _, v := range found {
			values[v.Window] = v
		}
		l.useStoredAnswers(t, m, queries, values, answers)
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
func expressionSQL(m *metric.Metric, daily bool) string {
	day := "NULL::Nullable(Int64)"
	if daily {
		day = "arrayJoin([NULL, intDiv(toUnixTimestamp64Milli(time), 86400000) * 86400000])"
	}
	return `
		WITH spans -> arrayExists(span -> toUnixTimestamp64Milli(time) >= span.1 AND toUnixTimestamp64Milli(time) < span.2, spans) AS within
		SELECT _window, _day, ` + valueSQL(m) + `
		FROM (
			SELECT own.*, windows.n AS _window, ` + day + ` AS _day
			FROM (SELECT * FROM events WHERE player IN {ids:Array(String)}) AS own
			INNER JOIN (
				SELECT w.1 AS sender, w.2 AS n, w.3 AS ages, w.4 AS gaps, w.5 AS turns, w.6 AS own_sessions, w.7 AS other_sessions
				FROM (SELECT arrayJoin(JSONExtract({windows:String},
					'Array(Tuple(String, UInt32, Array(Tuple(Int64, Int64)), Array(Tuple(Int64, Int64)), Array(Tuple(Int64, Int64)), Array(UInt32), Array(UInt32)))')) AS w)
			) AS windows ON own.player = windows.sender
			WHERE within(ages) AND NOT within(gaps)
				AND (has(own_sessions, toUInt32(xxHash64(session))) OR within(turns) AND NOT has(other_sessions, toUInt32(xxHash64(session))))
		)
		GROUP BY _window, _day`
}
