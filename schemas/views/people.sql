-- A row for each id, with the person behind it.
CREATE OR REPLACE VIEW people
(
    id     String COMMENT 'An id that events are sent under, as the column player of the view events has it',
    player String COMMENT 'The person behind it, as every other view has them: by the id of their account, if an alias has joined it to one'
)
AS SELECT arrayJoin(ids) AS id, player
FROM page_facts FINAL
WHERE page = 0 AND events > 0
