-- +goose NO TRANSACTION
-- +goose Up

CREATE TABLE IF NOT EXISTS sql_answers
(
    player   String COMMENT 'The person, by the id of their account',
    question UInt64 COMMENT 'A hash of a metric''s SQL and of the times that it read',
    value    Float64 COMMENT 'What that gave'
)
ENGINE = ReplacingMergeTree
ORDER BY (player, question)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 1, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0
COMMENT 'The values of metrics in SQL, for experiments whose events have expired. It cannot be made again.';
