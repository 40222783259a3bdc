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
WHERE type = 'story_action'
