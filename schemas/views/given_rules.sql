-- What the JSON in overrides says of an experiment.
CREATE OR REPLACE VIEW given_rules AS
SELECT
    {experiment:String} AS experiment,
    parseDateTime64BestEffortOrNull(JSONExtractString({overrides:String}, 'start'), 3, 'UTC') AS start,
    parseDateTime64BestEffortOrNull(JSONExtractString({overrides:String}, 'end'), 3, 'UTC') AS end,
    arrayMap(pause -> (parseDateTime64BestEffort(pause[1], 3, 'UTC'), parseDateTime64BestEffort(pause[2], 3, 'UTC')),
        JSONExtract({overrides:String}, 'pauses', 'Array(Array(String))')) AS pauses,
    {overrides:String} AS settings
