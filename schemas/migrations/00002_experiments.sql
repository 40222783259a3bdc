-- +goose NO TRANSACTION
-- +goose Up

-- Definitions come from the questlog.config events, so a report needs no config file.

CREATE OR REPLACE VIEW configs
(
    logged_at   DateTime64(3, 'UTC') COMMENT 'When the config was loaded or changed',
    replaced_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When the next one was, or NULL for the one in force',
    version     UInt64 COMMENT 'Its place in order, from 1',
    experiments Array(String) COMMENT 'Each experiment''s definition, as JSON',
    staff       Array(String) COMMENT 'The players left out of reports',
    settings    String COMMENT 'All that was logged, the metrics and surveys too, as JSON'
)
AS SELECT
    time AS logged_at,
    leadInFrame(toNullable(time)) OVER (ORDER BY time, offset ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING) AS replaced_at,
    row_number() OVER (ORDER BY time, offset) AS version,
    JSONExtractArrayRaw(extra, 'experiments') AS experiments,
    JSONExtract(extra, 'staff', 'Array(String)') AS staff,
    extra AS settings
FROM event_log FINAL
WHERE player = 'questlog' AND type = 'questlog.config';

CREATE OR REPLACE VIEW experiments
(
    experiment      String COMMENT 'The experiment''s id',
    start           Nullable(DateTime64(3, 'UTC')) COMMENT 'Its configured start, if any',
    end             Nullable(DateTime64(3, 'UTC')) COMMENT 'Its configured end or when it left the config, whichever is first; events from then on do not count',
    planned_players UInt64 COMMENT 'As last configured, or 0',
    variants        Array(String) COMMENT 'The variants as last configured; the first is the control',
    directors       Array(String) COMMENT 'The director of each variant',
    weights         Array(Float64) COMMENT 'The weight of each variant',
    staff           Array(String) COMMENT 'The staff in the last config that had the experiment',
    settings        String COMMENT 'All that was logged of that config, as JSON',
    defined_at      DateTime64(3, 'UTC') COMMENT 'When it first appeared in a config'
)
AS SELECT
    JSONExtractString(definition, 'id') AS experiment,
    parseDateTime64BestEffortOrNull(JSONExtractString(definition, 'start'), 3, 'UTC') AS start,
    parseDateTime64BestEffortOrNull(JSONExtractString(definition, 'end'), 3, 'UTC') AS planned_end,
    least(coalesce(planned_end, replaced_at), coalesce(replaced_at, planned_end)) AS end,
    JSONExtractUInt(definition, 'planned_players') AS planned_players,
    arrayMap(v -> JSONExtractString(v, 'name'), JSONExtractArrayRaw(definition, 'variants')) AS variants,
    arrayMap(v -> JSONExtractString(v, 'director'), JSONExtractArrayRaw(definition, 'variants')) AS directors,
    arrayMap(v -> JSONExtractFloat(v, 'weight'), JSONExtractArrayRaw(definition, 'variants')) AS weights,
    staff,
    settings,
    min(logged_at) OVER (PARTITION BY experiment) AS defined_at
FROM configs
ARRAY JOIN experiments AS definition
ORDER BY version DESC
LIMIT 1 BY experiment;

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
FROM grouped;

