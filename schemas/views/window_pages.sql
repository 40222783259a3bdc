-- Each window with the pages that it reaches. A page is cut if the window or a pause starts or ends inside it, or if it has
-- to be shared out among the variants of a crossover. trimmed names its totals in which a metric's own window ends.
CREATE OR REPLACE VIEW window_pages AS
SELECT
    window, experiment, player, page, turn, period, started_at, low, high, pauses,
    {paired:Bool} OR arrayExists(edge -> edge > first_at AND edge <= last_at, arrayConcat([low, high], pauses.1, pauses.2)) AS cut,
    arrayFilter(
        (name, edge) -> arrayExists((own, since, time) -> own = name AND since < edge AND time >= edge, `totals.name`, `totals.since`, `totals.time`),
        metric_windows.1, arrayMap(length -> addMilliseconds(started_at, length), metric_windows.2)) AS trimmed,
    `totals.kind`, `totals.name`, `totals.field`, `totals.since`, `totals.time`,
    `totals.count`, `totals.total`, `totals.highest`, `totals.latest`, `totals.quests`,
    `details.kind`, `details.name`, `details.field`, `details.since`, `details.time`, `details.session`, `details.value`, `details.quest`
FROM page_facts FINAL
INNER JOIN player_windows(experiment = {experiment:String}, from = {from:String}, to = {to:String}, paired = {paired:Bool}, overrides = {overrides:String}) AS windows USING (player)
WHERE player IN (SELECT person FROM exposure_facts WHERE ({experiment:String} = '' OR experiment = {experiment:String}) AND NOT from_table)
    AND last_at >= low AND first_at < high
