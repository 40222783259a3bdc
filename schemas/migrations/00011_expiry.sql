-- +goose NO TRANSACTION
-- +goose Up

-- So that looking for what has expired reads only the parts that hold some.
ALTER TABLE event_log ADD INDEX IF NOT EXISTS ages least(time, received_at) TYPE minmax GRANULARITY 8;

CREATE TABLE IF NOT EXISTS sealed_players
(
    player         String COMMENT 'The id that the events were sent under' CODEC(ZSTD(9)),
    version        UInt64 COMMENT 'When they were sealed, in Unix nanoseconds' CODEC(ZSTD(9)),
    erased_at      DateTime64(3, 'UTC') COMMENT 'As in page_facts' CODEC(ZSTD(9)),
    last_offset    Int64 COMMENT 'The offset up to which their events are in the state' CODEC(T64, ZSTD(9)),
    last_received  DateTime64(3, 'UTC') COMMENT 'The latest receipt among those, which tells them from the events of a later log' CODEC(ZSTD(9)),
    state          String COMMENT 'Their assignments, their traits and what directors know of them, after the version of that packing' CODEC(ZSTD(9))
)
ENGINE = ReplacingMergeTree(version)
ORDER BY player
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 1, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0,
    index_granularity = 512, min_bytes_for_wide_part = 100000000
COMMENT 'What the learner made of events that have expired, from which a rebuild starts. It cannot be made again.';
