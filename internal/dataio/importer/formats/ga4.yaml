# Google Analytics 4 and Firebase: BigQuery's events_YYYYMMDD tables, exported as JSON.
fields:
  type: [event_name]
  time: [event_timestamp]
  player: [user_id, user_pseudo_id]
  session: [event_params.ga_session_id]
guest: user_pseudo_id
pairs: [event_params, user_properties]
lift: [event_params]
ignore: [device.advertising_id, device.vendor_id]
columns: [event_name, event_timestamp]