-- player_windows has a row for each stretch of a player's events that a report measures.
-- It takes the parameters of player_totals. Not paired, a player has one row for each
-- experiment, and a second for the 14 days before it if they did anything by then.
-- An event counts if its time in own_times is from low and before high.
CREATE OR REPLACE VIEW player_windows AS
WITH
    toUInt64(0xFFFFFFFFFFF) AS never,
    (time, absent) -> toUInt64(ifNull(toUnixTimestamp64Milli(time) + 2208988800000, toInt64(absent))) AS moment_or,
    text -> parseDateTime64BestEffortOrNull(text, 3, 'UTC') AS parsed,
    json -> mapApply((name, metric) -> (name, metric.1), JSONExtract(json, 'metrics', 'Map(String, Tuple(aggregate String))')) AS aggregates_in,
    -- As in player_logs.
    (keys, values, asked) -> arraySort(arrayZip(arrayConcat(keys, asked),
        arrayResize(arrayEnumerate(asked), -length(keys) - length(asked)), arrayResize(values, length(keys) + length(asked)))) AS interleaved,
    (rows, keys) -> arraySlice(arraySort((value, nth) -> nth, arrayFill((value, nth) -> nth = 0, rows.3, rows.2), rows.2), length(keys) + 1) AS answers_in,
    (keys, values, asked) -> answers_in(interleaved(keys, values, asked), keys) AS as_of,
    -- An experiment that was never defined follows the entry under '', from the config in force.
    (
        SELECT mapFromArrays(groupArray(experiment), groupArray((moment_or(end, never), staff, aggregates_in(settings))))
        FROM (
            SELECT experiment, end, staff, settings FROM experiments
            UNION ALL
            SELECT '', NULL, staff, settings FROM configs WHERE replaced_at IS NULL
            UNION ALL
            SELECT '', NULL, [], '' FROM system.one WHERE (SELECT count() FROM configs) = 0
        )
    ) AS logged,
joined AS (
    WITH
        if({overrides:String} = '', logged[if(mapContains(logged, experiment), experiment, '')], (
            moment_or(parsed(JSONExtractString({overrides:String}, 'end')), never),
            JSONExtract({overrides:String}, 'staff', 'Array(String)'),
            aggregates_in({overrides:String}))) AS rules
    SELECT *,
        experiment,
        least(rules.1, moment_or(parsed({to:String}), never)) AS until,
        has(rules.2, player) OR startsWith(player, 'staff:') AS is_staff,
        rules.3 AS aggregates
    FROM player_logs
    ARRAY JOIN arrayFilter(id -> {experiment:String} IN ('', id), arrayDistinct(joins.2)) AS experiment
),
assigned AS (
    WITH arraySort(entry -> (entry.1, entry.3), joins) AS in_order
    SELECT *,
        arrayFilter(entry -> entry.2 = experiment AND NOT entry.5 AND entry.1 < until, in_order) AS entries,
        -- The player's latest row in an imported table, if any.
        arraySlice(arrayFilter(entry -> entry.2 = experiment AND entry.5, in_order), -1) AS table_rows
    FROM joined
),
windowed AS (
    WITH arrayConcat(entries, table_rows) AS placements
    SELECT *,
        arrayDistinct(placements.3) AS variants,
        placements[1].1 AS joined_at,
        arrayMin(entry -> if(entry.2 != experiment AND NOT entry.5 AND entry.1 > joined_at, entry.1, never), joins) AS moved_at,
        window.1 AS variant,
        window.2 AS period
    FROM assigned
    ARRAY JOIN arrayConcat(
        arrayMap(name -> (name, 'during'), if({paired:Bool}, variants, arraySlice(variants, 1, 1))),
        if(NOT {paired:Bool} AND notEmpty(entries) AND first_time < joined_at, [(variants[1], 'before')], [])) AS window
),
-- Paired, an event belongs to the variant assigned in its session or, where that does not
-- settle it, to the one assigned last before it. To the other variants its time is never.
owned AS (
    WITH
        arrayMap(name -> name = variant, entries.3) AS ours,
        arrayReduce('sumMap', [entries.4], [ours], [arrayMap(own -> NOT own, ours)]) AS votes,
        arrayConcat(times, offer_times, taken.2, notes.1, stray_times) AS all_times,
        arrayResize(arrayConcat(sessions, offer_sessions, taken.3, notes.2), length(all_times)) AS all_sessions
    SELECT *,
        if({paired:Bool}, arrayMap((t, s, vote, turn) -> if(if(s != 0 AND s = vote.1 AND (vote.2 = 0 OR vote.3 = 0), vote.3 = 0, turn.2), t, never),
            all_times, all_sessions,
            as_of(votes.1, arrayZip(votes.1, votes.2, votes.3), all_sessions),
            as_of(entries.1, arrayZip(arrayEnumerate(ours), ours), all_times)), []) AS owned_times
    FROM windowed
)
SELECT
    experiment, player, variant, period, joined_at, aggregates,
    times, sent_sessions, sessions, kinds, notes, offer_quests, offer_types, type_names, taken, taken_accepts, taken_endings,
    multiIf(is_staff, 'staff', length(variants) > 1 AND NOT {paired:Bool}, 'switched', '') AS excluded,
    empty(entries) AS table_only,
    entries[1].6 AS weight_names,
    entries[1].7 AS weight_values,
    abs(moment_or(entries[1].8, 0) - joined_at) < 3600000 AS heard_live,
    moved_at < until AS joined_another,
    greatest(moved_at, until) AS followed_until,
    if(table_only, joined_at, arrayFirst(entry -> entry.3 = variant, entries).1) AS started_at,
    multiIf(
        table_only, never,
        period = 'before', toUInt64(greatest(joined_at - 14 * 86400000, 0)),
        greatest(moment_or(parsed({from:String}), 0), if({paired:Bool}, toUInt64(0), joined_at))) AS low,
    if(period = 'before', joined_at, until) AS high,
    if({paired:Bool}, arraySlice(owned_times, 1, length(times)), times) AS own_times,
    if({paired:Bool}, arraySlice(owned_times, 1 + length(times), length(offer_times)), offer_times) AS own_offer_times,
    if({paired:Bool}, arraySlice(owned_times, 1 + length(times) + length(offer_times), length(taken)), taken.2) AS own_taken_times,
    if({paired:Bool}, arraySlice(owned_times, -length(stray_times) - length(notes), length(notes)), notes.1) AS own_note_times,
    if({paired:Bool}, arrayResize(owned_times, -length(stray_times)), stray_times) AS own_stray_times
