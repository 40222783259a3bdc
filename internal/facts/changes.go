package facts

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/pipeline/warehouse"
)

// change sums up a player's new events.
type change struct {
	Player string `ch:"player"`
	// Events counts a large one as several.
	Events uint64 `ch:"events"`
	// Time and Sent are the earliest of their times, as corrected and as sent.
	Time int64 `ch:"earliest"`
	Sent int64 `ch:"earliest_sent"`
}

// untouched is the change of someone with no new event, whose ids may have changed.
func untouched(player string) change {
	return change{Player: player, Time: math.MaxInt64, Sent: math.MaxInt64}
}

// everything is the change that has a whole history folded again.
func everything(player string) change {
	return change{Player: player, Events: 1, Time: math.MinInt64, Sent: math.MinInt64}
}

// datedSQL is an event's time as quest.Dated gives it.
const datedSQL = "if(time > received_at + INTERVAL 360 DAY, received_at, time)"

// isNew is SQL for the events of the pass.
func (p *pass) isNew() string {
	if len(p.Done) == 0 {
		return p.isBeforeTarget()
	}
	ranges := []string{"false"}
	for partition, target := range p.Target {
		if done := offsetOf(p.Done, partition); done < target {
			ranges = append(ranges, fmt.Sprintf("partition = %d AND offset >= %d AND offset < %d", partition, done, target))
		}
	}
	return "(" + strings.Join(ranges, " OR ") + ")"
}

// isBeforeTarget is SQL for all the events that the pass may read. The rows of one version then hold the same, whoever wrote them.
func (p *pass) isBeforeTarget() string {
	if p.readOnly {
		return "true"
	}
	ends := strings.Fields(fmt.Sprint(append(furthest(p.Target, p.all.start.Target), 0)))
	return "offset < CAST(" + strings.Join(ends, ", ") + " AS Array(Int64))[partition + 1]"
}

// changesSQL gives the changes that some events make, for the players of one step.
func changesSQL(events string) string {
	return `
		SELECT player, count() + intDiv(sum(length(extra)), 500) AS events,
			toUnixTimestamp64Milli(min(` + datedSQL + `)) AS earliest, toUnixTimestamp64Milli(min(sent_time)) AS earliest_sent
		FROM event_log
		WHERE player > {after:String} AND ` + events + `
		GROUP BY player
		ORDER BY player
		LIMIT ` + fmt.Sprint(stepPlayers)
}

// step is some changes, and the last of their players unless no step follows.
type step struct {
	changes []change
	last    string
}

// stepsAfter returns the next steps for the people of the pass's shards. There is at least one.
func (p *pass) stepsAfter(ctx context.Context, after string) (steps []step, err error) {
	own := fmt.Sprintf("xxHash64(player) %% %d IN (%s)", p.all.start.Shards, strings.Trim(strings.Join(strings.Fields(fmt.Sprint(p.shards)), ", "), "[]"))
	query := changesSQL(p.isNew() + " AND " + own)
	if len(p.Done) == 0 && p.all.sealedBefore != 0 { // some may have no event left but sealed ones
		query = `
			SELECT player, sum(n) AS events, toInt64(0) AS earliest, toInt64(0) AS earliest_sent
			FROM (SELECT player, events AS n FROM (` + query + `) UNION ALL (
				SELECT player, intDiv(sum(length(events)), 10) + 1 FROM ` + SealedTable + ` WHERE player > {after:String} AND ` + own + `
				GROUP BY player ORDER BY player LIMIT ` + fmt.Sprint(stepPlayers) + `))
			GROUP BY player ORDER BY player LIMIT ` + fmt.Sprint(stepPlayers)
	}
	changes, more, err := p.changesAfter(ctx, after, query)
	for _, some := range split(changes, func(c change) float64 { return float64(c.Events) / stepEvents }) {
		steps = append(steps, step{slices.Clip(some), some[len(some)-1].Player})
	}
	if len(steps) == 0 {
		steps = []step{{}}
	} else if !more {
		steps[len(steps)-1].last = ""
	}
	if err != nil || after != "" || len(p.Done) == 0 || len(p.shards) == int(p.all.start.Shards) {
		return steps, err
	}
	guests, err := p.changesOfGuests(ctx, own)
	steps[0].changes = append(steps[0].changes, guests...)
	return steps, err
}

// changesAfter runs a query of changes, and also returns whether there may be more.
func (p *pass) changesAfter(ctx context.Context, after, query string, args ...any) (changes []change, more bool, err error) {
	found, err := warehouse.SelectShards[change](ctx, p.store, query+" SETTINGS optimize_aggregation_in_order = 1", append(args, clickhouse.Named("after", after))...)
	if err != nil {
		return nil, false, fmt.Errorf("find the new events: %w", err)
	}
	changes, more = mergeChanges(found, stepPlayers)
	return changes, more, nil
}

// mergeChanges takes each shard's changes, in order and up to a limit. It leaves out those beyond the end of any list that was cut short.
func mergeChanges(found [][]change, limit int) (merged []change, more bool) {
	var ends []string
	for _, own := range found {
		if len(own) == limit {
			ends = append(ends, own[limit-1].Player)
		}
	}
	slices.Sort(ends)
	all := slices.Concat(found...)
	slices.SortFunc(all, func(a, b change) int { return strings.Compare(a.Player, b.Player) })
	for _, c := range all {
		switch last := len(merged) - 1; {
		case ends != nil && c.Player > ends[0]:
		case last >= 0 && merged[last].Player == c.Player:
			m := &merged[last]
			m.Events, m.Time, m.Sent = m.Events+c.Events, min(m.Time, c.Time), min(m.Sent, c.Sent)
		default:
			merged = append(merged, c)
		}
	}
	return merged, ends != nil
}

// changesOfGuests returns those of the ids in other shards that may have joined an account in the pass's own, for which it takes SQL.
// Of the other shards' events it reads only who sent them, and only in a game that has aliases.
func (p *pass) changesOfGuests(ctx context.Context, own string) (changes []change, err error) {
	var aliases uint64
	var senders []string
	if err = p.store.QueryRow(ctx, "SELECT count() FROM alias_facts").Scan(&aliases); err == nil && aliases > 0 {
		err = p.store.QueryRow(ctx, "SELECT arraySort(groupUniqArray(player)) FROM event_log WHERE "+p.isNew()+" AND NOT "+own).Scan(&senders)
	}
	for _, listed := range splitIDs(senders) {
		var guests []string
		var found []change
		if err == nil {
			err = p.store.QueryRow(ctx, "SELECT groupUniqArray(id) FROM alias_facts WHERE id IN {ids:Array(String)} AND id = previous AND "+own, clickhouse.Named("ids", listed)).Scan(&guests)
		}
		if err == nil && len(guests) > 0 {
			found, _, err = p.changesAfter(ctx, "", changesSQL(p.isNew()+" AND player IN {ids:Array(String)}"), clickhouse.Named("ids", guests))
		}
		changes = append(changes, found...)
	}
	if err != nil {
		return nil, fmt.Errorf("find guests' new events: %w", err)
	}
	return changes, nil
}
