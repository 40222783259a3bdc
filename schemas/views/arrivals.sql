-- A row for each minute and type of event, over the last two days.
CREATE OR REPLACE VIEW arrivals
(
    minute DateTime('UTC') COMMENT 'The minute in which Questlog received the events; the last two days are kept',
    type   LowCardinality(String) COMMENT 'Their type',
    events UInt64 COMMENT 'How many arrived. An event that was sent twice counts twice'
)
AS SELECT minute, type, sum(events) AS events
FROM arrival_log
WHERE NOT startsWith(type, 'questlog.')
GROUP BY minute, type
