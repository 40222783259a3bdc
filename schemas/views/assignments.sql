-- A row for each player in an experiment.
CREATE OR REPLACE VIEW assignments
(
    experiment  String COMMENT 'The experiment',
    variant     String COMMENT 'The variant that the player counts under',
    player      String COMMENT 'The player',
    excluded    String COMMENT 'Why reports leave the player out: staff, listed, override, switched, stray, layer, unanswered or late. Empty if they count',
    assigned_at DateTime64(3, 'UTC') COMMENT 'When their events start to count, or the import of their row in a table of players',
    ends_at     Nullable(DateTime64(3, 'UTC')) COMMENT 'When their events stop counting, if the experiment has an end',
    weights     Map(String, Float64) COMMENT 'The weights logged with their assignment, if any',
    context     String COMMENT 'The context logged with it, as a JSON object, or empty',
    traits      Map(String, Float64) COMMENT 'Their traits as they were known then'
)
AS SELECT experiment, variant, player, excluded, assigned_at, ends_at, weights, context, traits
FROM (
    SELECT experiment::String AS experiment, variant::String AS variant, player, excluded::String AS excluded, assigned_at, context,
        mapFromArrays(`weights.name`, `weights.value`) AS weights, mapFromArrays(`traits.name`, `traits.value`) AS traits
    FROM player_results FINAL
    WHERE experiment != '' AND digest != 0
) AS players
LEFT JOIN (SELECT experiment, ends_at FROM latest_results FINAL) AS ends USING (experiment)
