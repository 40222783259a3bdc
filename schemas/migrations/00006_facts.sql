-- +goose NO TRANSACTION
-- +goose Up

-- These tables start empty. The reducer fills them from event_log, and can be stopped at any point.

-- extra has all that these did, and the reducer reads that.
ALTER TABLE event_log
    DROP COLUMN IF EXISTS proposal, DROP COLUMN IF EXISTS quest, DROP COLUMN IF EXISTS quest_ids, DROP COLUMN IF EXISTS quest_types;

-- The reducer asks for events by offset, and for a player's since some time.
ALTER TABLE event_log
    ADD INDEX IF NOT EXISTS offsets offset TYPE minmax GRANULARITY 1,
    ADD INDEX IF NOT EXISTS sent_times sent_time TYPE minmax GRANULARITY 1;

ALTER TABLE event_log MATERIALIZE INDEX offsets, MATERIALIZE INDEX sent_times;

-- A page is one row, so that its facts and the checkpoint they follow from are replaced together.
CREATE TABLE IF NOT EXISTS page_facts
(
    player     String COMMENT 'The person, by the id of their account',
    page       UInt32 COMMENT 'The place of the page in their history, from 0',
    version    UInt64 COMMENT 'Rises with the part of the log that had been stored',
    erased_at  DateTime64(3, 'UTC') COMMENT 'The person''s last erasure, which the page is free of',
    ids        Array(String) COMMENT 'All the person''s ids',
    events     UInt32 COMMENT 'How many events it has; 0 if it is no longer in use',
    first_at   DateTime64(3, 'UTC') COMMENT 'The time of the first',
    last_at    DateTime64(3, 'UTC') COMMENT 'The time of the last',
    seen_at    DateTime64(3, 'UTC') COMMENT 'The time of the last that is not a table''s row',
    joined     Array(String) COMMENT 'The experiments that it has assignments in',
    open_until Int64 COMMENT 'Up to when a new event can change it, in Unix milliseconds',
    first_sent Int64 COMMENT 'The earliest of its times as sent',
    last_sent  Int64 COMMENT 'The latest among its events with a sent_at',
    checkpoint String COMMENT 'The reducer''s state before the first event',
    details Nested
    (
        kind Enum8('session' = 1, 'play', 'stretch', 'board', 'shown', 'accepted', 'submitted', 'abandoned', 'expired', 'stray',
            'metric', 'flag', 'event', 'answer', 'trait', 'feedback', 'assignment', 'loose'),
        name LowCardinality(String), field LowCardinality(String), since DateTime64(3, 'UTC'), time DateTime64(3, 'UTC'), session UInt64, value Float64, quest UInt64
    ) COMMENT 'Each contribution to a metric' CODEC(ZSTD(1)),
    totals Nested
    (
        kind Enum8('session' = 1, 'play', 'stretch', 'board', 'shown', 'accepted', 'submitted', 'abandoned', 'expired', 'stray',
            'metric', 'flag', 'event', 'answer', 'trait', 'feedback', 'assignment', 'loose'),
        name LowCardinality(String), field LowCardinality(String), since DateTime64(3, 'UTC'), time DateTime64(3, 'UTC'),
        count UInt64, total Float64, highest Float64, latest Float64, quests Array(UInt64)
    ) COMMENT 'The details, added up',
    offers Nested
    (
        key UInt64, proposal String, board LowCardinality(String), director LowCardinality(String), time DateTime64(3, 'UTC'), session String,
        position UInt32, quest LowCardinality(String), quest_type LowCardinality(String), propensity Float64,
        fate Enum8('ignored' = 0, 'active', 'submitted', 'abandoned', 'expired', 'lapsed'),
        accepted_at DateTime64(3, 'UTC'), ended_at DateTime64(3, 'UTC')
    ) COMMENT 'The quests on each board that was shown or changed in this page',
    replaces Nested(page UInt32, key UInt64) COMMENT 'The boards of earlier pages whose offers no longer hold',
    stretches Nested
    (
        number UInt32, session String, started_at DateTime64(3, 'UTC'), ended_at DateTime64(3, 'UTC'), events UInt32, playtime Int64
    ) COMMENT 'The parts of sessions, each with no pause and within one day; playtime is in milliseconds',
    remarks Nested
    (
        time DateTime64(3, 'UTC'), session String, question String, answer UInt8, text String
    ) COMMENT 'Survey answers, and feedback, which has no question'
)
ENGINE = ReplacingMergeTree(version)
ORDER BY (player, page)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 1, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0,
    index_granularity = 32, min_bytes_for_wide_part = 100000000
