-- A row for each figure of every report that is kept, the latest included.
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
AS SELECT * FROM experiment_results
UNION ALL
SELECT * FROM result_log FINAL WHERE (experiment, computed_at) GLOBAL NOT IN (SELECT experiment, computed_at FROM latest_results FINAL)
