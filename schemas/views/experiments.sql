-- A row for each experiment that a config has defined, as it was last defined.
CREATE OR REPLACE VIEW experiments
(
    experiment      String COMMENT 'Its id',
    start           Nullable(DateTime64(3, 'UTC')) COMMENT 'Its configured start, if any',
    end             Nullable(DateTime64(3, 'UTC')) COMMENT 'Its configured end, or when it got a winner or left the config',
    planned_players UInt64 COMMENT 'As last configured, or 0',
    variants        Array(String) COMMENT 'As last configured, the control first',
    directors       Array(String) COMMENT 'That of each variant',
    weights         Array(Float64) COMMENT 'That of each variant',
    staff           Array(String) COMMENT 'Those of the last config that had it',
    settings        String COMMENT 'All of that config, as JSON',
    defined_at      DateTime64(3, 'UTC') COMMENT 'When a config first had it',
    excluded        Array(String) COMMENT 'The players that the last one excluded',
    pauses          Array(Tuple(DateTime64(3, 'UTC'), DateTime64(3, 'UTC'))) COMMENT 'From when until when it did not run',
    traffic         Float64 COMMENT 'The share of qualifying players that it enrols',
    winner          String COMMENT 'The variant that was shipped, or empty'
)
AS SELECT
    experiment, parseDateTime64BestEffortOrNull(JSONExtractString(latest, 'start'), 3, 'UTC') AS start, ends_at AS end,
    JSONExtractUInt(latest, 'planned_players') AS planned_players,
    JSONExtract(latest, 'variants', 'Array(Tuple(name String))').1 AS variants,
    JSONExtract(latest, 'variants', 'Array(Tuple(director String))').1 AS directors,
    JSONExtract(latest, 'variants', 'Array(Tuple(weight Float64))').1 AS weights,
    JSONExtract(config, 'staff', 'Array(String)') AS staff, config AS settings, defined_at,
    JSONExtract(config, 'excluded', 'Array(String)') AS excluded, arrayZip(`pauses.from`, `pauses.until`) AS pauses,
    ifNull(JSONExtract(latest, 'traffic', 'Nullable(Float64)'), 1) AS traffic, JSONExtractString(latest, 'winner') AS winner
FROM (
    SELECT JSONExtractString(one, 'id') AS experiment, argMax(one, version) AS latest, argMax(settings, version) AS config, min(logged_at) AS defined_at
    FROM configs ARRAY JOIN experiments AS one
    GROUP BY experiment
) AS defined
LEFT JOIN (SELECT experiment, ends_at, `pauses.from`, `pauses.until` FROM latest_results FINAL) AS runs USING (experiment)
