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
    player, boards.proposal AS proposal, offer.quest::String AS quest, offer.quest_type::String AS quest_type, position,
    offer.fate::String AS fate, boards.time AS time, boards.session AS session,
    if(offer.fate = 'ignored', NULL, offer.accepted_at) AS accepted_at,
    if(offer.fate IN ('ignored', 'active'), NULL, offer.ended_at) AS ended_at,
    boards.name::String AS board, boards.director::String AS director, nullIf(offer.propensity, 0) AS propensity
FROM page_facts FINAL
LEFT JOIN replaced_boards USING (player, page)
ARRAY JOIN boards
ARRAY JOIN boards.offers AS offer, arrayEnumerate(boards.offers) AS position
WHERE NOT has(replaced, boards.key)