FROM owned;

-- player_totals defines every built-in metric. It reduces events to a row for each player,
-- variant and period.
--
--   experiment  an id, or '' for all
--   from, to    count only events from the first and before the second; '' for no limit
--   paired      give each event to its session's variant, instead of leaving out players who switched
--   overrides   JSON with an end, staff and metrics to use instead of the logged ones; '' for none
CREATE OR REPLACE VIEW player_totals AS
WITH
    86400000 AS day,
    moment -> fromUnixTimestamp64Milli(toInt64(moment) - 2208988800000, 'UTC') AS as_time,
    toUInt64(toUnixTimestamp64Milli(now64(3)) + 2208988800000) AS present,
    t -> t >= low AND t < high AS inside,
filtered AS (
    WITH
        arrayMap((t, k) -> if(inside(t), k, 3), own_times, kinds) AS counted,
        arrayMap(inside, own_offer_times) AS shown,
        arrayMap((t, accept) -> inside(t) AND accept < high, own_taken_times, taken_accepts) AS accepted
    SELECT
        experiment, player, variant, period, excluded, table_only, started_at, low, high,
        weight_names, weight_values, heard_live, joined_another, aggregates, type_names,
        -- A table's row is dated by its import, and a time yet to come is a wrong clock.
        arrayMax((t, k) -> t * (k != 4 AND t < followed_until AND t <= present), times, kinds) AS last_seen,
        arrayCount(inside, own_stray_times) AS stray_accepts,
        arrayFilter((t, k) -> k <= 1, times, counted) AS play_times,
        arrayFilter((s, k) -> k <= 1, sessions, counted) AS play_sessions,
        countEqual(counted, 1) AS boards,
        arrayFilter((t, k) -> k = 2, times, counted) AS feedback_times,
        arrayFilter((quest, keep) -> keep, offer_quests, shown) AS shown_quests,
        arrayFilter((type, keep) -> keep, offer_types, shown) AS shown_types,
        arrayFilter((type, keep) -> keep, taken.4, accepted) AS accepted_types,
        arrayFilter((fate, keep) -> keep, arrayMap(ending -> if(ending < high * 4, ending % 4, 3), taken_endings), accepted) AS fates,
        -- A profile counts whenever it came before the end, and a table's row whenever it came.
        arrayFilter((note, t, own_time, type, id) -> multiIf(
                type IN ('metric', 'survey_response'), inside(own_time),
                type = 'player_profile', t < high,
                type = 'player_row' AND id = experiment AND period = 'during'),
            notes, notes.1, own_note_times, notes.3, notes.4) AS own_notes
    FROM player_windows(experiment = {experiment:String}, from = {from:String}, to = {to:String}, paired = {paired:Bool}, overrides = {overrides:String})
),
grouped AS (
    WITH
        -- Sorted by session and time. Events with no session are group 0, and a gap of
        -- 30 minutes between them starts a session; a gap between groups is always larger.
        arraySort(arrayMap((n, s, t) -> bitShiftLeft(toUInt64(if(s = 0, 0, n)), 45) + t,
            arrayEnumerateDense(play_sessions), play_sessions, play_times)) AS keys,
        arrayEnumerateDense(arrayMap((type, name) -> cityHash64(type, name), own_notes.3, own_notes.5)) AS subjects,
        -- Notes of one instant go by their ids, the shorter first, so that 10 follows 9.
        arraySort((note, subject, t, id_length, arrival) -> (subject, t, id_length, arrival),
            own_notes, subjects, own_notes.1, own_notes.8, arrayEnumerate(own_notes)) AS sorted_notes
    SELECT *,
        -- The time since the session's previous event. At a session's start it outweighs any session.
        arrayMap((gap, key) -> if(gap < if(key < bitShiftLeft(toUInt64(1), 45), 30 * 60000, bitShiftLeft(toUInt64(1), 44)), gap, -0xFFFFFFFFFFF),
            arrayDifference(keys), keys) AS steps,
        arrayMap(same -> (same[1].3, same[1].5, if(same[1].3 = 'player_row', same[-1].7 = 1, arrayAll(b -> b, same.7)), same.6),
            arraySplit((note, gap) -> gap != 0, sorted_notes, arrayDifference(arraySort(subjects)))) AS series
    FROM filtered
),
measured AS (
    WITH
        length(shown_types) AS shown,
        length(fates) AS accepted,
        countEqual(fates, 0) AS submitted,
        countEqual(fates, 1) AS abandoned,
        arrayFilter(step -> step >= 0, steps) AS gaps,
        arrayMap(t -> intDiv(t - started_at + day, day) - 1, play_times) AS days_played,
        -- One more than the times that each of the player's quest types is among these.
        types -> arraySlice(arrayEnumerateUniq(arrayConcat(types, arrayMap(name -> cityHash64(name), type_names))), length(types) + 1) AS tally,
        -- A metric is its name, its value (NaN for none), whether it is a boolean, and
        -- whether a player with no events for it has 0 rather than no value.
        (name, value) -> (name, toFloat64(value), false, true) AS total,
        (name, part, whole) -> (name, part / whole, false, false) AS rate,
        type -> arrayFilter(one -> one.1 = type, series) AS series_of,
        series_of('metric') AS sent,
        series_of('survey_response') AS answered,
        series_of('player_profile') AS profiled
    SELECT
        experiment, player, variant, period, excluded, table_only, started_at, low, high,
        weight_names, weight_values, heard_live, joined_another, last_seen, stray_accepts, feedback_times,
        [
            rate('acceptance_rate', accepted, shown),
            total('playtime_minutes', arraySum(gaps) / 60000),
            rate('completion_rate', submitted, accepted),
            rate('abandon_rate', abandoned, accepted),
            total('sessions', length(play_times) - length(gaps) + notEmpty(play_times)),
            total('boards_opened', boards),
            total('variety_seen', arrayUniq(shown_quests)),
            total('quests_shown', shown),
            total('quests_accepted', accepted),
            total('quests_submitted', submitted),
            total('quests_abandoned', abandoned)
        ] AS totals,
        has(days_played, 1) AS played_day_1,
        has(days_played, 7) AS played_day_7,
        arrayMap(one -> (one.2, one.4[-1], one.3 = 1, false), arrayFilter(one -> NOT isNaN(one.4[-1]), series_of('player_row'))) AS tabled,
        arrayMap((name, boolean, values, how) -> (
            name,
            multiIf(how = 'last', values[-1], boolean OR how = 'max', arrayMax(values), how = 'mean', arrayAvg(values), arraySum(values)),
            boolean = 1,
            toBool(how IN ('', 'sum') OR (boolean AND how != 'last'))), sent.2, sent.3, sent.4, arrayMap(name -> aggregates[name], sent.2)) AS sent_metrics,
        arrayMap((name, shows, accepts, submits) -> (name, toUInt64(shows - 1), toUInt64(accepts - 1), toUInt64(submits - 1)), type_names,
            tally(shown_types), tally(accepted_types), tally(arrayFilter((type, fate) -> fate = 0, accepted_types, fates))) AS quest_types,
        mapFromArrays(answered.2, arrayMap(values -> values[-1], answered.4)) AS answers,
        mapFromArrays(profiled.2, arrayMap(values -> values[-1], profiled.4)) AS traits,
        accepted - countEqual(fates, 3) AS quests_ended,
        arrayMax(arrayCumSumNonNegative(steps)) / 60000 AS longest_session_minutes
    FROM grouped
),
-- Silence means that a player left only while someone was listening. That is until now if most of the
-- experiment's assignments arrived as they happened, and otherwise until its players' last event.
observed AS (
    WITH
        -- Maps, because PARTITION BY would sort the rows while they still held their events.
        sumMap(map(experiment, if(period = 'before' OR table_only, 0, heard_live * 2 - 1))) OVER () AS live_majority,
        maxMap(map(experiment, last_seen)) OVER () AS latest,
        if(live_majority[experiment] > 0, present, latest[experiment]) AS horizon,
        (n, played) -> if(low <= started_at + n * day AND started_at + (n + 1) * day <= least(high, horizon), toFloat64(played), nan) AS retained
    SELECT *, arrayConcat(totals, [
        ('retention_day_1', retained(1, played_day_1), true, false),
        ('retention_day_7', retained(7, played_day_7), true, false)]) AS built_in
    FROM measured
)
SELECT
    experiment, player, variant, period, excluded, table_only, joined_another, stray_accepts, quests_ended, longest_session_minutes,
    as_time(started_at) AS assigned_at,
    mapFromArrays(weight_names, weight_values) AS assigned_weights,
    -- A metric event never replaces a built-in metric, and a table's column replaces either.
    CAST(arrayConcat(tabled, arrayFilter(metric -> NOT table_only AND NOT has(tabled.1, metric.1), arrayConcat(built_in,
            arrayMap(metric -> (if(has(built_in.1, metric.1), concat('metric_', metric.1), metric.1), metric.2, metric.3, metric.4), sent_metrics)))),
        'Array(Tuple(name String, value Float64, boolean Bool, zero_if_absent Bool))') AS metrics,
    quest_types, answers, traits,
    arrayMap(as_time, feedback_times) AS feedback_at
