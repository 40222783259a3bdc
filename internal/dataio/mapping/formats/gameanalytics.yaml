# GameAnalytics: Data Export, as JSON.
# Records have no id. It is made from what fields, types, lift and ignore give, so those must never change.
fields:
  type: [data.category]
  time: [data.client_ts, arrival_ts]
  player: [data.user_id]
  session: [data.session_id]
types: {user: session_start}
lift: [data.custom_fields, data]
ignore: [ip, data.ios_idfa, data.ios_idfv, data.google_aid, data.android_id]
private: [oaid, amazon_aid, uwp_aid, uwp_id, android_app_set_id, android_imei, android_mac_md5, android_mac_sha1]
rules:
  - when: {data.category: [design]}
    fields: {type: [data.event_id]}
context:
  platform: [data.platform]
  version: [data.build]
  country: [country_code, data.country_code]
experiments:
  - {experiment: data.ab_id, variant: data.ab_variant_id}
