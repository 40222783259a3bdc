-- A row for each player and day, in UTC, on which they played.
CREATE OR REPLACE VIEW player_days
(
    player           String COMMENT 'The player',
    day              Date32 COMMENT 'A day, in UTC, on which they played',
    sessions         UInt64 COMMENT 'The sessions with play on that day',
    playtime_minutes Float64 COMMENT 'Their playtime. The time between two events counts on the day of the second',
    events           UInt64 COMMENT 'How many of their events were play'
)
AS SELECT
    player, toDate32(stretches.started_at) AS day, uniqExact(stretches.number) AS sessions,
    sum(stretches.playtime) / 60000 AS playtime_minutes, sum(stretches.events) AS events
FROM page_facts FINAL
ARRAY JOIN stretches
GROUP BY player, day
