package pipeline

import (
	"context"
	"fmt"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
)

// Selection narrows a Replay. Its zero value is every player.
type Selection struct {
	// Player, unless empty, is the only one.
	Player string
	// Partitions, unless empty, are the only ones.
	Partitions []int
}

// StoredUpTo returns the offset that follows the last event or reject stored from a partition, or 0.
func (s *Store) StoredUpTo(ctx context.Context, partition int) (next int64, err error) {
	err = s.QueryRow(ctx, `
		SELECT if(count() = 0, 0, max(offset) + 1)
		FROM (SELECT partition, offset FROM event_log UNION ALL SELECT partition, offset FROM reject_log)
		WHERE partition = {partition:Int32}`, clickhouse.Named("partition", partition)).Scan(&next)
	return next, err
}

// ReplayQuests passes visit the stored assignments and quest events, each once:
// player by player, and a player's in the order of the log. It streams, and reuses the event.
// Only a board has its Extra.
func (s *Store) ReplayQuests(ctx context.Context, of Selection, visit func(e *events.Event, offset int64) error) error {
	if err := s.CatchUp(ctx, "event_log"); err != nil {
		return fmt.Errorf("read stored events: %w", err)
	}
	var query strings.Builder
	query.WriteString(`
		SELECT player, id, type, sent_time, time, received_at, experiment, variant, proposal, quest, quest_ids, quest_types,
		       if(type = 'quest_proposal', extra, ''), offset
		FROM event_log FINAL
		WHERE type IN {types:Array(String)}`)
	if of.Player != "" {
		query.WriteString(" AND player = {player:String}")
	}
	if len(of.Partitions) > 0 {
		query.WriteString(" AND partition IN {partitions:Array(Int32)}")
	}
	types := []string{
		string(events.Assignment), string(events.QuestProposal), string(events.QuestAccept),
		string(events.QuestSubmit), string(events.QuestAbandon), string(events.QuestExpire),
	}
	rows, err := s.Query(ctx, query.String()+" ORDER BY player, offset",
		clickhouse.Named("types", types), clickhouse.Named("player", of.Player), clickhouse.Named("partitions", append([]int{}, of.Partitions...)))
	if err != nil {
		return fmt.Errorf("read stored events: %w", err)
	}
	defer rows.Close()
	var (
		e           events.Event
		kind, extra string
		ids, kinds  []string
		offset      int64
	)
	for rows.Next() {
		e = events.Event{Quests: e.Quests[:0], Extra: e.Extra[:0]}
		err := rows.Scan(&e.Player, &e.ID, &kind, &e.SentTime, &e.Time, &e.ReceivedAt, &e.Experiment, &e.Variant, &e.Proposal, &e.Quest, &ids, &kinds, &extra, &offset)
		if err != nil {
			return fmt.Errorf("read stored events: %w", err)
		}
		e.Type = events.Type(kind)
		for i, id := range ids {
			e.Quests = append(e.Quests, events.Offer{ID: id, Type: kinds[i]})
		}
		if extra != "" {
			e.Extra = append(e.Extra, extra...)
			fields := gjson.GetMany(extra, "director", "propensity", "active")
			e.Director, e.Propensity = fields[0].Str, fields[1].Num
			if fields[2].IsArray() {
				e.Active = []string{}
				for _, quest := range fields[2].Array() {
					e.Active = append(e.Active, quest.Str)
				}
			}
		}
		if err := visit(&e, offset); err != nil {
			return err
		}
	}
	return rows.Err()
}
