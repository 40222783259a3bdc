-- A row for each quest on a board that was seen.
CREATE OR REPLACE VIEW quest_offers
(
    player      String COMMENT 'The player',
    proposal    String COMMENT 'The showing of the board',
    quest       String COMMENT 'The quest shown',
    quest_type  String COMMENT 'Its type',
    position    UInt32 COMMENT 'Its place on the board, from 1',
    fate        String COMMENT 'What came of it: ignored, active, submitted, abandoned, expired, or lapsed if it is no longer held and no ending was reported',
    time        DateTime64(3, 'UTC') COMMENT 'When the board was shown or, if it was prefetched, opened',
    session     String COMMENT 'The board''s session, or empty',
    accepted_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When the quest was accepted, if it was',
    ended_at    Nullable(DateTime64(3, 'UTC')) COMMENT 'When it stopped being held, if it has',
    board       String COMMENT 'The name of the board',
    director    String COMMENT 'The director that drew it, or empty',
    propensity  Nullable(Float64) COMMENT 'The chance that the quest had of being on the board, if that was logged'
)
AS SELECT
    player, offers.proposal AS proposal, offers.quest::String AS quest, offers.quest_type::String AS quest_type, offers.position AS position,
    offers.fate::String AS fate, offers.time AS time, offers.session AS session,
    if(offers.fate = 'ignored', NULL, offers.accepted_at) AS accepted_at,
    if(offers.fate IN ('ignored', 'active'), NULL, offers.ended_at) AS ended_at,
    offers.board::String AS board, offers.director::String AS director, nullIf(offers.propensity, 0) AS propensity
FROM page_facts FINAL
LEFT JOIN replaced_boards USING (player, page)
ARRAY JOIN offers
WHERE NOT has(replaced, offers.key)
