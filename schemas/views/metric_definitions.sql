-- The metrics that a config defines, by the tallies that each is made of.
CREATE OR REPLACE VIEW metric_definitions AS
SELECT
    experiment,
    entry.1 AS metric,
    source.1 AS family, source.2 AS name, source.3 AS field,
    cityHash64(experiment, family = 'event', name, field) AS source_key,
    CAST(if(entry.2.aggregate = '', 'sum', entry.2.aggregate), 'Enum8(''sum'' = 0, ''last'', ''max'', ''mean'', ''any'')') AS aggregate,
    toInt64(entry.2.window * 1000) AS window_ms,
    -- A metric that is made of other events, or in SQL, takes the place of metric events of its name.
    family = 'metric' AND (entry.2.event != '' OR entry.2.sql != '') AS hidden
FROM experiment_rules(experiment = {experiment:String}, to = {to:String}, overrides = {overrides:String})
ARRAY JOIN metrics AS entry
ARRAY JOIN arrayFilter(one -> one.2 != '', [('metric', entry.1, ''), ('event', entry.2.event, entry.2.field)]) AS source
