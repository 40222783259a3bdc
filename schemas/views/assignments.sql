CREATE OR REPLACE VIEW assignments
(
    experiment  String COMMENT 'The experiment',
    variant     String COMMENT 'The player''s first variant in it',
    player      String COMMENT 'The player',
    excluded    String COMMENT 'Why reports leave the player out: staff or switched. Empty if they count',
    assigned_at DateTime64(3, 'UTC') COMMENT 'Their first assignment, or the import of their row in a table of players',
    ends_at     Nullable(DateTime64(3, 'UTC')) COMMENT 'When their events stop counting, if the experiment has an end',
    weights     Map(String, Float64) COMMENT 'The weights logged with that assignment, if any'
)
AS SELECT
    experiment, variant, player, excluded,
    fromUnixTimestamp64Milli(toInt64(joined_at) - 2208988800000, 'UTC') AS assigned_at,
    if(high = bitShiftLeft(toUInt64(1), 44) - 1, NULL, fromUnixTimestamp64Milli(toInt64(high) - 2208988800000, 'UTC')) AS ends_at,
    mapFromArrays(weight_names, weight_values) AS weights
FROM player_windows(experiment = '', from = '', to = '', paired = false, overrides = '')
WHERE period = 'during'
