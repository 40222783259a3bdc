-- For a crossover: the sessions in which just one variant was assigned, and which are therefore that variant's.
CREATE OR REPLACE VIEW crossover_sessions AS
SELECT cityHash64(experiment, person) AS career, session, any(variant) AS owner
FROM exposure_facts FINAL
WHERE {paired:Bool} AND ({experiment:String} = '' OR experiment = {experiment:String}) AND NOT from_table AND session != 0
GROUP BY career, session
HAVING uniqExact(variant) = 1
