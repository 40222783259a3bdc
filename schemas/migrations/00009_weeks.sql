-- +goose NO TRANSACTION
-- +goose Up

-- The reducer fills the facts again from event_log, and the refresh of reports fills the last two tables.

ALTER TABLE page_facts
    DROP COLUMN IF EXISTS details, DROP COLUMN IF EXISTS totals, DROP COLUMN IF EXISTS offers, DROP COLUMN IF EXISTS seen_at, DROP COLUMN IF EXISTS joined;

-- ClickHouse groups by one key six times as fast as by three.
ALTER TABLE page_facts
    ADD COLUMN IF NOT EXISTS `fates.quest` Array(LowCardinality(String)) COMMENT 'A quest, its type and a board, parted by NUL',
    ADD COLUMN IF NOT EXISTS `fates.fate` Array(Enum8('ignored' = 0, 'active', 'submitted', 'abandoned', 'expired', 'lapsed')),
    ADD COLUMN IF NOT EXISTS `fates.offers` Array(Int32) COMMENT 'How many of the page''s offers came to that fate, less those that it replaces',
    ADD COLUMN IF NOT EXISTS `fates.last_at` Array(DateTime64(3, 'UTC'));

ALTER TABLE page_facts
    ADD COLUMN IF NOT EXISTS `stretches.context` Array(String) COMMENT 'The context of its first session_start as JSON, or empty';

ALTER TABLE page_facts MODIFY SETTING default_compression_codec = 'ZSTD(1)';

