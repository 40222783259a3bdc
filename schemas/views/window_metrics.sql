-- player_metrics, under the parameters of player_totals.
CREATE OR REPLACE VIEW window_metrics AS
WITH
    -- A player who never sent a metric that others did has 0 for it.
    arrayConcat(arrayZip(names, values), if(table_only, [], arrayMap(name -> (name, 0.), zeroed))) AS candidates
SELECT experiment, variant, player, assigned_at, entry.1 AS metric, entry.2 AS value
FROM (
    SELECT experiment, variant, player, assigned_at, table_only, metrics.name AS names, metrics.value AS values,
        groupUniqArrayArray(arrayFilter((name, zero) -> zero, metrics.name, metrics.zero_if_absent)) OVER (PARTITION BY experiment) AS zeroed
    FROM player_totals(experiment = {experiment:String}, from = {from:String}, to = {to:String}, paired = {paired:Bool}, overrides = {overrides:String})
    WHERE period = 'during' AND excluded = ''
)
ARRAY JOIN arrayFilter((candidate, nth) -> nth = 1 AND NOT isNaN(candidate.2), candidates, arrayEnumerateUniq(candidates.1)) AS entry
SETTINGS max_block_size = 512
