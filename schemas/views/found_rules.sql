-- What was logged with each experiment, or else the config in force. If overrides is not '', it stands for them all.
CREATE OR REPLACE VIEW found_rules AS
SELECT experiment, start, end, pauses, settings
FROM experiments
WHERE {overrides:String} = '' AND ({experiment:String} = '' OR experiment = {experiment:String})
UNION ALL
SELECT joined.experiment, start, end, pauses, if({overrides:String} = '', in_force, settings)
FROM (SELECT DISTINCT experiment FROM exposure_facts WHERE {experiment:String} = '' OR experiment = {experiment:String}) AS joined
CROSS JOIN given_rules(experiment = '', overrides = {overrides:String}) AS given
CROSS JOIN (SELECT any(settings) AS in_force FROM configs WHERE replaced_at IS NULL) AS config
WHERE {overrides:String} != '' OR joined.experiment NOT IN (SELECT experiment FROM experiments)
