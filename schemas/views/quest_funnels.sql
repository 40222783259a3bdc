-- A row for each quest and board.
CREATE OR REPLACE VIEW quest_funnels
(
    quest         String COMMENT 'The quest',
    quest_type    String COMMENT 'Its type',
    board         String COMMENT 'The name of the board that it was on',
    shown         UInt64 COMMENT 'Its offers, to all but the staff and excluded players of the config in force',
    accepted      UInt64 COMMENT 'Those that were accepted',
    submitted     UInt64 COMMENT 'Those that were then submitted',
    abandoned     UInt64 COMMENT 'Those that were abandoned',
    expired       UInt64 COMMENT 'Those that expired',
    shown_to      UInt64 COMMENT 'About how many players saw it',
    ended_by      UInt64 COMMENT 'About how many submitted or abandoned it, or let it expire',
    last_shown_at DateTime64(3, 'UTC') COMMENT 'The time of its latest offer'
)
AS WITH splitByChar('\0', fates.quest::String) AS parts, fates.fate IN ('submitted', 'abandoned', 'expired') AS has_ended
SELECT
    parts[1] AS quest, parts[2] AS quest_type, parts[3] AS board,
    sum(fates.offers) AS shown, sumIf(fates.offers, fates.fate != 'ignored') AS accepted, sumIf(fates.offers, fates.fate = 'submitted') AS submitted,
    sumIf(fates.offers, fates.fate = 'abandoned') AS abandoned, sumIf(fates.offers, fates.fate = 'expired') AS expired,
    uniqCombined(12)(who) AS shown_to, uniqCombinedIf(12)(who, has_ended) AS ended_by, max(fates.last_at) AS last_shown_at
FROM (
    SELECT cityHash64(player) AS who, `fates.quest`, `fates.fate`, `fates.offers`, `fates.last_at`
    FROM page_facts FINAL
    WHERE player GLOBAL NOT IN (SELECT player FROM left_out)
)
ARRAY JOIN fates
GROUP BY fates.quest
HAVING shown > 0
