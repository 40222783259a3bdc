-- player_metrics, under the parameters of player_totals.
CREATE OR REPLACE VIEW window_metrics AS
SELECT experiment, variant, player, assigned_at, metric, if(has(names, metric), values[indexOf(names, metric)], 0) AS value
FROM (
    SELECT experiment, variant, player, assigned_at, table_only, metrics.name AS names, metrics.value AS values
    FROM player_totals(experiment = {experiment:String}, from = {from:String}, to = {to:String}, paired = {paired:Bool}, overrides = {overrides:String})
    WHERE period = 'during' AND excluded = ''
) AS players
-- A player who never sent a metric that others did has 0 for it. The row for no metric stands for those that they have.
LEFT JOIN (
    SELECT DISTINCT experiment, arrayJoin(arrayPushBack(arrayFilter((name, zero) -> zero, metrics.name, metrics.zero_if_absent), '')) AS zeroed
    FROM player_totals(experiment = {experiment:String}, from = {from:String}, to = {to:String}, paired = {paired:Bool}, overrides = {overrides:String})
    WHERE period = 'during' AND excluded = ''
) AS sent USING (experiment)
ARRAY JOIN multiIf(zeroed = '', names, table_only OR has(names, zeroed), [], [zeroed]) AS metric
WHERE NOT isNaN(value)
SETTINGS optimize_and_compare_chain = 0, query_plan_join_swap_table = 0
