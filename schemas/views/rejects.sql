-- A row for each event that was refused.
CREATE OR REPLACE VIEW rejects
(
    received_at DateTime64(3, 'UTC') COMMENT 'When Questlog received it',
    source      String COMMENT 'Where it came from: a request, a file and line, or the topic',
    player      String COMMENT 'The player, if one could be read',
    reason      String COMMENT 'Why it was refused',
    raw         String COMMENT 'The bytes as sent, or their first 64 KiB',
    size        Int64 COMMENT 'How many bytes were sent',
    partition   Int32 COMMENT 'The Kafka partition that it was read from',
    offset      Int64 COMMENT 'Its offset in that partition'
)
AS SELECT received_at, source, player, reason, raw, size, partition, offset
FROM reject_log FINAL
