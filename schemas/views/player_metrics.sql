CREATE OR REPLACE VIEW player_metrics
(
    experiment String COMMENT 'The experiment',
    variant    String COMMENT 'The player''s variant',
    player     String COMMENT 'A player who counts: not staff, and never switched',
    metric     String COMMENT 'A built-in metric, a metric event''s name or a column of a table of players. A player with no value has no row',
    value      Float64 COMMENT 'The player''s value; a boolean is 0 or 1'
)
AS SELECT experiment, variant, player, entry.1 AS metric, entry.2 AS value
FROM (
    -- A player who never sent a metric that others did has 0 for it.
    SELECT experiment, variant, player, table_only, metrics.name AS names, metrics.value AS values,
        groupUniqArrayArray(arrayFilter((name, zero) -> zero, metrics.name, metrics.zero_if_absent)) OVER (PARTITION BY experiment) AS zeroed
    FROM player_totals(experiment = '', from = '', to = '', paired = false, overrides = '')
    WHERE period = 'during' AND excluded = ''
)
ARRAY JOIN arrayConcat(arrayZip(names, values), arrayMap(name -> (name, 0.), arrayFilter(name -> NOT table_only AND NOT has(names, name), zeroed))) AS entry
WHERE NOT isNaN(value)
