-- A row for each run of training on a story.
CREATE OR REPLACE VIEW training_runs
(
    story         String COMMENT 'The id of the story',
    job           String COMMENT 'The id of the training job',
    story_version String COMMENT 'The version that the story declares, or else a hash of its rules',
    trigger       String COMMENT 'What started the job: count, schedule, upgrade, external or manual',
    due_at        DateTime64(3, 'UTC') COMMENT 'The time in the schedule that the job is for, or else when it was made',
    trained_at    DateTime64(6, 'UTC') COMMENT 'When it finished',
    seconds       Float64 COMMENT 'How long it took',
    offsets       Array(Int64) COMMENT 'For each partition, the offset before which it read events',
    settings      String COMMENT 'Its settings, as JSON',
    traces        UInt64 COMMENT 'The traces that it learned from',
    left_out      UInt64 COMMENT 'The traces that it left out: no longer replaying, more than half impossible, of staff, or past a player''s allowance',
    models        UInt64 COMMENT 'The models that it made',
    promoted      UInt64 COMMENT 'How many of them became current',
    notes         Array(String) COMMENT 'Groups that were too small, and other warnings',
    error         String COMMENT 'Why the job failed, or empty',
    story_map     String COMMENT 'Its passages and links with the traces that took each, where they quit and what none saw, as JSON; or empty'
)
AS SELECT story, job, story_version, trigger, due_at, trained_at, seconds, offsets, settings, traces, left_out,
    length(promotions) AS models, toUInt64(countEqual(promotions, true)) AS promoted, notes, error, story_map
FROM training_log FINAL
