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
ignore: [ip_address, idfa, idfv, adid, ad_id, android_id, amplitude_attribution_ids, location_lat, location_lng]
types: {"[Amplitude] Start Session": session_start, "[Amplitude] End Session": session_end}
passive: [$identify, $groupidentify, "[Experiment] Assignment"]
context:
  platform: [platform]
  version: [version_name]
  country: [country]
add_session_starts: true
experiments:
  - {in: user_properties, named: '^\[Experiment\] (.+)$'}
columns: [event_type, event_time]
