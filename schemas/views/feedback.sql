-- A row for each piece of feedback.
CREATE OR REPLACE VIEW feedback
(
    player     String COMMENT 'The player',
    text       String COMMENT 'What they wrote',
    time       DateTime64(3, 'UTC') COMMENT 'When they sent it',
    session    String COMMENT 'The session, or empty',
    experiment String COMMENT 'The experiment that they had joined last, of those that had not ended, or empty',
    variant    String COMMENT 'Their variant in it, or empty',
    excluded   String COMMENT 'Why reports leave the player out, as in assignments. Empty if they count',
    variants   Map(String, String) COMMENT 'Their variant in each experiment that they were in'
)
AS WITH arrayFilter(stint -> stint.1 <= time AND ifNull(time < stint.2, true), stints) AS stints_then
SELECT
    player, remarks.text AS text, remarks.time AS time, remarks.session AS session,
    stints_then[-1].3 AS experiment, stints_then[-1].4 AS variant, stints_then[-1].5 AS excluded, mapFromArrays(stints_then.3, stints_then.4) AS variants
FROM page_facts FINAL
LEFT JOIN (SELECT player, arraySort(groupArray((assigned_at, ends_at, experiment, variant, excluded))) AS stints FROM assignments GROUP BY player) AS joined USING (player)
ARRAY JOIN remarks
WHERE remarks.question = ''
