-- A row for each event.
CREATE OR REPLACE VIEW events
(
    id          String COMMENT 'The id that the sender gave the event',
    type        LowCardinality(String) COMMENT 'What happened',
    time        DateTime64(3, 'UTC') COMMENT 'When it happened, corrected for the sender''s clock if it sent sent_at',
    received_at DateTime64(3, 'UTC') COMMENT 'When Questlog received it',
    player      String COMMENT 'The player',
    session     String COMMENT 'The session, or empty',
    extra       String COMMENT 'Every other field, as a JSON object',
    sent_time   DateTime64(3, 'UTC') COMMENT 'The time as sent; with player and id, the identity of the event',
    partition   Int32 COMMENT 'The Kafka partition that it was read from',
    offset      Int64 COMMENT 'Its offset in that partition'
)
AS SELECT id, type, time, received_at, player, session, extra, sent_time, partition, offset
FROM event_log FINAL
WHERE NOT (player = 'questlog' AND startsWith(type, 'questlog.'))
