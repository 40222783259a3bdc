-- What players said, each with the experiments that they were in, in the order that they joined them.
CREATE OR REPLACE VIEW player_remarks AS
SELECT
    player, remarks.time AS time, remarks.session AS session, remarks.question AS question, remarks.answer AS answer, remarks.text AS text,
    position,
    arrayMap(stint -> (stint.3, stint.4, stint.5), arrayFilter(stint -> stint.1 <= time AND ifNull(time < stint.2, true), stints)) AS experiments_in
FROM page_facts FINAL
LEFT JOIN (
    SELECT player, arraySort(groupArray((assigned_at, ends_at, experiment, variant, excluded))) AS stints
    FROM assignments
    GROUP BY player
) AS joined USING (player)
ARRAY JOIN remarks, arrayEnumerate(remarks.time) AS position
