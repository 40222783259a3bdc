-- +goose NO TRANSACTION
-- +goose Up

CREATE TABLE IF NOT EXISTS result_log
(
    experiment  String COMMENT 'The experiment',
    computed_at DateTime64(3, 'UTC') COMMENT 'When the report was computed',
    section     LowCardinality(String) COMMENT 'The part of the report',
    metric      LowCardinality(String) COMMENT 'The metric, question, quest type or health check, or empty',
    variant     LowCardinality(String) COMMENT 'The variant, or empty',
    figure      LowCardinality(String) COMMENT 'The name of the figure',
    value       Nullable(Float64) COMMENT 'Its number, if it is one',
    text        String COMMENT 'Its words, if it is not'
)
ENGINE = ReplacingMergeTree
ORDER BY (experiment, computed_at, section, metric, variant, figure)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30
COMMENT 'Every stored report, possibly more than once. Read experiment_results or experiment_history instead.';