COMMENT 'Each person''s history, a few hundred events to a row, possibly in several versions. Read the views instead.';

CREATE TABLE IF NOT EXISTS exposure_facts
(
    experiment   String COMMENT 'The experiment',
    player       String COMMENT 'The id that the event was sent under',
    key          UInt64 COMMENT 'A hash of the event''s identity',
    version      UInt64 COMMENT 'As in page_facts',
    erased_at    DateTime64(3, 'UTC') COMMENT 'As in page_facts',
    person       String COMMENT 'The person, by the id of their account',
    ids          Array(String) COMMENT 'All the person''s ids',
    time         DateTime64(3, 'UTC') COMMENT 'When it happened',
    received_at  DateTime64(3, 'UTC') COMMENT 'When Questlog received it',
    from_table   Bool COMMENT 'Whether it is a row of a table of players, and not an assignment',
    seen_before  Bool COMMENT 'Whether the person has an earlier event',
    variant      String COMMENT 'The variant',
    session      UInt64 COMMENT 'xxHash64 of its session, or 0',
    context      String COMMENT 'Its context as JSON, or empty',
    numbers Nested(name String, value Float64, boolean Bool) COMMENT 'An assignment''s weights, or a row''s metrics',
    traits Nested(name String, value Float64) COMMENT 'The person''s traits as they were known then'
)
ENGINE = ReplacingMergeTree(version)
ORDER BY (experiment, player, key)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 1, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0,
    index_granularity = 2048
COMMENT 'Every assignment and row of a table of players, possibly in several versions. Read the view assignments instead.';

CREATE TABLE IF NOT EXISTS alias_facts
(
    id          String COMMENT 'One of the two ids: an alias has a row under each',
    player      String COMMENT 'The id that sent it',
    previous    String COMMENT 'The id that it claims',
    received_at DateTime64(3, 'UTC') COMMENT 'When Questlog received it',
    time        DateTime64(3, 'UTC') COMMENT 'When it happened',
    version     UInt64 COMMENT 'As in page_facts'
)
ENGINE = ReplacingMergeTree
ORDER BY (id, player, previous, received_at, time, version)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 1, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0,
    index_granularity = 512
COMMENT 'Every alias, whether or not it stands. Read the view people instead.';

CREATE TABLE IF NOT EXISTS fact_progress
(
    shard      Int32 COMMENT 'A share of the people, or -1 for the row that starts a generation',
    version    UInt64 COMMENT 'The generation plus the sum of target',
    generation UInt64 COMMENT 'When the facts were last started afresh, in Unix nanoseconds',
    format     UInt32 COMMENT 'The version of the reducer that the generation is for',
    shards     UInt32 COMMENT 'How many shards the generation has',
    passive    Array(String) COMMENT 'The passive_events that the generation is for',
    done       Array(Int64) COMMENT 'For each partition, the offset before which all events are in the facts; empty in the first pass',
    target     Array(Int64) COMMENT 'What done will be after the pass under way',
    after      UInt64 COMMENT 'xxHash64 of the last player that it has finished, or 0 if none is under way',
    built      Bool COMMENT 'Whether the shard has ever finished a pass'
)
ENGINE = ReplacingMergeTree(version)
ORDER BY shard
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 5
COMMENT 'How far the reducer has come.';

DROP VIEW IF EXISTS player_logs;
