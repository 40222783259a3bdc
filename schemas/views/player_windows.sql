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
FROM owned
