CREATE OR REPLACE VIEW experiments
(
    experiment      String COMMENT 'The experiment''s id',
    start           Nullable(DateTime64(3, 'UTC')) COMMENT 'Its configured start, if any',
    end             Nullable(DateTime64(3, 'UTC')) COMMENT 'Its configured end or when it left the config, whichever is first; events from then on do not count',
    planned_players UInt64 COMMENT 'As last configured, or 0',
    variants        Array(String) COMMENT 'The variants as last configured; the first is the control',
    directors       Array(String) COMMENT 'The director of each variant',
    weights         Array(Float64) COMMENT 'The weight of each variant',
    staff           Array(String) COMMENT 'The staff in the last config that had the experiment',
    excluded        Array(String) COMMENT 'The players listed under excluded in that config',
    pauses          Array(Tuple(DateTime64(3, 'UTC'), DateTime64(3, 'UTC'))) COMMENT 'From when until when it was paused; events then do not count',
    settings        String COMMENT 'All that was logged of that config, as JSON',
    defined_at      DateTime64(3, 'UTC') COMMENT 'When it first appeared in a config'
)
AS SELECT
    JSONExtractString(definition, 'id') AS experiment,
    parseDateTime64BestEffortOrNull(JSONExtractString(definition, 'start'), 3, 'UTC') AS start,
    parseDateTime64BestEffortOrNull(JSONExtractString(definition, 'end'), 3, 'UTC') AS planned_end,
    least(coalesce(planned_end, replaced_at), coalesce(replaced_at, planned_end)) AS end,
    JSONExtractUInt(definition, 'planned_players') AS planned_players,
    arrayMap(v -> JSONExtractString(v, 'name'), JSONExtractArrayRaw(definition, 'variants')) AS variants,
    arrayMap(v -> JSONExtractString(v, 'director'), JSONExtractArrayRaw(definition, 'variants')) AS directors,
    arrayMap(v -> JSONExtractFloat(v, 'weight'), JSONExtractArrayRaw(definition, 'variants')) AS weights,
    staff,
    JSONExtract(settings, 'excluded', 'Array(String)') AS excluded,
    [] AS pauses,
    settings,
    min(logged_at) OVER (PARTITION BY experiment) AS defined_at
FROM configs
ARRAY JOIN experiments AS definition
ORDER BY version DESC
LIMIT 1 BY experiment
