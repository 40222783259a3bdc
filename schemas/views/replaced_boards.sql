-- A board that changed after its page had ended is listed again in a later one. These are the rows that no longer hold.
CREATE OR REPLACE VIEW replaced_boards AS
SELECT player, replaces.page AS page, groupArray(replaces.key) AS replaced
FROM page_facts FINAL
ARRAY JOIN replaces
GROUP BY player, page
