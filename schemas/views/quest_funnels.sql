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
-- This groups quest_offers, but reads the pages itself, which is four times as fast.
AS SELECT
    offers.quest::String AS quest, offers.quest_type::String AS quest_type, offers.board::String AS board,
    count() AS shown, countIf(offers.fate != 'ignored') AS accepted,
    countIf(offers.fate = 'submitted') AS submitted, countIf(offers.fate = 'abandoned') AS abandoned, countIf(offers.fate = 'expired') AS expired,
    uniqCombined(12)(who) AS shown_to, uniqCombinedIf(12)(who, offers.fate IN ('submitted', 'abandoned', 'expired')) AS ended_by,
    max(offers.time) AS last_shown_at
FROM (
    SELECT cityHash64(player) AS who, `offers.quest`, `offers.quest_type`, `offers.board`, `offers.fate`, `offers.time`,
        arrayMap(key -> NOT has(replaced, key), offers.key) AS stands
    FROM page_facts FINAL
    LEFT JOIN replaced_boards USING (player, page)
    WHERE player NOT IN (SELECT player FROM left_out)
)
ARRAY JOIN offers, stands
WHERE stands
GROUP BY offers.quest, offers.quest_type, offers.board
