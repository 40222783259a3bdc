CREATE OR REPLACE VIEW survey_answers
(
    player     String COMMENT 'The player',
    question   String COMMENT 'The question',
    value      UInt8 COMMENT 'The player''s last answer to it in this experiment, from 1 (strongly disagree) to 5',
    time       DateTime64(3, 'UTC') COMMENT 'When they gave it',
    experiment String COMMENT 'The experiment that they were in, or empty',
    variant    String COMMENT 'Their variant in it, or empty',
    excluded   String COMMENT 'Why reports leave the player out: staff or switched. Empty if they count'
)
AS SELECT player, question, last.5 AS value, last.1 AS time, experiment, variant, excluded
FROM (
    SELECT player, names[1] AS question, experiment, variant, excluded, max((time, length(id), sent_time, id, toUInt8(numbers[1]))) AS last
    FROM player_remarks
    WHERE type = 'survey_response'
    GROUP BY player, question, experiment, variant, excluded
)