ALTER TABLE page_facts
    ADD COLUMN IF NOT EXISTS `boards.key` Array(UInt32) COMMENT 'Numbers the boards that were shown or changed in this page',
    ADD COLUMN IF NOT EXISTS `boards.proposal` Array(String),
    ADD COLUMN IF NOT EXISTS `boards.name` Array(LowCardinality(String)),
    ADD COLUMN IF NOT EXISTS `boards.director` Array(LowCardinality(String)),
    ADD COLUMN IF NOT EXISTS `boards.time` Array(DateTime64(3, 'UTC')) CODEC(Delta, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS `boards.session` Array(String),
    ADD COLUMN IF NOT EXISTS `boards.offers` Array(Array(Tuple(
        quest LowCardinality(String), quest_type LowCardinality(String), propensity Float64,
        fate Enum8('ignored' = 0, 'active', 'submitted', 'abandoned', 'expired', 'lapsed'),
        accepted_at DateTime64(3, 'UTC'), ended_at DateTime64(3, 'UTC')))) COMMENT 'The quests on it, in order';

ALTER TABLE fact_progress
    ADD COLUMN IF NOT EXISTS owed Array(UInt64) COMMENT 'xxHash64 of the people whose long histories are yet to be folded again',
    ADD COLUMN IF NOT EXISTS owed_since UInt64 COMMENT 'The version of the pass that left the first of them';

ALTER TABLE exposure_facts
    ADD COLUMN IF NOT EXISTS source UInt8 COMMENT 'On whose word an assignment rests: 0 if it was stated, 1 if Questlog served it, and 2 if a game only claims it',
    ADD COLUMN IF NOT EXISTS from_game Bool COMMENT 'Whether it came with a game''s key',
    ADD COLUMN IF NOT EXISTS answer Enum8('' = 0, 'missed', 'received') COMMENT 'Set if it is no assignment, but the game''s word on whether it had the answer to its request';

-- Reports read a span of weeks and a range of people, and of the studio's own events only the types that they need.
-- What every report reads is left in LZ4, which unpacks several times as fast as ZSTD.
CREATE TABLE IF NOT EXISTS week_facts
(
    type      LowCardinality(String) COMMENT 'A type of event, or empty for what all types add to the built-in metrics',
    day       Int32 COMMENT 'The first of its seven days in UTC, counted from 1970. The lowest has a row for each person, which says which of their rows are in use',
    player    String COMMENT 'The person, by the id of their account' CODEC(ZSTD(1)),
    page      UInt32 COMMENT 'The page of their history that it is a part of' CODEC(ZSTD(1)),
    version   UInt64 COMMENT 'As in page_facts' CODEC(ZSTD(1)),
    erased_at DateTime64(3, 'UTC') COMMENT 'As in page_facts' CODEC(ZSTD(1)),
    outline   String COMMENT 'The times and sessions of its sittings, or of its events' CODEC(LZ4),
    totals    String COMMENT 'The tallies of each sitting, added up' CODEC(LZ4),
    details   String COMMENT 'Those tallies one by one' CODEC(ZSTD(1)),
    fields    String COMMENT 'The fields of its events' CODEC(LZ4)
)
ENGINE = ReplacingMergeTree(version)
ORDER BY (type, day, player, page)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 1, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0,
    index_granularity = 512, min_compress_block_size = 4096, min_bytes_for_wide_part = 100000000
COMMENT 'What metrics are made of, packed, possibly in several versions. Read the view player_metrics instead.';

CREATE TABLE IF NOT EXISTS sealed_facts
(
    player    String COMMENT 'The id that the events were sent under' CODEC(ZSTD(3)),
    day       Int32 COMMENT 'The first of the 32 days in UTC that it covers, counted from 1970' CODEC(ZSTD(3)),
    types     Array(LowCardinality(String)) COMMENT 'The types of its events' CODEC(ZSTD(3)),
    version   UInt64 COMMENT 'When they were sealed, in Unix nanoseconds' CODEC(ZSTD(3)),
    erased_at DateTime64(3, 'UTC') COMMENT 'As in page_facts' CODEC(ZSTD(3)),
    events    String COMMENT 'The events, packed, after a byte that has the version of the packing' CODEC(ZSTD(9))
)
ENGINE = ReplacingMergeTree(version)
ORDER BY (player, day)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 1, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0,
    index_granularity = 128, min_bytes_for_wide_part = 100000000
COMMENT 'Old events, cut down to what facts are made of. Once event_log has lost them, this cannot be made again.';

CREATE TABLE IF NOT EXISTS player_results
(
    experiment  LowCardinality(String) COMMENT 'The experiment. Under the empty one are those whom the config in force leaves out of everything',
    player      String COMMENT 'The person, by the id of their account',
    version     UInt64 COMMENT 'When the refresh that wrote it began, in Unix nanoseconds',
    digest      UInt64 COMMENT 'A hash of the rest, or 0 if they are no longer in the experiment',
    variant     LowCardinality(String) COMMENT 'Their variant',
    excluded    LowCardinality(String) COMMENT 'Why reports leave them out, or empty',
    from_table  Bool COMMENT 'Whether they are known only from a table of players',
    assigned_at DateTime64(3, 'UTC') COMMENT 'When their events start to count',
    context     String COMMENT 'The context of their assignment as JSON, or empty',
    weights Nested(name LowCardinality(String), value Float64) COMMENT 'The weights logged with it',
    traits Nested(name LowCardinality(String), value Float64) COMMENT 'Their traits as they were known then',
    metrics Nested(name LowCardinality(String), value Float64) COMMENT 'Their values, but for the zeros that latest_results lists',
    samples Nested(name LowCardinality(String), value Float64) COMMENT 'The value of each event behind a percentile'
)
ENGINE = ReplacingMergeTree(version)
ORDER BY (experiment, player)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 1, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0,
    min_bytes_for_wide_part = 100000000
COMMENT 'Each player as the latest report has them, possibly in several versions. Read the views assignments and player_metrics instead.';

CREATE TABLE IF NOT EXISTS latest_results
(
    experiment  String COMMENT 'The experiment. The row of the empty one says when all were last found to be current',
    version     UInt64 COMMENT 'When the refresh that wrote it began, in Unix nanoseconds',
    computed_at DateTime64(3, 'UTC') COMMENT 'When the report was computed',
    basis       String COMMENT 'The facts and the config that it follows from, as JSON',
    listing     String COMMENT 'What a list of experiments says of it, as JSON',
    ends_at     Nullable(DateTime64(3, 'UTC')) COMMENT 'When its events stop counting, if they do',
    pauses Nested(`from` DateTime64(3, 'UTC'), until DateTime64(3, 'UTC')) COMMENT 'The times before that in which they do not count',
    zeroed      Array(String) COMMENT 'The metrics that are 0 for a player who has no other value',
    figures Nested
    (
        section LowCardinality(String), metric LowCardinality(String), variant LowCardinality(String), figure LowCardinality(String),
        value Nullable(Float64), text String
    ) COMMENT 'The report'
)
ENGINE = ReplacingMergeTree(version)
ORDER BY experiment
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 5, index_granularity = 16
COMMENT 'The latest report of each experiment, possibly in several versions. Read the views experiment_results and experiments instead.';
