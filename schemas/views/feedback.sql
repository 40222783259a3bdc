CREATE OR REPLACE VIEW feedback
(
    player     String COMMENT 'The player',
    text       String COMMENT 'What they wrote',
    time       DateTime64(3, 'UTC') COMMENT 'When they sent it',
    session    String COMMENT 'The session, or empty',
    experiment String COMMENT 'The experiment that they were in, or empty',
    variant    String COMMENT 'Their variant in it, or empty',
    excluded   String COMMENT 'Why reports leave the player out: staff or switched. Empty if they count'
)
AS SELECT player, JSONExtractString(extra, 'text') AS text, time, session, experiment, variant, excluded
FROM player_remarks
WHERE type = 'feedback'
