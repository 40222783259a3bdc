-- player_logs gathers each player's events into arrays, and works out which are play, in
-- which session, and which accept took which offer and how it ended. Other views build on
-- it, and only the columns that they use are computed. With optimize_aggregation_in_order,
-- which only the outermost query can set, it holds a few players at a time.
--
-- Everything is sorts and scans. A lambda that looked up one array from another would
-- copy it for each element, and one busy player would exhaust the memory. So as_of(keys,
-- values, asked) finds by a sort, for each number asked, the value of the last key up to it.
--
-- A time is milliseconds since 1900, which fit 44 bits. To sort fast, a key packs a
-- group's number (18 bits), a time and a kind (2 bits) into one integer. The low 46 bits
-- of an ending are its time and its kind: 0 submitted, 1 abandoned, 2 expired, 3 none.
CREATE OR REPLACE VIEW player_logs AS
WITH
    0x3FFFFFFFFFFF AS low_bits,
    (groups, times, kinds) -> arrayMap((g, t, k) -> bitShiftLeft(toUInt64(g), 46) + t * 4 + k, groups, times, kinds) AS pack,
    (a, b) -> bitXor(a, b) <= low_bits AS same_group,
    keys -> arrayPopBack(arrayPushFront(keys, toUInt64(0))) AS previous,
    keys -> arrayPopFront(arrayPushBack(keys, toUInt64(0))) AS following,
    key -> bitAnd(key, 3) = 3 AS is_accept,
    key -> bitShiftRight(bitAnd(key, low_bits), 2) AS time_of,
    (quest, proposal) -> bitXor(quest, proposal) AS address,
    (keys, values, asked) -> arraySort(arrayZip(arrayConcat(keys, asked),
        arrayResize(arrayEnumerate(asked), -length(keys) - length(asked)), arrayResize(values, length(keys) + length(asked)))) AS interleaved,
    (rows, keys) -> arraySlice(arraySort((value, nth) -> nth, arrayFill((value, nth) -> nth = 0, rows.3, rows.2), rows.2), length(keys) + 1) AS answers_in,
    (keys, values, asked) -> answers_in(interleaved(keys, values, asked), keys) AS as_of,
    -- A step that few players need works on empty arrays for the rest. Under if(), ClickHouse
    -- would copy its inputs and work out each shared part again for every use.
    (needed, values) -> arrayResize(values, needed * length(values)) AS only_if,
    (changed, values) -> arrayConcat(changed, arraySlice(values, length(changed) + 1)) AS or_else,
    30 * 60000 AS pause,

