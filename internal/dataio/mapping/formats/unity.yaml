# Unity Analytics: rows of the events view, from Data Access or the SQL Data Explorer.
# The later paths read the legacy Raw Data Export. Its records have no id, which is made
# from what fields, types and lift give, so those must never change.
fields:
  id: [EVENT_JSON.eventUUID, eventUUID, EVENT_ID]
  type: [EVENT_NAME, name, type]
  time: [EVENT_TIMESTAMP, ts]
  player: [USER_ID]
  session: [EVENT_JSON.sessionID, sessionID]
types: {gameStarted: session_start, gameEnded: session_end, appStart: session_start}
skip:
  # An event that has lists is a row of level 0, with the totals, and a further row for each item.
  EVENT_LEVEL: ["1", "2"]
  EVENT_JSON.eventLevel: ["1", "2"]
  ENVIRONMENT_NAME: &testing [development, dev, staging, test, testing, qa]
  UNITY_ENVIRONMENT_NAME: *testing
lift: [EVENT_JSON, eventParams, custom_params]
private: [idfa, idfv, adsid, pushNotificationToken, androidRegistrationID]
passive: [outOfGameSend, ddnaForgetMe]
context:
  platform: [PLATFORM, EVENT_JSON.platform, eventParams.platform]
  version: [CLIENT_VERSION, EVENT_JSON.clientVersion, eventParams.clientVersion]
  country: [USER_COUNTRY, EVENT_JSON.userCountry, country]
add_session_starts: true
columns: [USER_ID]
