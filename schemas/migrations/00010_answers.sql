-- +goose NO TRANSACTION
-- +goose Up

ALTER TABLE player_results
    ADD COLUMN IF NOT EXISTS `answers.name` Array(String) COMMENT 'A hash of a metric''s SQL and of the times that it read',
    ADD COLUMN IF NOT EXISTS `answers.value` Array(Float64) COMMENT 'What that gave. Once the events have expired, it cannot be worked out again';
