# Unity Analytics: rows of the events view, from Data Access or the SQL Data Explorer.
# The later paths read the legacy Raw Data Export.
fields:
  id: [EVENT_JSON.eventUUID, eventUUID, EVENT_ID]
  type: [EVENT_NAME, name, type]
  time: [EVENT_TIMESTAMP, ts]
  player: [USER_ID]
  session: [EVENT_JSON.sessionID, sessionID]
types: {gameStarted: session_start, gameEnded: session_end, appStart: session_start}
lift: [EVENT_JSON, eventParams, custom_params]
columns: [USER_ID]
