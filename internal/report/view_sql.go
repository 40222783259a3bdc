package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/questlog/questlog/internal/display"
)

// queries writes the SQL behind a report's tables, for a reader to copy. It covers just the report's players and
// events, under whatever options, and names its columns as the table does. Tests and intervals are computed in Go.
type queries struct {
	experiment string
	variants   []string
	// sources has the control's first.
	sources []source
}

// A source is the variants that share a reading.
type source struct {
	scope    scope
	variants []string
	// strays are those whom their variant's name does not rule out.
	strays []string
}

func (b *builder) newQueries() queries {
	q := queries{experiment: b.Experiment, variants: b.Variants}
	places := map[*reading]int{}
	for _, variant := range b.Variants {
		r := b.readings[variant]
		if _, known := places[r]; !known {
			places[r], q.sources = len(q.sources), append(q.sources, source{scope: r.scope})
		}
		s := &q.sources[places[r]]
		s.variants = append(s.variants, variant)
		for _, u := range r.strays {
			if u.variant == variant {
				s.strays = append(s.strays, u.player)
			}
		}
	}
	return q
}

// apart reports whether a variant is measured over other times than the control's own figures.
func (q queries) apart(variant string) bool { return !slices.Contains(q.sources[0].variants, variant) }

func literal(text string) string { return display.SQLString(text) }

func literals(texts []string) string {
	written := make([]string, len(texts))
	for i, text := range texts {
		written[i] = literal(text)
	}
	return "[" + strings.Join(written, ", ") + "]"
}

func contextHasSQL(field string) string { return "JSONHas(context, " + literal(field) + ")" }

func contextTextSQL(field string) string {
	return "JSONExtract(context, " + literal(field) + ", 'String')"
}

func contextNumberSQL(field string) string {
	return "toFloat64OrNull(JSONExtractRaw(context, " + literal(field) + "))"
}

const countedSQL = "period = 'during' AND excluded = ''"

// with starts a query with a table of each source's rows.
func (q queries) with(name string, rows func(scope) (from, condition string)) string {
	var selects []string
	for _, s := range q.sources {
		from, condition := rows(s.scope)
		conditions := []string{"variant IN " + literals(s.variants), condition}
		if s.strays != nil {
			conditions = append(conditions, "player NOT IN "+literals(s.strays))
		}
		selects = append(selects, fmt.Sprintf("    SELECT * FROM %s\n    WHERE %s", from, strings.Join(conditions, " AND ")))
	}
	return "WITH " + name + " AS (\n" + strings.Join(selects, "\n    UNION ALL\n") + "\n)\n"
}

// withPlayers starts a query with the table players, which has a row for each who counts.
func (q queries) withPlayers() string {
	return q.with("players", func(s scope) (string, string) { return s.totalsSQL(), countedSQL })
}

// withValues starts a query with the table measured, which has the values of some metrics for the players who meet a condition, if any.
func (q queries) withValues(metrics []string, condition string) string {
	return q.with("measured", func(s scope) (string, string) {
		where := "metric IN " + literals(metrics)
		if condition != "" {
			where += fmt.Sprintf("\n        AND (player, variant) IN (SELECT player, variant FROM %s WHERE %s AND %s)", s.totalsSQL(), countedSQL, condition)
		}
		return s.metricsSQL(), where
	})
}

func (q queries) variantOrder() string { return "indexOf(" + literals(q.variants) + ", Variant)" }

func (q queries) means(metrics []string, condition string) string {
	return q.withValues(metrics, condition) + `SELECT metric AS Metric, variant AS Variant, count() AS Players, avg(value) AS Mean
FROM measured
GROUP BY Metric, Variant
ORDER BY indexOf(` + literals(metrics) + `, Metric), ` + q.variantOrder()
}

func (q queries) pairs(metrics []string, condition string) string {
	return q.withValues(metrics, condition) + `SELECT own.metric AS Metric, own.variant AS Variant, count() AS Pairs,
    avg(own.value) AS Mean, avg(control.value) AS "Control's mean", avg(own.value - control.value) AS Difference
FROM measured AS own
INNER JOIN measured AS control ON own.player = control.player AND own.metric = control.metric
WHERE control.variant = ` + literal(q.variants[0]) + ` AND own.variant != control.variant
GROUP BY Metric, Variant
ORDER BY indexOf(` + literals(metrics) + `, Metric), ` + q.variantOrder()
}

// values gives what a table's tests and intervals are computed from.
func (q queries) values(metrics []string) string {
	return q.withValues(metrics, "") + `SELECT metric, variant, assigned_at, player, value
FROM measured
ORDER BY metric, variant, assigned_at, player`
}

func (q queries) distribution(metric string) string {
	return q.withValues([]string{metric}, "") + `SELECT variant AS Variant, count() AS Players, avg(value) AS Mean, stddevSampStable(value) AS SD, min(value) AS Min,
    quantileExactInclusive(0.25)(value) AS Q1, quantileExactInclusive(0.5)(value) AS Median, quantileExactInclusive(0.75)(value) AS Q3, max(value) AS Max
FROM measured
GROUP BY Variant
ORDER BY ` + q.variantOrder()
}

func (q queries) questTypes() string {
	return q.withPlayers() + `SELECT counts.1 AS Type, variant AS Variant, sum(counts.2) AS Shown, sum(counts.3) AS Accepted, sum(counts.4) AS Submitted, Accepted / Shown AS Acceptance
FROM players
ARRAY JOIN quest_types AS counts
GROUP BY Type, Variant
HAVING Shown > 0
ORDER BY Type, ` + q.variantOrder()
}

func (q queries) surveys() string {
	return q.withPlayers() + `SELECT question AS Question, variant AS Variant, count() AS Answers,
    countIf(answer = 1) AS "1", countIf(answer = 2) AS "2", countIf(answer = 3) AS "3", countIf(answer = 4) AS "4", countIf(answer = 5) AS "5",
    quantileExactInclusive(0.5)(answer) AS Median
FROM players
ARRAY JOIN mapKeys(answers) AS question, mapValues(answers) AS answer
GROUP BY Question, Variant
ORDER BY Question, ` + q.variantOrder()
}

func (q queries) feedback(variant string) string {
	return q.withPlayers() + `SELECT DISTINCT text AS Remark, player AS Player, time AS Time
FROM feedback
WHERE (player, time) IN (SELECT player, arrayJoin(feedback_at) FROM players WHERE variant = ` + literal(variant) + `)
ORDER BY Time DESC, Player
LIMIT ` + fmt.Sprint(MaxFeedback)
}

// history gives what phases are worked out from: the logged definitions, and the weights that assignments carried.
func (q queries) history() string {
	return `SELECT * FROM (
    SELECT logged_at AS since, arrayFirst(e -> JSONExtractString(e, 'id') = ` + literal(q.experiment) + `, experiments) AS definition_or_weights
    FROM configs
    UNION ALL
    SELECT min(assigned_at), toString(weights) FROM assignments WHERE experiment = ` + literal(q.experiment) + ` GROUP BY weights
)
ORDER BY since`
}
