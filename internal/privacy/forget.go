package privacy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
	"github.com/questlog/questlog/schemas"
)

// Erased says what was erased of one person. The counts include copies.
type Erased struct {
	// IDs are all that the person went by.
	IDs     []string `json:"ids"`
	Events  uint64   `json:"events"`
	Rejects int      `json:"rejects"`
	// Purged is set if the broker's files were rewritten too, as a data folder's are.
	Purged bool `json:"-"`
	// Unsettled, unless nil, is why nothing of this person was erased.
	Unsettled error `json:"-"`
}

// Forget erases what some people have done so far, and has every consumer drop them. It returns
// an Erased for each request. The consumers must be running. If it is interrupted, call it again.
func (s *Service) Forget(ctx context.Context, requests ...Request) ([]Erased, error) {
	found, err := s.search(ctx, requests)
	if err != nil {
		return nil, err
	}
	e := &erasure{Service: s, ids: map[string]bool{}, rejects: map[*heldReject]bool{}, claims: found.claims}
	var settled []Request
	for _, sc := range found.withoutDoubts() {
		e.add(sc)
		settled = append(settled, sc.Request)
	}
	if len(settled) > 0 {
		if err := s.audit(ctx, "erasure", settled...); err != nil {
			return nil, err
		}
		if err := e.run(ctx); err != nil {
			return nil, err
		}
	}
	results := make([]Erased, len(requests))
	for i, sc := range found.scopes {
		if results[i].Unsettled = sc.unsettled(); results[i].Unsettled == nil {
			results[i] = Erased{IDs: sc.ids, Rejects: len(sc.rejects), Purged: e.purged}
			for _, id := range sc.ids {
				results[i].Events += e.events[id]
			}
		}
	}
	return results, nil
}

// erasure is one rewriting of the tables.
type erasure struct {
	*Service
	ids     map[string]bool
	rejects map[*heldReject]bool
	claims  *facts.Claims

	events map[string]uint64
	purged bool
}

func (e *erasure) add(sc *scope) {
	for _, id := range sc.ids {
		e.ids[id] = true
	}
	for _, r := range sc.rejects {
		e.rejects[r] = true
	}
}

func (e *erasure) run(ctx context.Context) error {
	ids := slices.Sorted(maps.Keys(e.ids))
	erasing, err := e.list(e.store.Consistent(ctx), ids)
	if err != nil {
		return err
	}
	at, ends, err := e.log.PostErasures(ctx, erasing)
	if err != nil {
		return fmt.Errorf("post the erasure: %w", err)
	}
	// An insert that was under way would otherwise land after the delete.
	if err := e.log.SettleNotices(ctx, pipeline.IngestGroup); err != nil {
		return err
	}
	if err := e.eraseLogs(e.store.Consistent(ctx), erasing, at, ends); err != nil {
		return err
	}
	others, err := e.untie(ctx, at)
	if err != nil {
		return err
	}
	// So would rows that a consumer was deriving from what has just been deleted.
	if err := e.log.SettleNotices(ctx); err != nil {
		return err
	}
	if err := facts.New(e.log, e.store, e.logger).Erase(ctx, ids, at, others); err != nil {
		return err
	}
	e.purged, err = e.Finish(ctx)
	return err
}

// Finish waits until no file holds the rows that have been erased, and reports whether the broker's were rewritten too.
func (s *Service) Finish(ctx context.Context) (purged bool, err error) {
	if err := s.store.AwaitOldParts(s.store.Consistent(ctx), append([]string{"event_log", "reject_log", schemas.SealedPlayers}, facts.PersonalTables...)); err != nil {
		return false, fmt.Errorf("wait for the old files to go: %w", err)
	}
	if err := s.log.PostFinished(ctx); err != nil {
		return false, err
	}
	return warehouse.PurgeBroker(ctx, s.log, s.store, time.Time{})
}

// guestSQL is the guest of an alias, and is empty in any other event. An alias names both its ids, so it goes with either.
const guestSQL = "if(type = 'alias', JSONExtractString(extra, 'previous'), '')"

var namesListed = "(" + warehouse.IsListed("player") + " OR type = 'alias' AND " + warehouse.IsListed(guestSQL) + ")"

