-- +goose NO TRANSACTION
-- +goose Up

-- A job reads every trace anyway, so it maps them, and a page need not read the log.
ALTER TABLE training_log
    ADD COLUMN IF NOT EXISTS story_map String COMMENT 'The map of the story with the flow of its traces, as JSON, or empty' CODEC(ZSTD);
