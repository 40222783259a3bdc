# PlayFab: PlayStream and telemetry events of versions 1 and 2, or rows of the table events.all.
# Few of its events name a session, so none is taken, and sessions are told by their gaps.
fields:
  id: [Id, EventId]
  type: [FullName.Name, FullName_Name, EventName]
  time: [OriginInfo.Timestamp, EventData.OriginInfo.Timestamp, OriginalTimestamp, Timestamp]
  player: [EntityLineage.master_player_account, EntityLineage_master_player_account, Entity.Id, Entity_Id, EntityId]
types: {client_session_start: session_start}
skip:
  Entity.Type: [title, namespace, group]
  EntityType: [title, namespace, group]
lift: [EventData.Payload, Payload, EventData]
ignore: [IPV4Address, IPV6Address, Payload.IPV4Address, Payload.IPV6Address, EventData.Payload.IPV4Address, EventData.Payload.IPV6Address]
columns: [Timestamp]
