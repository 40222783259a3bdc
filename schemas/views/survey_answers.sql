CREATE OR REPLACE VIEW survey_answers
(
    player     String COMMENT 'The player',
    question   String COMMENT 'The question',
    value      UInt8 COMMENT 'The player''s last answer to it in this experiment, from 1 (strongly disagree) to 5',
    time       DateTime64(3, 'UTC') COMMENT 'When they gave it',
    experiment String COMMENT 'The experiment that they were in, or empty',
    variant    String COMMENT 'Their variant in it, or empty',
    excluded   String COMMENT 'Why reports leave the player out: staff, listed or switched. Empty if they count'
)
AS SELECT player, question, argMax(answer, (said.time, position)) AS value, max(said.time) AS time, stint.1 AS experiment, stint.2 AS variant, stint.3 AS excluded
FROM player_remarks AS said
LEFT ARRAY JOIN experiments_in AS stint
WHERE question != ''
GROUP BY player, question, stint
