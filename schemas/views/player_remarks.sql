-- What players said, each with the experiment that they had joined last and that had not ended.
CREATE OR REPLACE VIEW player_remarks AS
WITH arrayLast(stint -> stint.1 <= time AND ifNull(time < stint.2, true), stints) AS stint
SELECT player, time, session, type, names, numbers, extra, sent_time, id, stint.3 AS experiment, stint.4 AS variant, stint.5 AS excluded
FROM (SELECT * FROM event_log FINAL WHERE type IN ('survey_response', 'feedback')) AS said
LEFT JOIN (
    SELECT player, arraySort(groupArray((assigned_at, ends_at, experiment, variant, excluded))) AS stints
    FROM assignments
    GROUP BY player
) AS joined USING (player)
