-- How far each experiment's data reach. Silence means that a player left only while someone was listening.
-- That is until now if most players' assignments arrived as they happened. For an export it is until the last
-- event, leaving out the 1% of players (at least one, among three or more) whose clocks say the latest.
CREATE OR REPLACE VIEW experiment_reach AS
SELECT
    experiment,
    if(avg(heard_live) > 0.5, now64(3, 'UTC'),
        arrayReverseSort(groupArray(last_seen))[1 + if(count() < 3, 0, toUInt64(ceil(count() / 100)))]) AS observed_until
FROM (
    SELECT experiment, any(live) AS heard_live,
        -- Once the experiment is over and the player has joined another, what they do is that one's data.
        greatest(any(until), minIfOrNull(first_at, first_at > assigned_at AND arrayExists(other -> other != experiment, joined))) AS moved_on,
        countIf(first_at > assigned_at AND arrayExists(other -> other != experiment, joined)) = 0 AS stayed,
        arrayMax(arrayFilter(seen -> stayed OR seen < moved_on, groupArray(if(seen_at <= now64(3), seen_at, first_at)))) AS last_seen
    FROM page_facts FINAL
    INNER JOIN (
        SELECT experiment, person AS player, min(time) AS assigned_at, argMin(abs(dateDiff('second', time, received_at)) < 3600, time) AS live, any(rules.until) AS until
        FROM exposure_facts FINAL
        INNER JOIN experiment_rules(experiment = {experiment:String}, to = {to:String}, overrides = {overrides:String}) AS rules USING (experiment)
        WHERE ({experiment:String} = '' OR experiment = {experiment:String}) AND NOT from_table
        GROUP BY experiment, person
    ) AS assigned USING (player)
    -- A time yet to come is a wrong clock.
    WHERE player IN (SELECT person FROM exposure_facts WHERE ({experiment:String} = '' OR experiment = {experiment:String}) AND NOT from_table) AND events > 0 AND first_at <= now64(3)
    GROUP BY experiment, player
)
GROUP BY experiment
