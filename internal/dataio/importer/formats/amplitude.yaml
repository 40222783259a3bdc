# Amplitude: the zip archive of the Export API, or the files in it.
fields:
  id: [$insert_id, uuid]
  type: [event_type]
  time: [event_time]
  player: [user_id, device_id]
  session: [session_id]
guest: device_id
none: ["-1"]
lift: [event_properties]
ignore: [ip_address, idfa, adid, location_lat, location_lng]
columns: [event_type, event_time]
