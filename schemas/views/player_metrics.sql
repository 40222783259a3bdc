-- A row for each counted player and metric that they have a value for, before any cap.
CREATE OR REPLACE VIEW player_metrics
(
    experiment  String COMMENT 'The experiment',
    variant     String COMMENT 'The player''s variant',
    player      String COMMENT 'A player who counts',
    metric      String COMMENT 'A metric of the report. A player with no value for it has no row',
    value       Float64 COMMENT 'The player''s own value, before any cap; a boolean is 0 or 1',
    assigned_at DateTime64(3, 'UTC') COMMENT 'When their events start to count',
    samples     Array(Float64) COMMENT 'For a percentile, the value of each of their events'
)
AS WITH players AS (
    SELECT experiment::String AS experiment, variant::String AS variant, player, assigned_at, from_table,
        `metrics.name` AS names, `metrics.value` AS numbers, `samples.name` AS sample_names, `samples.value` AS sample_values
    FROM player_results FINAL
    WHERE experiment != '' AND digest != 0 AND excluded = ''
)
SELECT experiment, variant, player, name::String AS metric, value, assigned_at, arrayFilter((sample, of) -> of = name, sample_values, sample_names) AS samples
FROM players
ARRAY JOIN names AS name, numbers AS value
UNION ALL
-- A player who never sent a metric that others did has 0 for it, which is not stored.
SELECT experiment, variant, player, metric, 0, assigned_at, []
FROM players
JOIN (SELECT experiment, arrayJoin(zeroed) AS metric FROM latest_results FINAL) AS zeros USING (experiment)
WHERE NOT from_table AND NOT has(names, metric)
