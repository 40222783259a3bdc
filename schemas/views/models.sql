-- The styles of a mixture replace each other as a set; any other model replaces that of its own group.
CREATE OR REPLACE VIEW models
(
    story         String COMMENT 'The id of the story',
    story_version String COMMENT 'The version that the story declares, or else its digest',
    digest        String COMMENT 'A hash of the story''s rules; models are compared only within one',
    group_by      String COMMENT 'How traces were grouped: none, ending, profile or style',
    `group`       String COMMENT 'The group of traces that it models',
    current       Bool COMMENT 'Whether it is the model of its group that is served now',
    reigning      Bool COMMENT 'Whether it is the latest promoted model of its group for its own version of the story',
    promoted      Bool COMMENT 'Whether it became current when it was trained; the reason is in model',
    paper         Bool COMMENT 'Whether it followed the protocol of the RHIRL paper; such a model is never promoted',
    trained_at    DateTime64(6, 'UTC') COMMENT 'When its job finished',
    job           String COMMENT 'The id of its training job',
    offsets       Array(Int64) COMMENT 'For each partition, the offset before which its job read events',
    settings      String COMMENT 'The settings of its job, as JSON',
    traces        UInt64 COMMENT 'The traces in its group',
    horizon       UInt64 COMMENT 'How many actions it looks ahead',
    beta          Float64 COMMENT 'How sharply it prefers better actions',
    gamma         Float64 COMMENT 'The discount for each action ahead',
    reward        String COMMENT 'The kind of reward: progress or state',
    weights       Map(String, Float64) COMMENT 'The weight of each feature',
    held_out      Nullable(Float64) COMMENT 'The log-likelihood per step of held-out traces',
    uniform       Nullable(Float64) COMMENT 'The same for uniformly random play',
    jaccard       Nullable(Float64) COMMENT 'The mean Jaccard index between the plot points of its playthrough and of players',
    ending        Nullable(String) COMMENT 'The ending that its playthrough reaches',
    model         String COMMENT 'The model with its whole evaluation, as JSON that questlog score and play can read'
)
AS SELECT story, story_version, digest, group_by, `group`,
    toBool(reigning AND digest = argMaxIf(digest, trained_at, NOT paper) OVER (PARTITION BY story)) AS current,
    reigning, promoted, paper, trained_at, job, offsets, settings,
    JSONExtractUInt(model, 'traces') AS traces, JSONExtractUInt(model, 'horizon') AS horizon,
    JSONExtractFloat(model, 'beta') AS beta, JSONExtractFloat(model, 'gamma') AS gamma,
    JSONExtractString(model, 'reward') AS reward, JSONExtract(model, 'weights', 'Map(String, Float64)') AS weights,
    JSONExtract(model, 'held_out', 'log_likelihood_per_step', 'Nullable(Float64)') AS held_out,
    JSONExtract(model, 'held_out', 'uniform', 'Nullable(Float64)') AS uniform,
    JSONExtract(model, 'jaccard', 'mean', 'Nullable(Float64)') AS jaccard,
    JSONExtract(model, 'playthrough', 'ending', 'Nullable(String)') AS ending,
    model
FROM
(
    SELECT story, story_version, digest, group_by, `group`, promoted, paper, trained_at, job, offsets, settings, model,
        toBool(promoted AND job = argMaxIf(job, trained_at, promoted)
            OVER (PARTITION BY story, digest, group_by, if(group_by = 'style', '', `group`))) AS reigning
    FROM training_log FINAL
    ARRAY JOIN groupings AS group_by, group_names AS `group`, promotions AS promoted, bodies AS model
)
