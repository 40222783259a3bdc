-- A row for each player's last answer to a question, in each experiment.
CREATE OR REPLACE VIEW survey_answers
(
    player     String COMMENT 'The player',
    question   String COMMENT 'The question',
    value      UInt8 COMMENT 'The player''s last answer to it in this experiment, from 1 (strongly disagree) to 5',
    time       DateTime64(3, 'UTC') COMMENT 'When they gave it',
    experiment String COMMENT 'The experiment that they were in, or empty',
    variant    String COMMENT 'Their variant in it, or empty',
    excluded   String COMMENT 'Why reports leave the player out, as in assignments. Empty if they count'
)
AS SELECT player, question, argMax(answer, (said_at, position)) AS value, max(said_at) AS time, stint.3 AS experiment, stint.4 AS variant, stint.5 AS excluded
FROM (
    SELECT player, remarks.question AS question, remarks.answer AS answer, remarks.time AS said_at, position
    FROM page_facts FINAL
    ARRAY JOIN remarks, arrayEnumerate(remarks.time) AS position
    WHERE question != ''
) AS answers
LEFT JOIN (SELECT player, arraySort(groupArray((assigned_at, ends_at, experiment, variant, excluded))) AS stints FROM assignments GROUP BY player) AS joined USING (player)
LEFT ARRAY JOIN arrayFilter(one -> one.1 <= said_at AND ifNull(said_at < one.2, true), stints) AS stint
GROUP BY player, question, experiment, variant, excluded
