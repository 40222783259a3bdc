-- For a crossover: each time that a person changed variant. What no session settles goes to the one whose turn it is.
CREATE OR REPLACE VIEW crossover_turns AS
SELECT career, change.1 AS since, change.2 AS owner
FROM (
    SELECT cityHash64(experiment, person) AS career, arrayJoin(arrayCompact(a -> a.2, arraySort(groupArray((time, variant))))) AS change
    FROM exposure_facts FINAL
    WHERE {paired:Bool} AND ({experiment:String} = '' OR experiment = {experiment:String}) AND NOT from_table
    GROUP BY career
)