FROM observed;

-- window_events is what a metric written in SQL reads: the view events, cut as player_totals cuts it.
CREATE OR REPLACE VIEW window_events AS
WITH toUInt64(toUnixTimestamp64Milli(time) + 2208988800000) AS t
SELECT events.*, variant, period
FROM events
INNER JOIN (
    -- Paired, a window lists its events by their times and sessions.
    SELECT player AS owner, variant, period, low, high,
        arrayJoin(if({paired:Bool}, arrayDistinct(arrayMap((own_time, s) -> cityHash64(own_time, s), own_times, sent_sessions)), [0])) AS place
    FROM player_windows(experiment = {experiment:String}, from = {from:String}, to = {to:String}, paired = {paired:Bool}, overrides = {overrides:String})
    WHERE excluded = ''
) AS windows ON player = owner AND place = if({paired:Bool}, cityHash64(t, if(session = '', 0, cityHash64(session))), 0)
WHERE t >= low AND t < high;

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
ARRAY JOIN offer_times AS shown_at, offer_labels AS label, outcomes AS outcome;

CREATE OR REPLACE VIEW assignments
(
    experiment  String COMMENT 'The experiment',
    variant     String COMMENT 'The player''s first variant in it',
    player      String COMMENT 'The player',
    excluded    String COMMENT 'Why reports leave the player out: staff or switched. Empty if they count',
    assigned_at DateTime64(3, 'UTC') COMMENT 'Their first assignment, or the import of their row in a table of players',
    ends_at     Nullable(DateTime64(3, 'UTC')) COMMENT 'When their events stop counting, if the experiment has an end',
    weights     Map(String, Float64) COMMENT 'The weights logged with that assignment, if any'
)
AS SELECT
    experiment, variant, player, excluded,
    fromUnixTimestamp64Milli(toInt64(joined_at) - 2208988800000, 'UTC') AS assigned_at,
    if(high = bitShiftLeft(toUInt64(1), 44) - 1, NULL, fromUnixTimestamp64Milli(toInt64(high) - 2208988800000, 'UTC')) AS ends_at,
    mapFromArrays(weight_names, weight_values) AS weights
