-- +goose NO TRANSACTION
-- +goose Up

CREATE TABLE IF NOT EXISTS story_files
(
    story  String COMMENT 'The id of the story',
    digest String COMMENT 'A hash of its rules',
    source String COMMENT 'The story file' CODEC(ZSTD)
)
ENGINE = ReplacingMergeTree
ORDER BY (story, digest)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, index_granularity = 1
COMMENT 'Every version of a story that was trained on, so that a job can be repeated and a model read without the file.';

-- A job is one row, so its models are stored all together or not at all.
CREATE TABLE IF NOT EXISTS training_log
(
    story         String COMMENT 'The id of the story',
    job           String COMMENT 'The id of the training job',
    story_version String COMMENT 'The version that the story declares, or else its digest',
    digest        String COMMENT 'A hash of the story''s rules',
    trigger       String COMMENT 'What started the job: count, schedule, external or manual',
    due_at        DateTime64(3, 'UTC') COMMENT 'The time in the schedule that the job is for, or else when it was made',
    trained_at    DateTime64(6, 'UTC') COMMENT 'When it finished',
    seconds       Float64 COMMENT 'How long it took',
    offsets       Array(Int64) COMMENT 'For each partition, the offset before which it read events',
    settings      String COMMENT 'Its settings, as JSON',
    traces        UInt64 COMMENT 'The traces that it learned from',
    left_out      UInt64 COMMENT 'The traces that it left out: of another version, more than half impossible, or of staff',
    notes         Array(String) COMMENT 'Groups that were too small, and other warnings',
    error         String COMMENT 'Why the job failed, or empty',
    groupings     Array(String) COMMENT 'For each model, how traces were grouped',
    group_names   Array(String) COMMENT 'For each model, its group',
    promotions    Array(Bool) COMMENT 'For each model, whether it became current',
    bodies        Array(String) COMMENT 'Each model with its evaluation, as JSON' CODEC(ZSTD),
    paper         Bool COMMENT 'Whether it followed the protocol of the RHIRL paper'
)
ENGINE = ReplacingMergeTree(trained_at)
ORDER BY (story, job)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, index_granularity = 8
COMMENT 'Every training job, possibly more than once. Read the views training_runs and models instead.';
