-- Definitions come from the questlog.config events, so a report needs no config file.
CREATE OR REPLACE VIEW configs
(
    logged_at   DateTime64(3, 'UTC') COMMENT 'When the config was loaded or changed',
    replaced_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When the next one was, or NULL for the one in force',
    version     UInt64 COMMENT 'Its place in order, from 1',
    experiments Array(String) COMMENT 'Each experiment''s definition, as JSON',
    staff       Array(String) COMMENT 'The players left out of reports',
    settings    String COMMENT 'All that was logged, the metrics and surveys too, as JSON'
)
AS SELECT
    time AS logged_at,
    leadInFrame(toNullable(time)) OVER (ORDER BY time, offset ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING) AS replaced_at,
    row_number() OVER (ORDER BY time, offset) AS version,
    JSONExtractArrayRaw(extra, 'experiments') AS experiments,
    JSONExtract(extra, 'staff', 'Array(String)') AS staff,
    extra AS settings
FROM event_log FINAL
WHERE player = 'questlog' AND type = 'questlog.config'