// list counts the ids' events, and lists what must be known again if it is sent again.
func (e *erasure) list(ctx context.Context, ids []string) (*pipeline.Erasing, error) {
	erasing := &pipeline.Erasing{Players: ids, Recent: map[string][]uint64{}, RecentFrom: time.Now().Add(-pipeline.ClockSlack).UTC()}
	e.events = map[string]uint64{}
	for listed := range slices.Chunk(pipeline.Fingerprints(ids), warehouse.FingerprintsPerQuery) {
		var found []struct {
			Owner  string      `ch:"owner"`
			Events uint64      `ch:"events"`
			IDs    []string    `ch:"ids"`
			Times  []time.Time `ch:"times"`
		}
		err := e.store.Select(ctx, &found, `
			WITH greatest(time, sent_time) >= fromUnixTimestamp64Milli({from:Int64}) AS recent
			SELECT owner, countIf(owner = player) AS events, groupArrayIf(id, recent) AS ids, groupArrayIf(sent_time, recent) AS times
			FROM event_log ARRAY JOIN arrayDistinct([player, `+guestSQL+`]) AS owner
			WHERE `+namesListed+` AND `+warehouse.IsListed("owner")+`
			GROUP BY owner`,
			clickhouse.Named("from", erasing.RecentFrom.UnixMilli()), clickhouse.Named("listed", listed))
		if err != nil {
			return nil, fmt.Errorf("read events: %w", err)
		}
		for _, row := range found {
			e.events[row.Owner] = row.Events
			for i, id := range row.IDs {
				event := events.Event{ID: id, SentTime: row.Times[i]}
				erasing.Recent[row.Owner] = append(erasing.Recent[row.Owner], event.Key())
			}
		}
	}
	expired, err := facts.SealedEvents(ctx, e.store, ids)
	if err != nil {
		return nil, fmt.Errorf("read expired events: %w", err)
	}
	for _, event := range expired {
		e.events[event.Player]++
	}
	for r := range e.rejects {
		erasing.Rejects = append(erasing.Rejects, pipeline.RejectFingerprint(r.Player, r.Raw))
	}
	return erasing, nil
}

// eraseLogs deletes what was logged before an erasure, whether or not it had been stored when it was listed.
func (e *erasure) eraseLogs(ctx context.Context, erasing *pipeline.Erasing, at time.Time, ends []int64) error {
	const before = " AND (offset < {ends:Array(Int64)}[partition + 1] OR toUnixTimestamp64Milli(received_at) <= {at:Int64})"
	args, listed := []any{clickhouse.Named("ends", ends), clickhouse.Named("at", at.UnixMilli())}, pipeline.Fingerprints(erasing.Players)
	if err := e.store.Erase(ctx, "event_log", namesListed+before, listed, args...); err != nil {
		return err
	}
	if err := e.store.Erase(ctx, schemas.SealedPlayers, warehouse.IsListed("player")+" AND toUnixTimestamp64Milli(erased_at) < {at:Int64}", listed, args...); err != nil {
		return err
	}
	if _, err := e.store.ConcealStored(ctx, e.log.Forgotten); err != nil {
		return err
	}
	if left := e.leftOfRejects(); len(left) > 0 {
		if err := e.store.InsertRejects(ctx, left); err != nil {
			return err
		}
	}
	if err := e.store.Erase(ctx, "reject_log", warehouse.IsListedReject, erasing.Rejects); err != nil {
		return err
	}
	return e.store.Erase(ctx, "reject_log", warehouse.IsListed("player")+before, listed, args...)
}

// leftOfRejects returns the rejects that hold other people's events too, with only those. Each replaces the one that it was cut from.
func (e *erasure) leftOfRejects() (left []*pipeline.Reject) {
	stays := func(owner string) bool { return !e.ids[owner] }
	for r := range e.rejects {
		if i := slices.IndexFunc(r.pieces, func(p piece) bool { return stays(p.owner) }); i >= 0 {
			rest := r.Reject
			rest.Player, rest.Raw, rest.Reason = r.pieces[i].owner, r.textOf(stays), "it was refused together with the events of a player who has since been forgotten"
			rest.Size = int64(len(rest.Raw))
			left = append(left, &rest)
		}
	}
	return left
}

// untie has the learner drop the erased aliases from the ids that stay, and fold those ids' other aliases again, since it
// keeps only the first few. It returns those ids, and the ones that they are tied to.
func (e *erasure) untie(ctx context.Context, at time.Time) ([]string, error) {
	var copies []pipeline.Entry
	var others map[string]bool
	err := e.claims.Resolve(e.store.Consistent(ctx), func() {
		copies, others = nil, map[string]bool{}
		for _, partner := range e.partners() {
			others[partner] = true
			// An alias of an id to itself joins nobody, and makes the learner look at the id's ties.
			copies = append(copies, pipeline.AliasCopy(partner, person.Alias{Account: partner, Guest: partner, Received: at.UnixMilli(), Time: at.UnixMilli()}))
			for _, c := range e.claims.Of(partner) {
				if other := c.Other(partner); !e.ids[other] {
					copies, others[other] = append(copies, pipeline.AliasCopy(partner, c.Alias)), true
				}
			}
		}
	})
	if err == nil && len(copies) > 0 {
		if err = e.log.SettleNotices(ctx, pipeline.LearnerGroup); err == nil {
			err = e.log.Deliver(ctx, copies...)
		}
	}
	return slices.Sorted(maps.Keys(others)), err
}

// partners lists the ids that stay, and that an alias ties to one that goes.
func (e *erasure) partners() (partners []string) {
	for id := range e.ids {
		for _, c := range e.claims.Of(id) {
			if other := c.Other(id); !e.ids[other] {
				partners = append(partners, other)
			}
		}
	}
	slices.Sort(partners)
	return slices.Compact(partners)
}
