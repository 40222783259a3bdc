-- A row for each span of a person's time that a report measures: what happens from low and before high,
-- outside pauses. It takes the parameters of player_totals. Paired, a person has one for each of their variants.
-- Otherwise they have one from their first assignment, and one for the 14 days before it if they did anything by then.
CREATE OR REPLACE VIEW player_windows AS
SELECT
    cityHash64(experiment, player, turn, period) AS window,
    experiment, player, turn, period, started_at,
    if(period = 'before', addSeconds(started_at, -14 * 86400),
        greatest(if({paired:Bool}, start, started_at), ifNull(parseDateTime64BestEffortOrNull({from:String}, 3, 'UTC'), start))) AS low,
    if(period = 'before', started_at, until) AS high,
    if(period = 'before', [], experiment_pauses) AS pauses,
    if(period = 'before', [], limits) AS metric_windows
FROM (
    SELECT
        experiment, person AS player, if({paired:Bool}, variant, '') AS turn, min(time) AS started_at,
        arrayJoin(if(min(seen_before) AND NOT {paired:Bool}, ['during', 'before'], ['during'])) AS period,
        any(rules.start) AS start, any(rules.until) AS until, any(pauses) AS experiment_pauses, any(rules.limits) AS limits
    FROM exposure_facts FINAL
    INNER JOIN (
        -- For each metric with a window of its own: the name of its tallies, and the window in milliseconds.
        SELECT experiment, start, until, pauses,
            arrayMap(metric -> (if(metric.2.event = '', metric.1, metric.2.event), toInt64(metric.2.window * 1000)), arrayFilter(metric -> metric.2.window > 0, metrics)) AS limits
        FROM experiment_rules(experiment = {experiment:String}, to = {to:String}, overrides = {overrides:String})
    ) AS rules USING (experiment)
    WHERE ({experiment:String} = '' OR experiment = {experiment:String}) AND NOT from_table AND time >= rules.start AND time < rules.until
    GROUP BY experiment, player, turn
)
