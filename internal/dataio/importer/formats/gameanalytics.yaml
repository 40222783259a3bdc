# GameAnalytics: Data Export, as JSON.
fields:
  type: [data.category]
  time: [data.client_ts, arrival_ts]
  player: [data.user_id]
  session: [data.session_id]
types: {user: session_start}
lift: [data.custom_fields, data]
ignore: [ip, data.ios_idfa, data.ios_idfv, data.google_aid, data.android_id]
