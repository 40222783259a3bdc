-- A row for each export or erasure of a player.
CREATE OR REPLACE VIEW audit
(
    time        DateTime64(3, 'UTC') COMMENT 'When it was asked for',
    action      String COMMENT 'export or erasure',
    asked_by    String COMMENT 'The name of the key, the address of whoever was signed in, or the user of the command',
    player_hash String COMMENT 'lower(hex(SHA256(id))) of the player who was named, or empty for an export of everyone'
)
AS SELECT time, JSONExtractString(extra, 'action') AS action, JSONExtractString(extra, 'by') AS asked_by, JSONExtractString(extra, 'subject') AS player_hash
FROM event_log FINAL
WHERE player = 'questlog' AND type = 'questlog.audit'