FROM player_windows(experiment = '', from = '', to = '', paired = false, overrides = '')
WHERE period = 'during';

CREATE OR REPLACE VIEW player_metrics
(
    experiment String COMMENT 'The experiment',
    variant    String COMMENT 'The player''s variant',
    player     String COMMENT 'A player who counts: not staff, and never switched',
    metric     String COMMENT 'A built-in metric, a metric event''s name or a column of a table of players. A player with no value has no row',
    value      Float64 COMMENT 'The player''s value; a boolean is 0 or 1'
)
AS SELECT experiment, variant, player, entry.1 AS metric, entry.2 AS value
FROM (
    -- A player who never sent a metric that others did has 0 for it.
    SELECT experiment, variant, player, table_only, metrics.name AS names, metrics.value AS values,
        groupUniqArrayArray(arrayFilter((name, zero) -> zero, metrics.name, metrics.zero_if_absent)) OVER (PARTITION BY experiment) AS zeroed
    FROM player_totals(experiment = '', from = '', to = '', paired = false, overrides = '')
    WHERE period = 'during' AND excluded = ''
)
ARRAY JOIN arrayConcat(arrayZip(names, values), arrayMap(name -> (name, 0.), arrayFilter(name -> NOT table_only AND NOT has(names, name), zeroed))) AS entry
WHERE NOT isNaN(value);

