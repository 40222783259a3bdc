CREATE OR REPLACE VIEW quest_offers
(
    player      String COMMENT 'The player',
    proposal    String COMMENT 'The board',
    quest       String COMMENT 'The quest shown',
    quest_type  String COMMENT 'Its type',
    position    UInt32 COMMENT 'Its place on the board, from 1',
    fate        String COMMENT 'What came of it: ignored, active, submitted, abandoned or expired',
    time        DateTime64(3, 'UTC') COMMENT 'When the board was shown',
    session     String COMMENT 'The board''s session, or empty',
    accepted_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When the quest was accepted, if it was',
    ended_at    Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was submitted, abandoned or expired, if it was'
)
AS WITH
    moment -> fromUnixTimestamp64Milli(toInt64(moment) - 2208988800000, 'UTC') AS as_time,
spread AS (
    -- Pad the offers that were taken with the numbers of the rest, and put all in order.
    WITH arrayConcat(taken.1, arrayEnumerate(offer_times)) AS numbers
    SELECT player, offer_times, offer_labels,
        arraySort(outcome -> outcome.1, arrayFilter((outcome, nth) -> nth = 1,
            arrayZip(numbers, arrayResize(taken_accepts, length(numbers)), arrayResize(taken_endings, length(numbers))),
            arrayEnumerateUniq(numbers))) AS outcomes
    FROM player_logs
)
SELECT
    player, label.1 AS proposal, label.3 AS quest, label.4 AS quest_type, label.5 AS position,
    if(outcome.2 = 0, 'ignored', ['submitted', 'abandoned', 'expired', 'active'][outcome.3 % 4 + 1]) AS fate,
    as_time(shown_at) AS time,
    label.2 AS session,
    if(fate = 'ignored', NULL, as_time(outcome.2)) AS accepted_at,
    if(fate IN ('ignored', 'active'), NULL, as_time(intDiv(outcome.3, 4))) AS ended_at
FROM spread
ARRAY JOIN offer_times AS shown_at, offer_labels AS label, outcomes AS outcome
