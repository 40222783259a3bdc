CREATE OR REPLACE VIEW assignments
(
    experiment  String COMMENT 'The experiment',
    variant     String COMMENT 'The player''s first variant in it',
    player      String COMMENT 'The player',
    excluded    String COMMENT 'Why reports leave the player out: staff, listed or switched. Empty if they count',
    assigned_at DateTime64(3, 'UTC') COMMENT 'Their first assignment since its start, or the import of their row in a table of players',
    ends_at     Nullable(DateTime64(3, 'UTC')) COMMENT 'When their events stop counting, if the experiment has an end',
    weights     Map(String, Float64) COMMENT 'The weights logged with that assignment, if any',
    context     String COMMENT 'The context logged with it, as a JSON object, or empty'
)
AS SELECT
    experiment, variant, player, excluded, joined_at AS assigned_at,
    nullIf(participants.ends_at, toDateTime64('2299-12-31 23:59:59.999', 3, 'UTC')) AS ends_at,
    assigned_weights AS weights, context
FROM participants(experiment = '', to = '', paired = false, overrides = '') AS participants
