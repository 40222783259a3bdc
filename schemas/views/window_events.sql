-- window_events is what a metric written in SQL reads: the view events, cut as player_totals cuts it.
CREATE OR REPLACE VIEW window_events AS
WITH toUInt64(toUnixTimestamp64Milli(time) + 2208988800000) AS t
SELECT events.*, variant, period
FROM events
INNER JOIN (
    -- Paired, a window lists its events by their times and sessions.
    SELECT player AS owner, variant, period, low, high,
        arrayJoin(if({paired:Bool}, arrayDistinct(arrayMap((own_time, s) -> cityHash64(own_time, s), own_times, sent_sessions)), [0])) AS place
    FROM player_windows(experiment = {experiment:String}, from = {from:String}, to = {to:String}, paired = {paired:Bool}, overrides = {overrides:String})
    WHERE excluded = ''
) AS windows ON player = owner AND place = if({paired:Bool}, cityHash64(t, if(session = '', 0, cityHash64(session))), 0)
WHERE t >= low AND t < high
