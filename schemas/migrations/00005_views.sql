-- +goose NO TRANSACTION
-- +goose Up

CREATE TABLE IF NOT EXISTS view_versions
(
    digest     String COMMENT 'A hash of the definitions of all the views',
    applied_at DateTime64(6, 'UTC') COMMENT 'When the last of them was made'
)
ENGINE = MergeTree
ORDER BY applied_at
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'Each time that the views were replaced. Empty it to have them made again at the next start.';
