-- A row for each person whom the config in force lists as staff or excluded.
CREATE OR REPLACE VIEW left_out
(
    player   String COMMENT 'A player whom the config in force leaves out, by any of their ids',
    excluded String COMMENT 'Why: staff or listed'
)
AS SELECT player, excluded::String AS excluded
FROM player_results FINAL
WHERE experiment = '' AND digest != 0
