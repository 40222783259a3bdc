package web

import (
	"fmt"
	"strings"
	"time"
)

// A report's tests are computed in Go. The SQL here is for reading and copying, and is never run:
// it gives the players' values that the tests start from.

const testsNote = "-- Lifts and intervals are computed from these players' values. The view experiment_results has them too.\n"

// fill writes sql with the report's scope, and any other parameters, in place.
func (v experimentView) fill(sql string, parameters ...string) string {
	limit := func(t *time.Time) string {
		if t == nil {
			return ""
		}
		return t.UTC().Format(time.RFC3339Nano)
	}
	return newQuery(sql, append(parameters, "experiment", v.Experiment, "from", limit(v.From), "to", limit(v.To))...).String()
}

func (v experimentView) narrowed() bool { return v.Paired || v.From != nil || v.To != nil }

// totals is the view that the report itself reads.
func (v experimentView) totals() string {
	return fmt.Sprintf("player_totals(experiment = {experiment:String}, from = {from:String}, to = {to:String}, paired = %t, overrides = '')", v.Paired)
}

// playerMetrics is the view player_metrics, or its like under the report's options.
func (v experimentView) playerMetrics() string {
	if !v.narrowed() {
		return "player_metrics"
	}
	return `(
    -- A player who never sent a metric event has no row for it here, where the report counts 0.
    SELECT experiment, variant, player, m.name AS metric, m.value AS value
    FROM ` + v.totals() + `
    ARRAY JOIN metrics AS m
    WHERE period = 'during' AND excluded = '' AND NOT isNaN(m.value)
)`
}

func (v experimentView) metricsSQL(names []string) string {
	var placeholders, parameters []string
	for i, name := range names {
		placeholders, parameters = append(placeholders, fmt.Sprintf("{m%d:String}", i)), append(parameters, fmt.Sprint("m", i), name)
	}
	return v.fill(testsNote+`SELECT metric, variant, count() AS players, avg(value) AS mean, stddevSamp(value) AS sd
FROM `+v.playerMetrics()+`
WHERE experiment = {experiment:String} AND metric IN (`+strings.Join(placeholders, ", ")+`)
GROUP BY metric, variant
ORDER BY metric, variant`, parameters...)
}

func (v experimentView) distributionSQL(metric string) string {
	return v.fill(`SELECT variant, count() AS players, avg(value) AS mean, stddevSamp(value) AS sd,
    quantilesExactInclusive(0, 0.25, 0.5, 0.75, 1)(value) AS min_quartiles_max
FROM `+v.playerMetrics()+`
WHERE experiment = {experiment:String} AND metric = {metric:String}
GROUP BY variant
ORDER BY variant`, "metric", metric)
}

func (v experimentView) timelineSQL(metric string) string {
	return v.fill(`-- Each point compares the players who had joined by then.
SELECT assigned_at, variant, player, value
FROM `+v.playerMetrics()+` AS measured
JOIN (SELECT experiment, player, assigned_at FROM assignments) AS joined USING (experiment, player)
WHERE experiment = {experiment:String} AND metric = {metric:String}
ORDER BY assigned_at`, "metric", metric)
}

func (v experimentView) questTypesSQL() string {
	return v.fill(`SELECT q.1 AS type, variant, sum(q.2) AS shown, sum(q.3) AS accepted, sum(q.4) AS submitted, accepted / shown AS acceptance
FROM ` + v.totals() + `
ARRAY JOIN quest_types AS q
WHERE period = 'during' AND excluded = ''
GROUP BY type, variant
ORDER BY type, variant`)
}

func (v experimentView) surveysSQL() string {
	return v.fill(`SELECT question, variant, count() AS players, sumMap([toUInt8(answer)], [1]) AS answers_and_counts
FROM ` + v.totals() + `
ARRAY JOIN mapKeys(answers) AS question, mapValues(answers) AS answer
WHERE period = 'during' AND excluded = ''
GROUP BY question, variant
ORDER BY question, variant`)
}

func (v experimentView) feedbackSQL(variant string) string {
	note := ""
	if v.narrowed() {
		note = "-- The report narrows these by its options.\n"
	}
	return v.fill(note+`SELECT text, player, time
FROM feedback
WHERE experiment = {experiment:String} AND variant = {variant:String} AND excluded = ''
ORDER BY time DESC`, "variant", variant)
}
