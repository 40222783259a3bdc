package report

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/schemas"
)

// scope says which players and events a report covers. A zero time is no limit.
type scope struct {
	Experiment string
	// Everyone takes all who have played since Start as if their first play then had assigned them to the variant "".
	Everyone bool
	// Nothing counts before Start, assignments included. From narrows only the events.
	Start, From, Until time.Time
	Gaps               []gap
	Paired             bool
	Staff              []config.ID
	Analysis           config.Analysis

	// failed has the metrics whose SQL is known to fail.
	failed map[string]string
}

type gap struct{ From, Until time.Time }

const scopeSQL = `(experiment = {experiment:String}, from = {from:String}, to = {to:String}, paired = {paired:Bool}, overrides = {overrides:String})`

// parameters are those of player_totals and window_events, as names and values.
func (s scope) parameters() [][2]string {
	limit := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.UTC().Format(time.RFC3339Nano)
	}
	rules := struct {
		Start    string                   `json:"start,omitempty"`
		Pauses   [][2]string              `json:"pauses,omitempty"`
		Staff    []config.ID              `json:"staff,omitempty"`
		Excluded []config.ID              `json:"excluded,omitempty"`
		Metrics  map[string]config.Metric `json:"metrics,omitempty"`
	}{Start: limit(s.Start), Staff: s.Staff, Excluded: s.Analysis.Excluded, Metrics: s.Analysis.Metrics}
	for _, g := range s.Gaps {
		rules.Pauses = append(rules.Pauses, [2]string{limit(g.From), limit(g.Until)})
	}
	overrides, _ := json.Marshal(rules) // it was logged as JSON
	return [][2]string{
		{"experiment", s.Experiment}, {"from", limit(s.From)}, {"to", limit(s.Until)}, {"paired", strconv.FormatBool(s.Paired)}, {"overrides", string(overrides)},
	}
}

func (s scope) arguments() (named []any) {
	for _, p := range s.parameters() {
		named = append(named, clickhouse.Named(p[0], p[1]))
	}
	return named
}

// everyone stands in for exposure_facts.
const everyone = `(
	SELECT {experiment:String} AS experiment, player, player AS person, any(ids) AS ids, min(stretches.started_at) AS time,
		addYears(time, 1) AS received_at, -- so that the data reach only as far as the events do
		false AS from_table, min(page) > 0 OR min(first_at) < time AS seen_before, '' AS variant, toUInt64(0) AS session, '' AS context,
		emptyArrayString() AS "numbers.name", emptyArrayFloat64() AS "numbers.value", CAST([], 'Array(Bool)') AS "numbers.boolean",
		emptyArrayString() AS "traits.name", emptyArrayFloat64() AS "traits.value"
	FROM page_facts FINAL
	ARRAY JOIN stretches
	WHERE ifNull(stretches.started_at >= parseDateTime64BestEffortOrNull(JSONExtractString({overrides:String}, 'start'), 3, 'UTC'), true)
	GROUP BY player)`

// query makes a query of views that are given scopeSQL ready to run.
func (s scope) query(sql string) string {
	// A scope has all its own rules, and looking for the logged ones would take a third of the planning.
	sql = schemas.Inline(sql, map[string]string{"found_rules": "given_rules"})
	if s.Everyone {
		sql = strings.NewReplacer("FROM exposure_facts FINAL", "FROM "+everyone, "FROM exposure_facts", "FROM "+everyone).Replace(sql)
	}
	// The first rewrite gains nothing here, and would take half of the planning. The second would hash the pages or the events.
	return sql + "\nSETTINGS optimize_and_compare_chain = 0, query_plan_join_swap_table = 0, joined_subquery_requires_alias = 0"
}

// view writes a use of a view with the scope's parameters in place.
func (s scope) view(name string) string {
	var parts []string
	for _, p := range s.parameters() {
		parts = append(parts, p[0]+" = "+literal(p[1]))
	}
	return name + "(" + strings.Join(parts, ", ") + ")"
}

func (s scope) totalsSQL() string { return s.view("player_totals") }

// metricsSQL is a table of each counted player's values, those of metrics written in SQL included.
func (s scope) metricsSQL() string {
	selects := []string{"SELECT * FROM " + s.view("window_metrics")}
	for _, name := range slices.Sorted(maps.Keys(s.Analysis.Metrics)) {
		if m := s.Analysis.Metrics[name]; m.SQL != "" && s.failed[name] == "" {
			selects = append(selects, `SELECT experiment, variant, player, assigned_at, `+literal(name)+` AS metric,
        assumeNotNull(if(_person = '', (SELECT `+valueSQL(m)+` FROM events WHERE 0), _value)) AS value
    FROM `+s.totalsSQL()+` AS players
    LEFT JOIN (`+expressionSQL(m, s.view("window_events"))+`) AS own
        ON _person = player AND _period = period AND _turn = if(`+strconv.FormatBool(s.Paired)+`, variant, '')
    WHERE `+countedSQL+` AND NOT table_only AND abs(value) <= 1e100`)
		}
	}
	if len(selects) == 1 {
		return s.view("window_metrics")
	}
	return "(\n    " + strings.Join(selects, "\n    UNION ALL\n    ") + "\n)"
}