-- What players said, each with the experiment that they had joined last and that had not ended.
CREATE OR REPLACE VIEW player_remarks AS
WITH arrayLast(stint -> stint.1 <= time AND ifNull(time < stint.2, true), stints) AS stint
SELECT player, time, session, type, names, numbers, extra, sent_time, id, stint.3 AS experiment, stint.4 AS variant, stint.5 AS excluded
FROM (SELECT * FROM event_log FINAL WHERE type IN ('survey_response', 'feedback')) AS said
LEFT JOIN (
    SELECT player, arraySort(groupArray((assigned_at, ends_at, experiment, variant, excluded))) AS stints
    FROM assignments
    GROUP BY player
) AS joined USING (player);

CREATE OR REPLACE VIEW survey_answers
(
    player     String COMMENT 'The player',
    question   String COMMENT 'The question',
    value      UInt8 COMMENT 'The player''s last answer to it in this experiment, from 1 (strongly disagree) to 5',
    time       DateTime64(3, 'UTC') COMMENT 'When they gave it',
    experiment String COMMENT 'The experiment that they were in, or empty',
    variant    String COMMENT 'Their variant in it, or empty',
    excluded   String COMMENT 'Why reports leave the player out: staff or switched. Empty if they count'
)
AS SELECT player, question, last.5 AS value, last.1 AS time, experiment, variant, excluded
FROM (
    SELECT player, names[1] AS question, experiment, variant, excluded, max((time, length(id), sent_time, id, toUInt8(numbers[1]))) AS last
    FROM player_remarks
    WHERE type = 'survey_response'
    GROUP BY player, question, experiment, variant, excluded
);

