-- Each experiment as it was last defined, with the times that it did not run.
CREATE OR REPLACE VIEW experiments
(
    experiment      String COMMENT 'The experiment''s id',
    start           Nullable(DateTime64(3, 'UTC')) COMMENT 'Its configured start, if any; nothing before it counts',
    end             Nullable(DateTime64(3, 'UTC')) COMMENT 'Its configured end, or when it got a winner or left the config, whichever is first; events from then on do not count',
    planned_players UInt64 COMMENT 'As last configured, or 0',
    variants        Array(String) COMMENT 'The variants as last configured; the first is the control',
    directors       Array(String) COMMENT 'The director of each variant',
    weights         Array(Float64) COMMENT 'The weight of each variant',
    staff           Array(String) COMMENT 'The staff in the last config that had the experiment',
    settings        String COMMENT 'All that was logged of that config, as JSON',
    defined_at      DateTime64(3, 'UTC') COMMENT 'When it first appeared in a config',
    excluded        Array(String) COMMENT 'The players listed under excluded in that config',
    pauses          Array(Tuple(DateTime64(3, 'UTC'), DateTime64(3, 'UTC'))) COMMENT 'From when until when it did not run, and then ran again; events in between do not count',
    traffic         Float64 COMMENT 'The share of qualifying players that it enrols, from 0 to 1',
    winner          String COMMENT 'The variant that was shipped, or empty'
)
AS WITH
    toDateTime64('2299-01-01', 3, 'UTC') AS never,
    (json, key) -> parseDateTime64BestEffortOrNull(JSONExtractString(json, key), 3, 'UTC') AS time_in,
revisions AS (
    SELECT version, logged_at, definition,
        if(JSONExtractString(definition, 'winner') != '', logged_at,
            least(ifNull(replaced_at, never), ifNull(time_in(definition, 'end'), never))) AS ran_until
    FROM configs
    ARRAY JOIN experiments AS definition
),
histories AS (
    SELECT
        JSONExtractString(definition, 'id') AS experiment,
        max(version) AS last_version,
        argMax(definition, version) AS latest,
        min(logged_at) AS defined_at,
        arraySort(groupArrayIf((logged_at, ran_until), logged_at < ran_until)) AS runs,
        arrayPushFront(runs.2, defined_at) AS stops
    FROM revisions
    GROUP BY experiment
)
SELECT
    experiment,
    time_in(latest, 'start') AS start,
    nullIf(least(stops[-1], ifNull(time_in(latest, 'end'), never)), never) AS end,
    JSONExtractUInt(latest, 'planned_players') AS planned_players,
    arrayMap(v -> JSONExtractString(v, 'name'), JSONExtractArrayRaw(latest, 'variants')) AS variants,
    arrayMap(v -> JSONExtractString(v, 'director'), JSONExtractArrayRaw(latest, 'variants')) AS directors,
    arrayMap(v -> JSONExtractFloat(v, 'weight'), JSONExtractArrayRaw(latest, 'variants')) AS weights,
    staff,
    settings,
    defined_at,
    JSONExtract(settings, 'excluded', 'Array(String)') AS excluded,
    arrayFilter(pause -> pause.1 < pause.2, arrayZip(arrayPopBack(stops), runs.1)) AS pauses,
    ifNull(JSONExtract(latest, 'traffic', 'Nullable(Float64)'), 1) AS traffic,
    JSONExtractString(latest, 'winner') AS winner
FROM configs
INNER JOIN histories ON version = last_version;
