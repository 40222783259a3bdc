-- +goose NO TRANSACTION
-- +goose Up

CREATE OR REPLACE VIEW story_actions
(
    story       LowCardinality(String) COMMENT 'The id of the story',
    version     String COMMENT 'The version of the story that was played, or empty if the game did not say',
    player      String COMMENT 'The player',
    session     String COMMENT 'The session, or empty',
    trace       String COMMENT 'The playthrough; with player, it identifies one',
    step        Int64 COMMENT 'The position of the action in its trace, from 0',
    verb        String COMMENT 'What the player did, such as take or choose',
    args        Array(String) COMMENT 'What they did it to',
    at          String COMMENT 'The passage that a choice story started at, or empty',
    time        DateTime64(3, 'UTC') COMMENT 'When it happened',
    received_at DateTime64(3, 'UTC') COMMENT 'When Questlog received it',
    id          String COMMENT 'The id of the event',
    partition   Int32 COMMENT 'The Kafka partition that it was read from',
    offset      Int64 COMMENT 'Its offset in that partition'
)
AS SELECT story, JSONExtractString(extra, 'version') AS version, player, session,
    JSONExtractString(extra, 'trace') AS trace, JSONExtractInt(extra, 'step') AS step,
    JSONExtractString(extra, 'verb') AS verb, JSONExtract(extra, 'args', 'Array(String)') AS args,
    JSONExtractString(extra, 'at') AS at, time, received_at, id, partition, offset
FROM event_log FINAL
WHERE type = 'story_action';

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

CREATE OR REPLACE VIEW training_runs
(
    story         String COMMENT 'The id of the story',
    job           String COMMENT 'The id of the training job',
    story_version String COMMENT 'The version that the story declares, or else a hash of its rules',
    trigger       String COMMENT 'What started the job: count, schedule, external or manual',
    due_at        DateTime64(3, 'UTC') COMMENT 'The time in the schedule that the job is for, or else when it was made',
    trained_at    DateTime64(6, 'UTC') COMMENT 'When it finished',
    seconds       Float64 COMMENT 'How long it took',
    offsets       Array(Int64) COMMENT 'For each partition, the offset before which it read events',
    settings      String COMMENT 'Its settings, as JSON',
    traces        UInt64 COMMENT 'The traces that it learned from',
    left_out      UInt64 COMMENT 'The traces that it left out: of another version, more than half impossible, or of staff',
    models        UInt64 COMMENT 'The models that it made',
    promoted      UInt64 COMMENT 'How many of them became current',
    notes         Array(String) COMMENT 'Groups that were too small, and other warnings',
    error         String COMMENT 'Why the job failed, or empty'
)
AS SELECT story, job, story_version, trigger, due_at, trained_at, seconds, offsets, settings, traces, left_out,
    length(promotions) AS models, toUInt64(countEqual(promotions, true)) AS promoted, notes, error
FROM training_log FINAL;

-- The styles of a mixture replace each other as a set; any other model replaces that of its own group.
CREATE OR REPLACE VIEW models
(
    story         String COMMENT 'The id of the story',
    story_version String COMMENT 'The version that the story declares, or else its digest',
    digest        String COMMENT 'A hash of the story''s rules; models are compared only within one',
    group_by      String COMMENT 'How traces were grouped: none, ending, profile or style',
    `group`       String COMMENT 'The group of traces that it models',
    current       Bool COMMENT 'Whether it is the model of its group that is served now',
    reigning      Bool COMMENT 'Whether it is the latest promoted model of its group for its own version of the story',
    promoted      Bool COMMENT 'Whether it became current when it was trained, by being no worse on held-out traces',
    paper         Bool COMMENT 'Whether it followed the protocol of the RHIRL paper; such a model is never promoted',
    trained_at    DateTime64(6, 'UTC') COMMENT 'When its job finished',
    job           String COMMENT 'The id of its training job',
    offsets       Array(Int64) COMMENT 'For each partition, the offset before which its job read events',
    settings      String COMMENT 'The settings of its job, as JSON',
    traces        UInt64 COMMENT 'The traces in its group',
    horizon       UInt64 COMMENT 'How many actions it looks ahead',
    beta          Float64 COMMENT 'How sharply it prefers better actions',
    gamma         Float64 COMMENT 'The discount for each action ahead',
    reward        String COMMENT 'The kind of reward: progress or state',
    weights       Map(String, Float64) COMMENT 'The weight of each feature',
    held_out      Nullable(Float64) COMMENT 'The log-likelihood per step of held-out traces',
    uniform       Nullable(Float64) COMMENT 'The same for uniformly random play',
    jaccard       Nullable(Float64) COMMENT 'The mean Jaccard index between the plot points of its greedy run and of players',
    ending        Nullable(String) COMMENT 'The ending that its greedy run reaches',
    model         String COMMENT 'The model with its whole evaluation, as JSON that questlog score and play can read'
)
AS SELECT story, story_version, digest, group_by, `group`,
    toBool(reigning AND digest = argMaxIf(digest, trained_at, NOT paper) OVER (PARTITION BY story)) AS current,
    reigning, promoted, paper, trained_at, job, offsets, settings,
    JSONExtractUInt(model, 'traces') AS traces, JSONExtractUInt(model, 'horizon') AS horizon,
    JSONExtractFloat(model, 'beta') AS beta, JSONExtractFloat(model, 'gamma') AS gamma,
    JSONExtractString(model, 'reward') AS reward, JSONExtract(model, 'weights', 'Map(String, Float64)') AS weights,
    JSONExtract(model, 'held_out', 'log_likelihood_per_step', 'Nullable(Float64)') AS held_out,
    JSONExtract(model, 'held_out', 'uniform', 'Nullable(Float64)') AS uniform,
    JSONExtract(model, 'jaccard', 'mean', 'Nullable(Float64)') AS jaccard,
    JSONExtract(model, 'playthrough', 'ending', 'Nullable(String)') AS ending,
    model
FROM
(
    SELECT story, story_version, digest, group_by, `group`, promoted, paper, trained_at, job, offsets, settings, model,
        toBool(promoted AND job = argMaxIf(job, trained_at, promoted)
            OVER (PARTITION BY story, digest, group_by, if(group_by = 'style', '', `group`))) AS reigning
    FROM training_log FINAL
    ARRAY JOIN groupings AS group_by, group_names AS `group`, promotions AS promoted, bodies AS model
);
