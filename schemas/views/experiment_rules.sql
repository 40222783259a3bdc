-- The rules that each experiment is measured by.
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
        FROM found_rules(experiment = {experiment:String}, overrides = {overrides:String})
    )) AS rule
)