CREATE OR REPLACE VIEW feedback
(
    player     String COMMENT 'The player',
    text       String COMMENT 'What they wrote',
    time       DateTime64(3, 'UTC') COMMENT 'When they sent it',
    session    String COMMENT 'The session, or empty',
    experiment String COMMENT 'The experiment that they were in, or empty',
    variant    String COMMENT 'Their variant in it, or empty',
    excluded   String COMMENT 'Why reports leave the player out: staff or switched. Empty if they count'
)
AS SELECT player, JSONExtractString(extra, 'text') AS text, time, session, experiment, variant, excluded
FROM player_remarks
WHERE type = 'feedback';

CREATE TABLE IF NOT EXISTS result_log
(
    experiment  String COMMENT 'The experiment',
    computed_at DateTime64(3, 'UTC') COMMENT 'When the report was computed',
    section     LowCardinality(String) COMMENT 'The part of the report',
    metric      LowCardinality(String) COMMENT 'The metric, question, quest type or health check, or empty',
    variant     LowCardinality(String) COMMENT 'The variant, or empty',
    figure      LowCardinality(String) COMMENT 'The name of the figure',
    value       Nullable(Float64) COMMENT 'Its number, if it is one',
    text        String COMMENT 'Its words, if it is not'
)
ENGINE = ReplacingMergeTree
ORDER BY (experiment, computed_at, section, metric, variant, figure)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30
COMMENT 'Every stored report, possibly more than once. Read experiment_results or experiment_history instead.';

CREATE OR REPLACE VIEW experiment_history
(
    experiment  String COMMENT 'The experiment',
    computed_at DateTime64(3, 'UTC') COMMENT 'When the report was computed',
    section     LowCardinality(String) COMMENT 'The part of the report, named as in its JSON: metrics, verdict, surveys and so on',
    metric      LowCardinality(String) COMMENT 'The metric, question, quest type or health check; empty for a figure of the whole experiment',
    variant     LowCardinality(String) COMMENT 'The variant described or compared with the control; empty for a figure of all variants',
    figure      LowCardinality(String) COMMENT 'The figure, named as in the JSON: mean, welch.p, always_valid.ci_low and so on',
    value       Nullable(Float64) COMMENT 'Its number, with a boolean as 0 or 1; NULL if it is text or does not exist',
    text        String COMMENT 'Its words, such as a verdict; else empty'
)
AS SELECT * FROM result_log FINAL;

CREATE OR REPLACE VIEW experiment_results
(
    experiment  String COMMENT 'The experiment',
    computed_at DateTime64(3, 'UTC') COMMENT 'When its latest report was computed',
    section     LowCardinality(String) COMMENT 'The part of the report, named as in its JSON: metrics, verdict, surveys and so on',
    metric      LowCardinality(String) COMMENT 'The metric, question, quest type or health check; empty for a figure of the whole experiment',
    variant     LowCardinality(String) COMMENT 'The variant described or compared with the control; empty for a figure of all variants',
    figure      LowCardinality(String) COMMENT 'The figure, named as in the JSON: mean, welch.p, always_valid.ci_low and so on',
    value       Nullable(Float64) COMMENT 'Its number, with a boolean as 0 or 1; NULL if it is text or does not exist',
    text        String COMMENT 'Its words, such as a verdict; else empty'
)
AS SELECT * FROM result_log FINAL
WHERE (experiment, computed_at) IN (SELECT experiment, max(computed_at) FROM result_log GROUP BY experiment);
