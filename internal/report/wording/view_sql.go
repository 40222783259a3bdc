package wording

import (
	"fmt"
	"math"
	"strings"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/display"
)

// queries writes the SQL behind a report's tables, for a reader to copy. It names its columns as the table does. Tests and intervals
// are computed in Go. Only the default report's players are stored, so one that counts others' or other events has no SQL.
type queries struct {
	experiment string
	variants   []string
	metrics    map[string]*analysis.Metric
	stored     bool
}

// sql fills in a query, in which $experiment and $variants stand for those of the report.
func (q queries) sql(format string, args ...any) string {
	if !q.stored {
		return ""
	}
	format = strings.NewReplacer("$experiment", "%[1]s", "$variants", "%[2]s").Replace(format)
	return fmt.Sprintf(format, append([]any{literal(q.experiment), literals(q.variants)}, args...)...)
}

func literal(text string) string { return display.SQLString(text) }

func literals(texts []string) string {
	written := make([]string, len(texts))
	for i, text := range texts {
		written[i] = literal(text)
	}
	return "[" + strings.Join(written, ", ") + "]"
}

// sliceSQL is a condition on the view assignments.
func sliceSQL(s analysis.Slice) string {
	field := literal(s.Field)
	has, text, number := "JSONHas(context, "+field+")", "JSONExtract(context, "+field+", 'String')", "toFloat64OrNull(JSONExtractRaw(context, "+field+"))"
	if s.Trait {
		has, number = "mapContains(traits, "+field+")", "traits["+field+"]"
	} else if s.Numeric {
		has = number + " IS NOT NULL"
	}
	switch {
	case s.Lacking:
		return "NOT (" + has + ")"
	case s.Among != nil:
		return has + " AND " + text + " IN " + literals(s.Among)
	case !s.Numeric:
		return has + " AND " + text + " NOT IN " + literals(s.Except)
	}
	if !math.IsInf(s.Low, 0) {
		has += fmt.Sprint(" AND ", number, " >= ", s.Low)
	}
	if !math.IsInf(s.High, 0) {
		has += fmt.Sprint(" AND ", number, " < ", s.High)
	}
	return has
}

// means takes the players who meet a condition, if there is one.
func (q queries) means(metrics []string, condition string) string {
	where, mean := "experiment = "+literal(q.experiment), "avg(value)"
	if condition != "" {
		where += "\n    AND player IN (SELECT player FROM assignments WHERE " + where + " AND " + condition + ")"
	}
	for _, name := range metrics {
		switch m := q.metrics[name]; {
		case m.Ratio != nil:
			mean = fmt.Sprintf("if(Metric = %s, (SELECT mapFromArrays(groupArray(variant), groupArray(ratio)) FROM (\n"+
				"        SELECT variant, sum(part) / sum(whole) AS ratio FROM (\n"+
				"            SELECT variant, sumIfOrNull(value, metric = %s) AS part, sumIfOrNull(value, metric = %s) AS whole FROM player_metrics WHERE %s GROUP BY variant, player)\n"+
				"        WHERE part + whole IS NOT NULL GROUP BY variant))[Variant],\n    %s)", literal(name), literal(m.Ratio[0]), literal(m.Ratio[1]), where, mean)
		case m.Percentile != 0:
			mean = fmt.Sprintf("if(Metric = %s, arraySort(groupArrayArray(samples))[toUInt64(greatest(ceil(sum(length(samples)) * %v / 100 - 1e-9), 1))],\n    %s)", literal(name), m.Percentile, mean)
		}
	}
	return q.sql(`SELECT metric AS Metric, variant AS Variant, count() AS Players, %[3]s AS Mean
FROM player_metrics
WHERE %[4]s AND metric IN %[5]s
GROUP BY Metric, Variant
ORDER BY indexOf(%[5]s, Metric), indexOf($variants, Variant)`, mean, where, literals(metrics))
}

// values gives what a table's tests and intervals are computed from.
func (q queries) values(metrics []string) string {
	return q.sql(`SELECT metric, variant, assigned_at, player, value
FROM player_metrics
WHERE experiment = $experiment AND metric IN %[3]s
ORDER BY metric, indexOf($variants, variant), assigned_at, player`, literals(metrics))
}

func (q queries) distribution(metric string) string {
	return q.sql(`SELECT variant AS Variant, count() AS Players, avg(value) AS Mean, stddevSampStable(value) AS SD, min(value) AS Min,
    quantileExactInclusive(0.25)(value) AS Q1, quantileExactInclusive(0.5)(value) AS Median, quantileExactInclusive(0.75)(value) AS Q3, max(value) AS Max
FROM player_metrics
WHERE experiment = $experiment AND metric = %[3]s
GROUP BY Variant
ORDER BY indexOf($variants, Variant)`, literal(metric))
}

func (q queries) questTypes() string {
	return q.sql(`SELECT metric AS Type, variant AS Variant, sumIf(value, figure = 'shown') AS Shown, sumIf(value, figure = 'accepted') AS Accepted,
    sumIf(value, figure = 'submitted') AS Submitted, Accepted / Shown AS Acceptance
FROM experiment_results
WHERE experiment = $experiment AND section = 'quest_types'
GROUP BY Type, Variant
HAVING Shown > 0
ORDER BY Type, indexOf($variants, Variant)`)
}

func (q queries) surveys() string {
	return q.sql(`SELECT metric AS Question, variant AS Variant, sumIf(value, figure = 'n') AS Answers,
    sumIf(value, figure = 'counts.1') AS "1", sumIf(value, figure = 'counts.2') AS "2", sumIf(value, figure = 'counts.3') AS "3",
    sumIf(value, figure = 'counts.4') AS "4", sumIf(value, figure = 'counts.5') AS "5", sumIf(value, figure = 'median') AS Median
FROM experiment_results
WHERE experiment = $experiment AND section = 'surveys'
GROUP BY Question, Variant
HAVING Answers > 0
ORDER BY Question, indexOf($variants, Variant)`)
}

func (q queries) feedback(variant string) string {
	return q.sql(`SELECT text AS Remark, player AS Player, time AS Time
FROM feedback
WHERE variants[$experiment] = %[3]s AND player IN (SELECT player FROM assignments WHERE experiment = $experiment AND excluded = '')
ORDER BY Time DESC, Player, Remark
LIMIT %[4]d`, literal(variant), MaxFeedback)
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