gathered AS (
    WITH
        toUInt64(toUnixTimestamp64Milli(time) + 2208988800000) AS moment,
        if(session = '', 0, cityHash64(session)) AS session_key,
        if(proposal = '', 0, cityHash64(proposal, 1)) AS proposal_key,
        -- Gameplay is 0, or 1 for a board. Feedback is 2, a table's row 4, an expiry 5, and the rest 3.
        toUInt8(transform(type, ['quest_proposal', 'feedback', 'assignment', 'metric', 'survey_response', 'player_profile', 'player_row', 'quest_expire'],
            [1, 2, 3, 3, 3, 3, 4, 5], 0)) AS kind,
        toUInt8(transform(type, ['quest_submit', 'quest_abandon', 'quest_expire', 'quest_accept'], [0, 1, 2, 3], 4)) AS step_kind
    SELECT
        player,
        min(moment) AS first_time,
        groupArrayIf((moment, experiment, variant, session_key, kind = 4, names, numbers, received_at), type IN ('assignment', 'player_row')) AS joins,
        groupArray(moment) AS times,
        groupArray(session_key) AS sent_sessions,
        groupArray(kind) AS sent_kinds,
        max(kind) = 5 AS has_expiries,
        max(kind IN (0, 1, 5) AND session_key = 0) AND max(session_key) != 0 AS partly_named,
        groupArrayArray(arrayMap((name, number, boolean) -> (moment, session_key, type, experiment, name, number, boolean, length(id)), names, numbers, booleans)) AS notes,
        groupArrayIf(moment, step_kind < 4) AS step_times,
        groupArrayIf(step_kind, step_kind < 4) AS step_kinds,
        groupArrayIf(toUInt64(cityHash64(quest)), step_kind < 4) AS step_quests,
        groupArrayIf(proposal_key, step_kind < 4) AS step_proposals,
        groupArrayArray(arrayWithConstant(length(quest_ids), moment)) AS offer_times,
        groupArrayArray(arrayWithConstant(length(quest_ids), session_key)) AS sent_offer_sessions,
        groupArrayArray(arrayWithConstant(length(quest_ids), proposal_key)) AS offer_proposals,
        groupArrayArray(arrayMap(id -> toUInt64(cityHash64(id)), quest_ids)) AS offer_quests,
        groupArrayArray(arrayMap(name -> toUInt64(cityHash64(name)), quest_types)) AS offer_types,
        groupUniqArrayArray(quest_types) AS type_names,
        groupArrayArray(arrayMap((id, name, position) -> (proposal, session, id, name, position), quest_ids, quest_types, arrayEnumerate(quest_ids))) AS offer_labels
    FROM event_log FINAL
    WHERE type != 'questlog.config'
    GROUP BY player
),
-- An expiry needs no player at the keys, so it is play only within a pause of other play: that
-- of its session if it names one, else any. Adding a session's hash to a time sets sessions far apart.
played AS (
    WITH
        only_if(has_expiries, times) AS moments,
        only_if(has_expiries, sent_kinds) AS before,
        arrayMap((t, s) -> t + s, moments, only_if(has_expiries, sent_sessions)) AS places,
        arrayFilter((place, k) -> k <= 1, arrayConcat(places, moments), arrayConcat(before, before)) AS play
    SELECT *, or_else(arrayMap((k, place, nearest) -> if(k = 5 AND nearest + pause > place, 0, k),
        before, places, as_of(play, play, arrayMap(place -> place + pause - 1, places)::Array(UInt64))), sent_kinds) AS kinds
    FROM gathered
),
-- The start, end and key of each named session that is not inside another.
spanned AS (
    WITH
        only_if(partly_named, sent_sessions) AS names,
        arrayFilter((event, s, k) -> s != 0 AND k <= 1, arrayZip(names, only_if(partly_named, times)), names, only_if(partly_named, kinds)) AS named,
        arrayReduce('minMap', [named.1], [named.2]) AS starts,
        arraySort(arrayZip(starts.2, arrayReduce('maxMap', [named.1], [named.2]).2, starts.1)) AS every,
        -- How far each ends before the latest end so far.
        arrayCumSumNonNegative(gap -> -gap, arrayDifference(every.2)) AS shortfalls
    SELECT *, arrayFilter((span, shortfall) -> shortfall = 0, every, shortfalls) AS spans
    FROM played
),
-- Play that names no session belongs to the one whose span it falls in, if any.
adopted AS (
    WITH
        arrayConcat(only_if(partly_named, times), only_if(partly_named, offer_times)) AS moments,
        arrayMap((t, s, span) -> if(s = 0 AND t <= span.2, span.3, s), moments,
            arrayConcat(only_if(partly_named, sent_sessions), only_if(partly_named, sent_offer_sessions)), as_of(spans.1, spans, moments)) AS found
    SELECT *,
        or_else(arraySlice(found, 1, length(times)), sent_sessions) AS sessions,
        or_else(arraySlice(found, length(times) + 1), sent_offer_sessions) AS offer_sessions
    FROM spanned
),
-- How each accept ended: by the next ending of its quest. An ending that shares
-- an accept's instant ends the quest already held if there is one, else that accept.
ordered AS (
    WITH pack(arrayEnumerateDense(step_quests), step_times, step_kinds) AS keys
    SELECT *, arraySort((step, key) -> key, arrayZip(keys, arrayMap(address, step_quests, step_proposals)), keys) AS steps
    FROM adopted
),
ended AS (
    WITH
        steps.1 AS keys,
        (a, b) -> bitXor(a, b) < 4 AND is_accept(b) AND NOT is_accept(a) AS tied,
        arrayFill((holds, before, key, after) -> NOT (tied(before, key) OR tied(key, after)) OR NOT same_group(before, key),
            arrayMap(is_accept, keys), previous(keys), keys, following(keys)) AS held,
        arrayMap((before, key, after, was_held) -> bitAnd(low_bits, multiIf(
                tied(before, key) AND NOT was_held, before, same_group(key, after) AND NOT is_accept(after), after, low_bits)),
            previous(keys), keys, following(keys), held) AS endings
    SELECT *, arrayFilter((accept, key) -> is_accept(key), arrayZip(steps.2, arrayMap(time_of, keys), endings), keys) AS accepts
    FROM ordered
),
-- Which offer each accept took. An offer is listed under its quest and proposal and,
-- if some accept names no proposal, under its quest alone. Offers that no accept asks
-- for are dropped; an accept takes the latest one before it, or else the next one.
listed AS (
    WITH
        arrayZip(arrayEnumerate(offer_times), offer_times, offer_sessions, offer_types) AS offers,
        if(arrayExists((p, k) -> p = 0 AND k = 3, step_proposals, step_kinds), length(offer_times), 0) AS again
    SELECT *,
        arrayConcat(offers, arraySlice(offers, 1, again)) AS listings,
        arrayEnumerateDense(arrayConcat(accepts.1, arrayMap(address, offer_quests, offer_proposals), arraySlice(offer_quests, 1, again))) AS addresses
    FROM ended
),
narrowed AS (
    WITH arraySlice(addresses, length(accepts) + 1) AS listed_under
    SELECT *,
        arraySlice(addresses, 1, length(accepts)) AS asked,
        arrayFilter((listing, under, last) -> under <= last, arrayZip(listed_under, listings), listed_under,
            arrayWithConstant(length(listings), arrayMax(asked))) AS candidates
    FROM listed
),
merged AS (
    WITH arrayConcat(
        pack(candidates.1, (candidates.2).2, arrayWithConstant(length(candidates), 0)),
        pack(asked, accepts.2, arrayWithConstant(length(accepts), 3))) AS keys
    SELECT *, arraySort((meeting, key) -> key,
        arrayZip(keys, arrayResize(candidates.2, length(keys)), arrayResize(accepts.3, -length(keys))), keys) AS meetings
    FROM narrowed
),
credited AS (
    WITH
        meetings.1 AS keys,
        arrayFill((offer, before, key) -> NOT is_accept(key) OR NOT same_group(before, key), meetings.2, previous(keys), keys) AS earlier,
        arrayReverseFill((offer, key, after) -> offer.1 > 0 OR NOT same_group(key, after), earlier, keys, following(keys)) AS met
    SELECT *,
        arrayFilter((credit, key, number) -> is_accept(key) AND number > 0, arrayZip(met, arrayMap(time_of, keys), meetings.3), keys, met.1) AS credits,
        arrayMap(time_of, arrayFilter((key, number) -> number = 0, keys, met.1)) AS stray_times
    FROM merged
),
-- An offer is taken once, by its first accept, and its first ending stands.
grouped AS (
    WITH arraySort((credit, number) -> number, credits, (credits.1).1) AS by_offer
    SELECT *, arraySplit((credit, gap) -> gap != 0, by_offer, arrayDifference((by_offer.1).1)) AS per_offer
    FROM credited
)
SELECT
    player, first_time, joins, times, sent_sessions, sessions, kinds, notes,
    offer_times, offer_sessions, offer_quests, offer_types, type_names, offer_labels,
    arrayMap(same -> same[1].1, per_offer) AS taken,
    arrayMap(same -> arrayMin(same.2), per_offer) AS taken_accepts,
    arrayMap(same -> arrayMin(same.3), per_offer) AS taken_endings,
    stray_times
FROM grouped
