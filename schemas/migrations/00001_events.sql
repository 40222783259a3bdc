-- +goose NO TRANSACTION
-- +goose Up

-- Not partitioned: game clocks can be absurd, and copies of an event must meet in one partition to collapse.
-- New parts are synced, so those that they replace can go at once, and an erased player with them.
CREATE TABLE IF NOT EXISTS event_log
(
    player      String COMMENT 'The player',
    id          String COMMENT 'The id that the sender gave the event',
    sent_time   DateTime64(3, 'UTC') COMMENT 'The time as sent; with player and id, the identity of the event' CODEC(Delta, LZ4),
    time        DateTime64(3, 'UTC') COMMENT 'When it happened, corrected for the sender''s clock if it sent sent_at' CODEC(Delta, LZ4),
    received_at DateTime64(3, 'UTC') COMMENT 'When Questlog received it' CODEC(Delta, LZ4),
    type        LowCardinality(String) COMMENT 'What happened',
    session     String COMMENT 'The session, or empty',
    experiment  String COMMENT 'The experiment of an assignment, a board or a player_row',
    variant     String COMMENT 'The variant of an assignment, a board or a player_row',
    proposal    String COMMENT 'The board shown, or the one that an accept names',
    quest       String COMMENT 'The quest accepted, submitted, abandoned or expired',
    quest_ids   Array(String) COMMENT 'The quests on a board, in order',
    quest_types Array(String) COMMENT 'The types of quest_ids',
    names       Array(String) COMMENT 'A metric''s name, a survey question, a profile''s traits, the variants of an assignment''s weights or a player_row''s metrics',
    numbers     Array(Float64) COMMENT 'The values of names; a boolean is 0 or 1, and a null in a player_row is NaN',
    booleans    Array(UInt8) COMMENT '1 where the value of names was sent as a boolean',
    story       String COMMENT 'The story of a story_action',
    extra       String COMMENT 'Every field but id, type, time, player and session, as a JSON object',
    partition   Int32 COMMENT 'The Kafka partition that it was read from',
    offset      Int64 COMMENT 'Its offset in that partition' CODEC(Delta, LZ4),
    precedence  UInt64 MATERIALIZED bitNot(toUInt64(offset)) COMMENT 'Falls as the offset rises, so that the first copy wins' CODEC(T64, LZ4)
)
ENGINE = ReplacingMergeTree(precedence)
ORDER BY (player, sent_time, id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 1, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0
COMMENT 'Every event, possibly more than once. Read the view events instead.';

CREATE TABLE IF NOT EXISTS reject_log
(
    received_at DateTime64(3, 'UTC') COMMENT 'When Questlog received it',
    source      String COMMENT 'Where it came from: a request, a file and line, or the topic',
    player      String COMMENT 'The player, if one could be read',
    reason      String COMMENT 'Why it was refused',
    raw         String COMMENT 'The bytes as sent, or their first 64 KiB',
    size        Int64 COMMENT 'How many bytes were sent',
    partition   Int32 COMMENT 'The Kafka partition that it was read from',
    offset      Int64 COMMENT 'Its offset in that partition'
)
ENGINE = ReplacingMergeTree
ORDER BY (received_at, partition, offset)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 1, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0
COMMENT 'Everything that was refused, possibly more than once. Read the view rejects instead.';
