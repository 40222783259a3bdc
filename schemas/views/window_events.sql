-- What a metric written in SQL reads: the view events, cut as player_totals cuts it. turn is the variant, if paired.
CREATE OR REPLACE VIEW window_events AS
SELECT id, type, time, received_at, player, stored.session AS session, extra, sent_time, partition, offset,
    stored.person AS person, turn, period, started_at
FROM (
    SELECT events.*, person, turn, period, started_at, cityHash64(experiment, person) AS career
    FROM events
    INNER JOIN (
        SELECT experiment, player AS person, id AS id_used, turn, period, started_at, low, high, pauses
        FROM player_windows(experiment = {experiment:String}, from = {from:String}, to = {to:String}, paired = {paired:Bool}, overrides = {overrides:String}) AS windows
        INNER JOIN (SELECT DISTINCT person AS player, arrayJoin(ids) AS id FROM exposure_facts FINAL WHERE {experiment:String} = '' OR experiment = {experiment:String}) AS ids USING (player)
    ) AS spans ON player = id_used
    WHERE player IN (SELECT arrayJoin(ids) FROM exposure_facts WHERE {experiment:String} = '' OR experiment = {experiment:String})
        AND time >= low AND time < high AND NOT arrayExists(pause -> time >= pause.1 AND time < pause.2, pauses)
) AS stored
-- The rest is for a crossover. An event that names no session is in the one around it.
ASOF LEFT JOIN (
    SELECT player AS person, session, started_at AS since, ended_at FROM sessions WHERE {paired:Bool} AND session != ''
) AS around ON around.person = stored.person AND around.since <= time
LEFT JOIN crossover_sessions(experiment = {experiment:String}, paired = {paired:Bool}) AS own
    ON own.career = stored.career AND own.session = xxHash64(if(stored.session = '' AND time <= around.ended_at, around.session, stored.session))
ASOF LEFT JOIN crossover_turns(experiment = {experiment:String}, paired = {paired:Bool}) AS latest_turn ON latest_turn.career = stored.career AND latest_turn.since <= time
WHERE NOT {paired:Bool} OR turn = if(own.owner != '', own.owner, latest_turn.owner)
