-- The tallies that count in each window: a page's totals or, where it is cut or trimmed, its details.
-- A tally counts if all of it, from since to time, is inside the window.
CREATE OR REPLACE VIEW window_tallies AS
WITH
tallies AS (
    SELECT window, experiment, period, started_at, low, high, pauses, position,
        kind, name, field, since, time, count, total, highest, latest, quests, true AS owned, true AS all_owned
    FROM window_pages(experiment = {experiment:String}, from = {from:String}, to = {to:String}, paired = {paired:Bool}, overrides = {overrides:String})
    ARRAY JOIN `totals.kind` AS kind, `totals.name` AS name, `totals.field` AS field, `totals.since` AS since, `totals.time` AS time,
        `totals.count` AS count, `totals.total` AS total, `totals.highest` AS highest, `totals.latest` AS latest, `totals.quests` AS quests,
        arrayEnumerate(`totals.kind`) AS position
    WHERE NOT cut AND NOT has(trimmed, name)

    UNION ALL

    SELECT window, experiment, period, started_at, low, high, pauses, position,
        kind, name, field, detail.since, time, 1, value, value, value, if(quest = 0, [], [quest]),
        NOT {paired:Bool} OR turn = if(own.owner != '', own.owner, latest_turn.owner) AS owned,
        NOT {paired:Bool} OR owned AND (own.owner != '' OR latest_turn.since <= detail.since)
    FROM (
        SELECT window, experiment, period, started_at, low, high, pauses, position, kind, name, field, since, time, session, value, quest,
            turn, cityHash64(experiment, player) AS career,
            -- Play belongs to where it arrives, and a quest to where it was shown.
            if(kind = 'play', time, since) AS placed_at
        FROM window_pages(experiment = {experiment:String}, from = {from:String}, to = {to:String}, paired = {paired:Bool}, overrides = {overrides:String})
        ARRAY JOIN `details.kind` AS kind, `details.name` AS name, `details.field` AS field, `details.since` AS since, `details.time` AS time,
            `details.session` AS session, `details.value` AS value, `details.quest` AS quest, arrayEnumerate(`details.kind`) AS position
        -- The second condition lets ClickHouse skip the details of all other pages.
        WHERE (cut OR has(trimmed, name)) AND (player, page) IN (
            SELECT player, page FROM window_pages(experiment = {experiment:String}, from = {from:String}, to = {to:String}, paired = {paired:Bool}, overrides = {overrides:String})
            WHERE cut OR notEmpty(trimmed))
    ) AS detail
    LEFT JOIN crossover_sessions(experiment = {experiment:String}, paired = {paired:Bool}) AS own ON own.career = detail.career AND own.session = detail.session
    ASOF LEFT JOIN crossover_turns(experiment = {experiment:String}, paired = {paired:Bool}) AS latest_turn ON latest_turn.career = detail.career AND latest_turn.since <= placed_at
)
SELECT
    window, experiment, period, started_at, position, name, field, since, time, count, highest, latest, quests,
    all_owned AND since >= low AND time < high AND NOT arrayExists(pause -> since < pause.2 AND time >= pause.1, pauses) AS inside,
    -- Play that comes from outside the window starts a session in it.
    if(tallies.kind = 'play' AND NOT inside, CAST('session', toTypeName(tallies.kind)), tallies.kind) AS kind,
    if(tallies.kind = 'play' AND NOT inside, 1, tallies.total) AS total
FROM tallies
WHERE inside
    OR owned AND tallies.kind = 'play' AND time >= low AND time < high AND NOT arrayExists(pause -> time < pause.2 AND time >= pause.1, pauses)
    OR owned AND tallies.kind = 'stretch' AND time >= low AND since < high
