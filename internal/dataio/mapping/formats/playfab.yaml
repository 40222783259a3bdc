# PlayFab: PlayStream and telemetry events of versions 1 and 2, or rows of the table events.all.
# Few of its events name a session, so none is taken, and sessions are told by their gaps.
fields:
  id: [Id, EventId]
  type: [FullName.Name, FullName_Name, EventName]
  time: [OriginInfo.Timestamp, EventData.OriginInfo.Timestamp, OriginalTimestamp, Timestamp]
  player:
    - EntityLineage.master_player_account
    - EntityLineage.MasterPlayerAccountId
    - EntityLineage_master_player_account
    - EntityLineage_MasterPlayerAccountId
    - EventData.EntityLineage.master_player_account
    - EventData.EntityLineage.MasterPlayerAccountId
    - Entity.Id
    - Entity_Id
    - EntityId
rules:
  - when: {EntityType: [character], Entity.Type: [character]}
    fields:
      player: [EntityLineage.master_player_account, EntityLineage.MasterPlayerAccountId, EntityLineage_master_player_account, PlayerId, EventData.PlayerId]
types: {client_session_start: session_start}
skip:
  Entity.Type: [title, namespace, group, studio]
  EntityType: [title, namespace, group, studio]
lift: [EventData.Payload, Payload, EventData]
private: ["*IPV4Address", "*IPV6Address", "*IPAddress", "*Latitude", "*Longitude", "*EmailAddress", DeviceToken, Idfa, Adid]
passive:
  - sent_email
  - sent_push_notification
  - player_action_executed
  - player_triggered_action_executed_cloudscript
  - player_ad_campaign_attribution
  - player_banned
  - player_data_exported
  - player_password_reset_link_sent
  - player_completed_password_reset
  - player_verified_contact_email
  - player_ranked_on_leaderboard_version
  - player_removed_title
  - player_reported_as_abusive
  - player_statistic_deleted
  - player_tag_added
  - player_tag_removed
  - character_statistic_deleted
# The Platform of a login is its provider, such as Facebook, and not the device's.
context:
  platform: [Payload.OS, EventData.Payload.OS, DeviceInfo.Platform, EventData.DeviceInfo.Platform]
  version: [DeviceInfo.Version, EventData.DeviceInfo.Version]
  country: [Location.CountryCode, Location_CountryCode, EventData.Location.CountryCode]
add_session_starts: true
columns: [Timestamp]
