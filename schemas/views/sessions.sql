-- A row for each session that has play.
CREATE OR REPLACE VIEW sessions
(
    player           String COMMENT 'The player',
    session          String COMMENT 'The session''s id, or empty for play that named none',
    started_at       DateTime64(3, 'UTC') COMMENT 'The time of its first play',
    ended_at         DateTime64(3, 'UTC') COMMENT 'The time of its last',
    playtime_minutes Float64 COMMENT 'What it adds to the player''s playtime: no gap of 30 minutes, and nothing that another session has counted',
    events           UInt64 COMMENT 'How many of its events are play',
    context          String COMMENT 'The context of its session_start as JSON, or empty'
)
AS SELECT
    player, stretches.session AS session, min(stretches.started_at) AS started_at, max(stretches.ended_at) AS ended_at,
    sum(stretches.playtime) / 60000 AS playtime_minutes, sum(stretches.events) AS events,
    argMinIf(stretches.context, stretches.started_at, stretches.context != '') AS context
FROM page_facts FINAL
ARRAY JOIN stretches
GROUP BY player, stretches.number, session
