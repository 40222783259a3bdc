-- A row for each trained player model.
CREATE OR REPLACE VIEW models
(
    story String COMMENT 'The story',
    story_version String COMMENT 'Its declared version, or its digest',
    digest String COMMENT 'A hash of its rules',
    group_by String COMMENT 'none, ending, profile or style',
    `group` String COMMENT 'The traces modelled',
    current Bool COMMENT 'Served now',
    reigning Bool COMMENT 'Last promoted for its group and digest',
    promoted Bool COMMENT 'Became current when trained',
    paper Bool COMMENT 'Follows the RHIRL paper',
    trained_at DateTime64(6, 'UTC') COMMENT 'When its job ended',
    job String COMMENT 'That job',
    offsets Array(Int64) COMMENT 'How far it read each partition',
    settings String COMMENT 'Its settings, as JSON',
    traces UInt64 COMMENT 'Their number',
    horizon UInt64 COMMENT 'Actions looked ahead',
    beta Float64 COMMENT 'How sharply it chooses',
    gamma Float64 COMMENT 'The discount per action',
    reward String COMMENT 'progress or state',
    weights Map(String, Float64) COMMENT 'By feature',
    held_out Nullable(Float64) COMMENT 'Held-out log-likelihood per step',
    uniform Nullable(Float64) COMMENT 'That of random play',
    jaccard Nullable(Float64) COMMENT 'Overlap of its plot points with players''',
    ending Nullable(String) COMMENT 'The one that it reaches',
    model String COMMENT 'All of it, as JSON'
)
AS WITH JSONExtract(model, 'Tuple(traces UInt64, horizon UInt64, beta Float64, gamma Float64, reward String, weights Map(String, Float64),
    held_out Tuple(log_likelihood_per_step Nullable(Float64), uniform Nullable(Float64)), jaccard Tuple(mean Nullable(Float64)), playthrough Tuple(ending Nullable(String)))') AS m
SELECT *, toBool(reigning AND digest = argMaxIf(digest, trained_at, NOT paper) OVER (PARTITION BY story)) AS current,
    m.1 AS traces, m.2 AS horizon, m.3 AS beta, m.4 AS gamma, m.5 AS reward, m.6 AS weights, (m.7).1 AS held_out, (m.7).2 AS uniform, (m.8).1 AS jaccard, (m.9).1 AS ending
FROM (
    -- A mixture's styles are replaced as a set.
    SELECT story, story_version, digest, group_by, `group`, promoted, paper, trained_at, job, offsets, settings, model,
        toBool(promoted AND job = argMaxIf(job, trained_at, promoted) OVER (PARTITION BY story, digest, group_by, if(group_by = 'style', '', `group`))) AS reigning
    FROM training_log FINAL
    ARRAY JOIN groupings AS group_by, group_names AS `group`, promotions AS promoted, bodies AS model
)
