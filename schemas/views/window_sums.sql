-- The tallies of each window, added up by family and subject: a quest type, a metric, a question and so on.
-- The five kinds of tally about quests are the family 'shown', and whatever makes a metric is 'metric'.
CREATE OR REPLACE VIEW window_sums AS
SELECT
    window,
    if(metric != '', CAST('metric', toTypeName(kind)), sorted.family) AS family,
    if(metric != '', metric, sorted.name) AS subject,
    max(definitions.aggregate) AS how,
    min(kind = 'flag') AS boolean,
    sum(count) AS tallied,
    sum(total) AS summed,
    max(highest) AS greatest,
    argMax(latest, age * 500000 + position) AS last,
    sumIf(total, kind = 'shown') AS shown,
    sumIf(total, kind = 'accepted') AS accepted,
    sumIf(total, kind = 'submitted') AS submitted,
    sumIf(total, kind = 'abandoned') AS abandoned,
    sumIf(total, kind = 'expired') AS expired,
    groupArrayArray(quests) AS quests_seen,
    max(age >= 86400000 AND first_age < 2 * 86400000) AS on_day_1,
    max(age >= 7 * 86400000 AND first_age < 8 * 86400000) AS on_day_7,
    max(sorted.name != sorted.experiment AND age > 0) AS elsewhere,
    groupArrayIf(time, kind = 'feedback') AS times
FROM (
    SELECT *,
        multiIf(kind IN ('accepted', 'submitted', 'abandoned', 'expired'), CAST('shown', toTypeName(kind)), kind = 'flag', CAST('metric', toTypeName(kind)), kind) AS family,
        -- Milliseconds since the assignment.
        toUnixTimestamp64Milli(since) - toUnixTimestamp64Milli(started_at) AS first_age,
        toUnixTimestamp64Milli(time) - toUnixTimestamp64Milli(started_at) AS age
    FROM window_tallies(experiment = {experiment:String}, from = {from:String}, to = {to:String}, paired = {paired:Bool}, overrides = {overrides:String})
    WHERE kind != 'event' OR (name, field) IN (SELECT name, field FROM metric_definitions(experiment = {experiment:String}, to = {to:String}, overrides = {overrides:String}) WHERE family = 'event')
) AS sorted
LEFT JOIN metric_definitions(experiment = {experiment:String}, to = {to:String}, overrides = {overrides:String}) AS definitions
    ON definitions.source_key = if(sorted.family IN ('metric', 'event'), cityHash64(sorted.experiment, sorted.family = 'event', sorted.name, sorted.field), 0)
WHERE (kind != 'event' OR metric != '') AND NOT hidden AND (window_ms = 0 OR period = 'before' OR age < window_ms)
GROUP BY window, family, subject
