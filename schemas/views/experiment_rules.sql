-- The rules that each experiment is measured by: those logged with it, or else with the config in force.
-- If overrides is not '', that JSON stands for them all.
CREATE OR REPLACE VIEW experiment_rules AS
SELECT rule.1 AS experiment, rule.2 AS start, rule.3 AS until, rule.4 AS pauses, rule.5 AS staff, rule.6 AS listed, rule.7 AS metrics
FROM (
    -- ClickHouse runs a scalar subquery once, however often a query uses this view.
    SELECT arrayJoin((
        SELECT groupArray((
            experiment,
            ifNull(start, toDateTime64('1900-01-01', 3, 'UTC')),
            arrayMin(arrayMap(limit -> ifNull(limit, toDateTime64('2299-12-31 23:59:59.999', 3, 'UTC')), [end, parseDateTime64BestEffortOrNull({to:String}, 3, 'UTC')])),
            pauses,
            JSONExtract(settings, 'staff', 'Array(String)'),
            JSONExtract(settings, 'excluded', 'Array(String)'),
            JSONExtractKeysAndValues(settings, 'metrics', 'Tuple(event String, field String, aggregate String, window Float64, sql String)')))
        FROM (
            SELECT experiment, start, end, pauses, settings
            FROM experiments
            WHERE {overrides:String} = '' AND {experiment:String} IN ('', experiment)
            UNION ALL
            SELECT experiment,
                parseDateTime64BestEffortOrNull(JSONExtractString({overrides:String}, 'start'), 3, 'UTC'),
                parseDateTime64BestEffortOrNull(JSONExtractString({overrides:String}, 'end'), 3, 'UTC'),
                arrayMap(pause -> (parseDateTime64BestEffort(pause[1], 3, 'UTC'), parseDateTime64BestEffort(pause[2], 3, 'UTC')),
                    JSONExtract({overrides:String}, 'pauses', 'Array(Array(String))')),
                if({overrides:String} = '', in_force, {overrides:String})
            FROM (SELECT DISTINCT experiment FROM exposure_facts WHERE {experiment:String} IN ('', experiment)) AS joined
            CROSS JOIN (SELECT any(settings) AS in_force FROM configs WHERE replaced_at IS NULL) AS config
            WHERE {overrides:String} != '' OR experiment NOT IN (SELECT experiment FROM experiments)
        )
    )) AS rule
)
