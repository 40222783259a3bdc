# Google Analytics 4 and Firebase: BigQuery's events_YYYYMMDD tables.
# Records have no id. It is made from what fields, pairs, lift and ignore give, so those must never change.
fields:
  type: [event_name]
  time: [event_timestamp]
  player: [user_id, user_pseudo_id]
  session: [event_params.ga_session_id]
guest: user_pseudo_id
pairs: [event_params, user_properties]
lift: [event_params]
ignore: [device.advertising_id, device.vendor_id]
passive:
  - app_remove
  - app_update
  - app_upgrade
  - app_clear_data
  - app_exception
  - os_update
  - notification_send
  - notification_receive
  - notification_foreground
  - notification_open
  - notification_dismiss
  - app_store_refund
  - app_store_subscription_cancel
  - app_store_subscription_convert
  - app_store_subscription_renew
context:
  platform: [platform]
  version: [app_info.version]
  country: [geo.country]
experiments:
  - {in: user_properties, named: '^firebase_exp_.+$'}
columns: [event_name, event_timestamp]
