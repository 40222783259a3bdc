package facts

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline"
)

// People returns all the ids of the person behind each of some ids, the account first.
// It knows the aliases that the reducer has reached.
func People(ctx context.Context, store *pipeline.Store, ids []string) (map[string][]string, error) {
	return resolve(ctx, store, ids, math.MaxUint64, new(pipeline.Notices))
}

// resolve is People by the aliases up to a version, less those that are being erased.
func resolve(ctx context.Context, store *pipeline.Store, ids []string, version uint64, notices *pipeline.Notices) (map[string][]string, error) {
	ties, people := map[string]person.Ties{}, map[string][]string{}
	// Each round learns of the partners of the last: a guest's account, then its other guests.
	for wanted := ids; len(wanted) > 0; {
		for _, listed := range split(wanted, func(id string) float64 { return shareOfList(id) }) {
			if err := readTies(ctx, store, listed, version, notices, ties); err != nil {
				return nil, fmt.Errorf("read the aliases: %w", err)
			}
		}
		wanted = nil
		for _, id := range ids {
			people[id], _ = person.IDs(id, func(id string) (person.Ties, error) { // the lookup never fails
				t, ok := ties[id]
				if !ok {
					wanted = append(wanted, id)
				}
				return t, nil
			})
		}
		slices.Sort(wanted)
		wanted = slices.Compact(wanted)
	}
	return people, nil
}

func readTies(ctx context.Context, store *pipeline.Store, ids []string, version uint64, notices *pipeline.Notices, ties map[string]person.Ties) error {
	for _, id := range ids {
		ties[id] = person.Ties{}
	}
	rows, err := store.Query(ctx, `
		SELECT id, player, previous, received_at, time
		FROM alias_facts
		WHERE id IN {ids:Array(String)} AND version <= {version:UInt64}`, clickhouse.Named("ids", ids), clickhouse.Named("version", version))
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var (
			id           string
			a            person.Alias
			received, at time.Time
		)
		if err := rows.Scan(&id, &a.Account, &a.Guest, &received, &at); err != nil {
			return err
		}
		a.Received, a.Time = received.UnixMilli(), at.UnixMilli()
		if erasure, ok := notices.Erasure(a.Account); !ok || received.After(erasure.At) {
			t := ties[id]
			t.Add(id, a)
			ties[id] = t
		}
	}
	return rows.Err()
}

// takeAliases copies the pass's aliases to alias_facts, and deals with those whose person they may change.
// An alias that was received early and stored late can displace another, so that takes in the partners of both its ids.
func (p *pass) takeAliases(ctx context.Context) error {
	aliases := `(
		SELECT player, JSONExtractString(extra, 'previous') AS previous, received_at, time
		FROM event_log
		WHERE type = 'alias' AND ` + p.isNew() + ` AND previous != ''
			AND lower(previous) NOT IN {placeholders:Array(String)} AND lower(player) NOT IN {placeholders:Array(String)})`
	var found uint64
	if err := p.store.QueryRow(ctx, "SELECT count() FROM event_log WHERE type = 'alias' AND "+p.isNew()).Scan(&found); err != nil || found == 0 {
		return err
	}
	args := []any{clickhouse.Named("placeholders", person.Placeholders), clickhouse.Named("version", p.Version)}
	err := p.store.Exec(ctx, "INSERT INTO alias_facts SELECT arrayJoin([player, previous]), *, {version:UInt64} FROM "+aliases, args...)
	if err != nil {
		return fmt.Errorf("store the aliases: %w", err)
	}
	if len(p.Done) == 0 { // everyone who has an event is about to be folded
		return nil
	}
	var touched []change
	err = p.store.Select(ctx, &touched, `
		SELECT DISTINCT arrayJoin([alias_facts.player, previous]) AS player, {never:Int64} AS earliest, {never:Int64} AS earliest_sent
		FROM alias_facts
		WHERE id IN (SELECT arrayJoin([player, previous]) FROM `+aliases+`)`, append(args, clickhouse.Named("never", math.MaxInt64))...)
	if err != nil {
		return fmt.Errorf("find whom the aliases name: %w", err)
	}
	return p.apply(ctx, touched)
}
