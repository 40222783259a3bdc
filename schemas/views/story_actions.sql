-- A row for each step of a trace of a story.
CREATE OR REPLACE VIEW story_actions
(
    story       LowCardinality(String) COMMENT 'The id of the story',
    version     String COMMENT 'The version that was played, if the game said',
    player      String COMMENT 'The id that it was sent under; the view people gives the person',
    session     String COMMENT 'The session, or empty',
    trace       String COMMENT 'The playthrough; with player, it identifies one',
    step        Int64 COMMENT 'Its place in the trace, from 0',
    verb        String COMMENT 'What the player did, such as take or choose',
    args        Array(String) COMMENT 'What they did it to',
    at          String COMMENT 'The passage of a start or a Twine link, or empty',
    time        DateTime64(3, 'UTC') COMMENT 'When it happened',
    received_at DateTime64(3, 'UTC') COMMENT 'When Questlog received it',
    id          String COMMENT 'The id of the event',
    partition   Int32 COMMENT 'Its Kafka partition',
    offset      Int64 COMMENT 'Its offset in that partition',
    `index`     Nullable(Int64) COMMENT 'The place of the choice among those offered, from 0',
    offered     Array(String) COMMENT 'The choices that were shown, if the game said',
    variables   String COMMENT 'The story''s variables then, as JSON, or empty',
    seed        Nullable(Int64) COMMENT 'The seed of the story''s random numbers, on the first step',
    flow        String COMMENT 'An ink flow, or empty for the default',
    branch      String COMMENT 'The stretch that the step is numbered in, as after loading a save'
)
AS SELECT story, JSONExtractString(extra, 'version') AS version, player, session,
    JSONExtractString(extra, 'trace') AS trace, JSONExtractInt(extra, 'step') AS step,
    JSONExtractString(extra, 'verb') AS verb, JSONExtract(extra, 'args', 'Array(String)') AS args,
    JSONExtractString(extra, 'at') AS at, time, received_at, id, partition, offset,
    if(JSONType(extra, 'index') IN ('Int64', 'UInt64', 'Double'), JSONExtractInt(extra, 'index'), NULL) AS `index`,
    JSONExtract(extra, 'offered', 'Array(String)') AS offered,
    if(JSONType(extra, 'variables') = 'Object', JSONExtractRaw(extra, 'variables'), '') AS variables,
    if(JSONType(extra, 'seed') IN ('Int64', 'UInt64', 'Double'), JSONExtractInt(extra, 'seed'), NULL) AS seed,
    JSONExtractString(extra, 'flow') AS flow, JSONExtractString(extra, 'branch') AS branch
FROM event_log FINAL
WHERE type = 'story_action'
