package facts

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Claims reads the aliases that the reducer has reached, as they are asked for.
type Claims struct {
	store *warehouse.Store
	// version is the latest that counts.
	version uint64
	read    map[string][]person.Claim
	wanted  map[string]bool
}

// NewClaims returns Claims that have read nothing yet.
func NewClaims(store *warehouse.Store) *Claims {
	return &Claims{store: store, version: math.MaxUint64, read: map[string][]person.Claim{}, wanted: map[string]bool{}}
}

// Of returns the aliases that name an id, in order of receipt. Outside Resolve it knows only the ids that were asked for there.
func (c *Claims) Of(id string) []person.Claim {
	claims, ok := c.read[id]
	if !ok {
		c.wanted[id] = true
	}
	return claims
}

// Resolve calls work, reads the aliases of all the ids that it asked Of for, and calls it again until it lacked none.
func (c *Claims) Resolve(ctx context.Context, work func()) error {
	for work(); len(c.wanted) > 0; work() {
		for _, ids := range splitIDs(slices.Collect(maps.Keys(c.wanted))) {
			if err := c.load(ctx, ids); err != nil {
				return fmt.Errorf("read the aliases: %w", err)
			}
		}
		clear(c.wanted)
	}
	return nil
}

func (c *Claims) load(ctx context.Context, ids []string) error {
	rows, err := warehouse.SelectShards[aliasRow](ctx, c.store, `
		SELECT id, player, previous, received_at, time, sender, proof
		FROM alias_facts
		WHERE id IN {ids:Array(String)} AND version <= {version:UInt64} AND 'questlog' NOT IN (player, previous)
		ORDER BY received_at`, clickhouse.Named("ids", ids), clickhouse.Named("version", c.version))
	for _, id := range ids {
		c.read[id] = nil
	}
	for _, r := range slices.Concat(rows...) {
		alias := person.Alias{Account: r.Player, Guest: r.Previous, Received: r.Received.UnixMilli(), Time: r.Time.UnixMilli()}
		c.read[r.ID] = append(c.read[r.ID], person.Claim{Alias: alias, Proof: events.ProofOf(events.Sender(r.Sender), r.Previous, r.Proof)})
	}
	return err
}

// aliasRow is a row of alias_facts.
type aliasRow struct {
	ID       string    `ch:"id"`
	Player   string    `ch:"player"`
	Previous string    `ch:"previous"`
	Received time.Time `ch:"received_at"`
	Time     time.Time `ch:"time"`
	Version  uint64    `ch:"version"`
	Sender   string    `ch:"sender"`
	Proof    string    `ch:"proof"`
}

// People returns all the ids of the person behind each of some ids, the account first.
// It knows the aliases that the reducer has reached.
func People(ctx context.Context, store *warehouse.Store, ids []string) (map[string][]string, error) {
	return resolve(ctx, store, ids, math.MaxUint64, new(pipeline.Notices))
}

// resolve is People by the aliases up to a version, less those that are being erased.
func resolve(ctx context.Context, store *warehouse.Store, ids []string, version uint64, notices *pipeline.Notices) (map[string][]string, error) {
	claims, people := NewClaims(store), map[string][]string{}
	claims.version = version
	tiesOf := func(id string) (ties person.Ties, _ error) { //nolint:unparam // person.IDs takes a lookup that may fail
		for _, c := range claims.Of(id) {
			if !notices.TieErased(c.Alias) {
				ties.Add(id, c.Alias)
			}
		}
		return ties, nil
	}
	return people, claims.Resolve(ctx, func() {
		for _, id := range ids {
			people[id], _ = person.IDs(id, tiesOf) // which never fails
		}
	})
}

// takeAliases copies the pass's aliases to alias_facts, and deals with those whose person they may change.
// An alias that was received early and stored late can displace another, so that takes in the partners of both its ids.
func (p *pass) takeAliases(ctx context.Context) error {
	found, err := warehouse.SelectShards[aliasRow](ctx, p.store, `
		SELECT player, JSONExtractString(extra, 'previous') AS previous, received_at, time,
			JSONExtractString(extra, '_sender') AS sender, JSONExtractString(extra, 'proof') AS proof
		FROM event_log
		WHERE type = 'alias' AND previous != '' AND `+p.isNew())
	if err != nil {
		return fmt.Errorf("read the new aliases: %w", err)
	}
	var rows []*aliasRow
	for _, alias := range slices.Concat(found...) {
		if !person.Placeholder(alias.Player) && !person.Placeholder(alias.Previous) {
			ofAccount, ofGuest := alias, alias
			ofAccount.ID, ofAccount.Version, ofGuest.ID, ofGuest.Version = alias.Player, p.Version, alias.Previous, p.Version
			rows = append(rows, &ofAccount, &ofGuest)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	if err := warehouse.Insert(ctx, p.store, "alias_facts", rows); err != nil {
		return fmt.Errorf("store the aliases: %w", err)
	}
	if len(p.Done) == 0 { // every account has an event, its alias, and is about to be folded
		return nil
	}
	claims, touched := NewClaims(p.store), map[string]change{}
	err = claims.Resolve(ctx, func() {
		for _, row := range rows {
			for _, c := range claims.Of(row.ID) {
				partner := c.Other(row.ID)
				touched[partner] = untouched(partner)
			}
		}
	})
	if err != nil {
		return err
	}
	return p.apply(ctx, slices.Collect(maps.Values(touched)))
}
