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
FROM observed
