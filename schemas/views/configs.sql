-- A row for each config that has been in force.
-- A config is logged as an event for each experiment and one for the rest, and counts once all are
-- stored. Version 1 was a single event.
CREATE OR REPLACE VIEW configs
(
    logged_at   DateTime64(3, 'UTC') COMMENT 'When the config was loaded or changed',
    replaced_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When the next one was, or NULL for the one in force',
    version     UInt64 COMMENT 'Its place in order, from 1',
    experiments Array(String) COMMENT 'Each experiment''s definition, as JSON',
    staff       Array(String) COMMENT 'The players left out of reports',
    settings    String COMMENT 'All that was logged, the metrics and surveys too, as JSON'
)
AS WITH declarations AS (
    WITH JSONExtractUInt(extra, 'position') AS position
    SELECT
        time,
        max(offset) AS last_offset,
        anyIf(extra, position = 0) AS rest,
        arraySort(groupArrayIf((position, JSONExtractRaw(extra, 'definition')), position > 0)).2 AS parts
    FROM event_log FINAL
    WHERE player = 'questlog' AND type = 'questlog.config'
    GROUP BY time, if(JSONHas(extra, 'declaration'), JSONExtractString(extra, 'declaration'), id)
    HAVING rest != '' AND length(parts) = JSONExtractUInt(rest, 'parts')
)
SELECT
    time AS logged_at,
    leadInFrame(toNullable(time)) OVER (ORDER BY time, last_offset ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING) AS replaced_at,
    row_number() OVER (ORDER BY time, last_offset) AS version,
    if(empty(parts), JSONExtractArrayRaw(rest, 'experiments'), parts) AS experiments,
    JSONExtract(rest, 'staff', 'Array(String)') AS staff,
    if(empty(parts), rest, concat('{"experiments":[', arrayStringConcat(parts, ','), '],', substring(rest, 2))) AS settings
FROM declarations;
