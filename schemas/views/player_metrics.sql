CREATE OR REPLACE VIEW player_metrics
(
    experiment String COMMENT 'The experiment',
    variant    String COMMENT 'The player''s variant',
    player     String COMMENT 'A player who counts: not staff or excluded, and never switched',
    metric     String COMMENT 'A built-in metric, one that the config defines by event, a metric event''s name or a column of a table of players. A player with no value has no row',
    value      Float64 COMMENT 'The player''s value, before any cap; a boolean is 0 or 1'
)
AS SELECT experiment, variant, player, metric, value
FROM window_metrics(experiment = '', from = '', to = '', paired = false, overrides = '')
SETTINGS optimize_and_compare_chain = 0, query_plan_join_swap_table = 0
