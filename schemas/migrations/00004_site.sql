-- +goose NO TRANSACTION
-- +goose Up

-- event_log is ordered by player, so asking it what arrived lately would read all of it.
-- These counts are for watching traffic. No report reads them.
CREATE TABLE IF NOT EXISTS arrival_log
(
    minute DateTime('UTC') COMMENT 'The minute in which Questlog received the events',
    type   LowCardinality(String) COMMENT 'Their type',
    events UInt64 COMMENT 'Some of them; the rows of one minute and type add up'
)
ENGINE = SummingMergeTree
ORDER BY (minute, type)
TTL minute + INTERVAL 2 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30
COMMENT 'Partial counts of what has arrived. Read the view arrivals instead.';

CREATE MATERIALIZED VIEW IF NOT EXISTS count_arrivals TO arrival_log
(
    minute DateTime('UTC') COMMENT 'As in arrival_log',
    type   LowCardinality(String) COMMENT 'As in arrival_log',
    events UInt64 COMMENT 'As in arrival_log'
)
AS SELECT toStartOfMinute(received_at) AS minute, type, count() AS events
FROM event_log
WHERE type != 'questlog.config'
GROUP BY minute, type;
