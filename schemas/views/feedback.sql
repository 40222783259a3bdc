CREATE OR REPLACE VIEW feedback
(
    player     String COMMENT 'The player',
    text       String COMMENT 'What they wrote',
    time       DateTime64(3, 'UTC') COMMENT 'When they sent it',
    session    String COMMENT 'The session, or empty',
    experiment String COMMENT 'The experiment that they had joined last, of those that had not ended, or empty',
    variant    String COMMENT 'Their variant in it, or empty',
    excluded   String COMMENT 'Why reports leave the player out: staff, listed or switched. Empty if they count',
    variants   Map(String, String) COMMENT 'Their variant in each experiment that they were in'
)
AS SELECT
    player, text, time, session, experiments_in[-1].1 AS experiment, experiments_in[-1].2 AS variant, experiments_in[-1].3 AS excluded,
    mapFromArrays(experiments_in.1, experiments_in.2) AS variants
FROM player_remarks
WHERE question = ''
