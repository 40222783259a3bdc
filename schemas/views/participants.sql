-- Each person in each experiment, with what was known when they joined it. Paired, they have a row for each of their variants.
CREATE OR REPLACE VIEW participants AS
WITH
joined AS (
    SELECT
        experiment, person AS player, any(ids) AS own_ids,
        countIf(counts) = 0 AS table_only,
        max(NOT from_table AND time < start) AS restarted,
        any(until) AS ends_at,
        -- Each id and variant once, in the order that they were met. Within a second that is the order of receipt, as in the learner.
        arrayDistinct(arrayMap(a -> (a.4, a.5), arraySort(groupArrayIf((toStartOfSecond(time), received_at, time, variant, exposure_facts.player), counts)))) AS met,
        minIf(time, counts) AS first_assigned_at,
        argMinIf((numbers.name, numbers.value, context, traits.name, traits.value), (toStartOfSecond(time), received_at, time, variant), counts) AS first,
        arrayReverseSort(groupArrayIf((time, variant, numbers.name, numbers.value, numbers.boolean, traits.name, traits.value), from_table)) AS table_rows
    FROM (SELECT * FROM exposure_facts FINAL WHERE {experiment:String} = '' OR experiment = {experiment:String}) AS exposure_facts
    INNER JOIN experiment_rules(experiment = {experiment:String}, to = {to:String}, overrides = {overrides:String}) AS rules USING (experiment)
    WHERE ((NOT from_table AND time >= start AND time < until) AS counts) OR from_table OR time < start
    GROUP BY experiment, person
),
placed AS (
    SELECT *,
        arrayExists(id -> startsWith(id, 'staff:') OR (experiment, id) IN (
            SELECT experiment, arrayJoin(staff) FROM experiment_rules(experiment = {experiment:String}, to = {to:String}, overrides = {overrides:String})), own_ids) AS is_staff,
        arrayExists(id -> (experiment, id) IN (
            SELECT experiment, arrayJoin(listed) FROM experiment_rules(experiment = {experiment:String}, to = {to:String}, overrides = {overrides:String})), own_ids) AS is_listed,
        -- A later table replaces an earlier one, but one table may have a player under two variants.
        arraySlice(table_rows.2, 1, countEqual(table_rows.1, table_rows[1].1)) AS table_variants,
        -- A guest and an account may each have met a variant before they were joined. The first stands.
        arrayFilter((pair, nth) -> nth > 1, met, arrayEnumerateUniq(met.2)).1 AS later_variants,
        arrayDistinct(arrayConcat(met.1, table_variants)) AS variants
    FROM joined
)
SELECT
    experiment, player, own_ids AS ids, table_only, restarted, ends_at,
    arrayJoin(if({paired:Bool}, variants, arraySlice(variants, 1, 1))) AS variant,
    multiIf(is_staff, 'staff', is_listed, 'listed',
        NOT {paired:Bool} AND arrayUniq(arrayConcat([variant], later_variants, table_variants)) > 1, 'switched', '') AS excluded,
    if(table_only, table_rows[1].1, first_assigned_at) AS joined_at,
    mapFromArrays(first.1, first.2) AS assigned_weights,
    first.3 AS context,
    if(table_only, mapFromArrays(table_rows[1].6, table_rows[1].7), mapFromArrays(first.4, first.5)) AS traits,
    -- The cells of their rows in tables, the latest first.
    arrayFlatten(arrayMap(row -> arrayZip(row.3, row.4, row.5),
        arrayFilter(row -> row.2 = variant OR NOT {paired:Bool} OR length(variants) = 1, table_rows))) AS cells
FROM placed
