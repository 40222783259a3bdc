-- Every built-in metric is defined here, with a row for each player, variant and period.
--
--   experiment  an id, or '' for all
--   from, to    count only events from the first and before the second; '' for no limit
--   paired      give each event to its session's variant, instead of leaving out players who switched
--   overrides   JSON with a start, end, pauses, staff, excluded and metrics to use instead of the logged ones; '' for none
CREATE OR REPLACE VIEW player_totals AS
WITH
    -- A metric is its name, its value (NaN for none), whether it is a boolean, and
    -- whether a player with no events for it has 0 rather than no value.
    (name, value) -> (name, toFloat64(value), false, true) AS total,
    (name, part, whole) -> (name, part / whole, false, false) AS rate,
    (name, happened, known) -> (name, if(known, toFloat64(happened), nan), true, false) AS outcome,
    -- Whether the nth day after assignment is wholly inside the window and the data.
    n -> low <= addSeconds(started_at, n * 86400) AND addSeconds(started_at, (n + 1) * 86400) <= least(high, observed_until)
        AND NOT arrayExists(pause -> pause.1 < addSeconds(started_at, (n + 1) * 86400) AND pause.2 > addSeconds(started_at, n * 86400), pauses) AS observed,
sums AS (
    SELECT
        window,
        sumIf(summed, family = 'play') / 60000 AS playtime_minutes,
        sumIf(summed, family = 'session') AS session_count,
        sumIf(summed, family = 'board') AS boards_opened,
        sumIf(summed, family = 'stray') AS strays,
        sum(shown) AS quests_shown,
        sum(accepted) AS quests_accepted,
        sum(submitted) AS quests_submitted,
        sum(abandoned) AS quests_abandoned,
        sum(expired) AS quests_expired,
        arrayUniq(groupArrayArray(quests_seen)) AS variety_seen,
        maxIf(greatest, family = 'stretch') / 60000 AS longest_session_minutes,
        groupArrayIf(subject, family = 'stretch' AND on_day_1) AS day_1,
        groupArrayIf(subject, family = 'stretch' AND on_day_7) AS day_7,
        maxIf(elsewhere, family = 'assignment') AS joined_another,
        groupArrayIf((subject, toUInt64(shown), toUInt64(accepted), toUInt64(submitted)), family = 'shown') AS quest_types,
        groupArrayIf((subject, last), family = 'answer') AS answered,
        groupArrayIf(subject, family = 'trait') AS later_traits,
        groupArrayIf(subject, family = 'loose') AS loose_types,
        groupArrayArray(times) AS feedback_at,
        groupArrayIf((
            -- A metric event never replaces a built-in metric.
            if(subject IN ('acceptance_rate', 'playtime_minutes', 'completion_rate', 'abandon_rate', 'sessions', 'boards_opened', 'variety_seen',
                'quests_shown', 'quests_accepted', 'quests_submitted', 'quests_abandoned', 'retention_day_1', 'retention_day_7'), concat('metric_', subject), subject),
            multiIf(how = 'last', last, how = 'any', greatest > 0, boolean OR how = 'max', greatest, how = 'mean', summed / tallied, summed),
            toBool(boolean OR how = 'any'),
            toBool(how IN ('sum', 'any') OR boolean AND how != 'last')), family = 'metric') AS sent
    FROM window_sums(experiment = {experiment:String}, from = {from:String}, to = {to:String}, paired = {paired:Bool}, overrides = {overrides:String})
    GROUP BY window
),
-- A metric that counts the studio's own events is there for a player who has none of them.
unsent AS (
    SELECT experiment, groupArray((metric, if(aggregate IN ('sum', 'any'), 0, nan), toBool(aggregate = 'any'), toBool(aggregate IN ('sum', 'any')))) AS defaults
    FROM metric_definitions(experiment = {experiment:String}, to = {to:String}, overrides = {overrides:String})
    WHERE family = 'event'
    GROUP BY experiment
),
measured AS (
    SELECT
        people.experiment AS experiment, people.player AS player, variant, if(windows.period = '', 'during', windows.period) AS period,
        excluded, table_only, restarted, assigned_weights, context, traits, observed_until,
        if(windows.period = '', joined_at, started_at) AS assigned_at,
        sums.* EXCEPT (window), defaults,
        observed(1) AS day_1_observed, observed(7) AS day_7_observed,
        if(period = 'before', [], arrayFilter((cell, nth) -> nth = 1 AND NOT isNaN(cell.2), cells, arrayEnumerateUniq(cells.1))) AS tabled
    FROM participants(experiment = {experiment:String}, to = {to:String}, paired = {paired:Bool}, overrides = {overrides:String}) AS people
    LEFT JOIN player_windows(experiment = {experiment:String}, from = {from:String}, to = {to:String}, paired = {paired:Bool}, overrides = {overrides:String}) AS windows
        ON windows.experiment = people.experiment AND windows.player = people.player AND turn = if({paired:Bool}, variant, '')
    LEFT JOIN sums ON sums.window = windows.window
    LEFT JOIN unsent ON unsent.experiment = people.experiment
    LEFT JOIN experiment_reach(experiment = {experiment:String}, to = {to:String}, overrides = {overrides:String}) AS reach ON reach.experiment = people.experiment
),
listed AS (
    -- A table's column replaces a metric of its name.
    SELECT *, arrayConcat(arrayMap(cell -> (cell.1, cell.2, cell.3, false), tabled), if(table_only, [], arrayConcat([
        rate('acceptance_rate', quests_accepted, quests_shown),
        total('playtime_minutes', playtime_minutes),
        rate('completion_rate', quests_submitted, quests_accepted),
        rate('abandon_rate', quests_abandoned, quests_accepted),
        total('sessions', session_count),
        total('boards_opened', boards_opened),
        total('variety_seen', variety_seen),
        total('quests_shown', quests_shown),
        total('quests_accepted', quests_accepted),
        total('quests_submitted', quests_submitted),
        total('quests_abandoned', quests_abandoned),
        outcome('retention_day_1', notEmpty(day_1), day_1_observed),
        outcome('retention_day_7', notEmpty(day_7), day_7_observed)], sent, defaults))) AS candidates
    FROM measured
)
SELECT
    experiment, player, variant, period, excluded, table_only, joined_another,
    toUInt64(greatest(strays, 0)) AS stray_accepts,
    toUInt64(quests_submitted + quests_abandoned + quests_expired) AS quests_ended,
    longest_session_minutes,
    assigned_at,
    assigned_weights,
    CAST(arrayFilter((metric, nth) -> nth = 1, candidates, arrayEnumerateUniq(candidates.1)),
        'Array(Tuple(name String, value Float64, boolean Bool, zero_if_absent Bool))') AS metrics,
    quest_types,
    mapFromArrays(answered.1, answered.2) AS answers,
    traits, feedback_at, context, later_traits, loose_types, restarted, observed_until,
    -- The studio's own types of event that are all that makes the player count as back, on day 1 and on day 7.
    [if(has(day_1, '') OR NOT day_1_observed, [], day_1), if(has(day_7, '') OR NOT day_7_observed, [], day_7)] AS back_only_by
FROM listed
-- This rewrite gains nothing here, and would take half of the planning.
SETTINGS optimize_and_compare_chain = 0
