package privacy

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
	"github.com/questlog/questlog/schemas"
)

// An erasure is kept twice: as a notice, which consumers go by, and as an event, which
// a backup of ClickHouse and an export carry. After a restore either may lack some.

// unposted returns the erasures that are among the stored events, and that the log has no notice of.
func (s *Service) unposted(ctx context.Context) (erasures []pipeline.Erasure, err error) {
	if err := s.log.ReadNotices(ctx); err != nil {
		return nil, err
	}
	var texts []string
	err = s.store.QueryRow(s.store.Consistent(ctx, "event_log"), "SELECT groupArray(JSONExtractRaw(extra, 'erasure')) FROM event_log FINAL WHERE player = {player:String} AND type = {type:String}",
		clickhouse.Named("player", events.SystemPlayer), clickhouse.Named("type", string(events.Erasure))).Scan(&texts)
	if err != nil {
		return nil, fmt.Errorf("read the stored erasures: %w", err)
	}
	for _, text := range texts {
		var erasure pipeline.Erasure
		if json.Unmarshal([]byte(text), &erasure) != nil || erasure.Check() != nil {
			s.logger.Warn("a stored event of the type " + string(events.Erasure) + " cannot be read, and is passed over")
		} else if s.log.Notices().Lacks(erasure) {
			erasures = append(erasures, erasure)
		}
	}
	return erasures, nil
}

// Adopt puts into force the stored erasures that this log has no notice of, as after an import into a
// new folder. It reports whether any of their players have events or rejects here, or a stored config listed one: the caller must then rebuild.
func (s *Service) Adopt(ctx context.Context) (found bool, err error) {
	erasures, err := s.unposted(ctx)
	if err == nil {
		err = s.log.AdoptErasures(ctx, erasures)
	}
	erasures, rejects := s.log.Notices().All()
	if err != nil || len(erasures) == 0 {
		return false, err
	}
	ctx = s.store.Consistent(ctx, "event_log", "reject_log", facts.SealedTable)
	if found, err = s.store.ConcealStored(ctx, s.log.Forgotten); err != nil || found || !s.log.Notices().Adopting {
		return found, err
	}
	for some := range slices.Chunk(rejects, warehouse.FingerprintsPerQuery) {
		err := s.store.QueryRow(ctx, "SELECT toBool(count()) FROM reject_log WHERE "+warehouse.IsListedReject, clickhouse.Named("listed", some)).Scan(&found)
		if err != nil || found {
			return found, err
		}
	}
	for some := range slices.Chunk(erasures, warehouse.FingerprintsPerQuery) {
		listed, _, _ := columns(some)
		err := s.store.QueryRow(ctx, "SELECT toBool(count()) FROM ((SELECT 1 FROM event_log WHERE "+namesListed+" LIMIT 1) UNION ALL (SELECT 1 FROM "+
			facts.SealedTable+" WHERE "+warehouse.IsListed("player")+" LIMIT 1))", clickhouse.Named("listed", listed)).Scan(&found)
		if err != nil || found {
			return found, err
		}
	}
	return false, s.log.PostFinished(ctx)
}

// Repeat deletes again the events and rejects of every erasure that the log or the store knows of, and reports
// whether there are any. It is the first step of a rebuild, which makes the rest again. Finish is the last.
func (s *Service) Repeat(ctx context.Context) (known bool, err error) {
	if _, err := s.Adopt(ctx); err != nil {
		return false, err
	}
	erasures, rejects := s.log.Notices().All()
	if len(erasures) == 0 {
		return false, nil
	}
	// The store may be from before some, or from a release that did not log them.
	if err := s.log.LogErasures(ctx, erasures); err != nil {
		return true, err
	}
	if err := s.log.SettleNotices(ctx, pipeline.IngestGroup); err != nil {
		return true, err
	}
	ctx = s.store.Consistent(ctx)
	limit := func(id, name string) string {
		return "transform(" + warehouse.FingerprintSQL(id) + ", {listed:Array(UInt64)}, {" + name + ":Array(Int64)}, toInt64(-9e18))"
	}
	before := func(id string) string {
		return "toUnixTimestamp64Milli(received_at) <= " + limit(id, "at") + " OR toUnixTimestamp64Milli(time) <= " + limit(id, "from")
	}
	for some := range slices.Chunk(erasures, warehouse.FingerprintsPerQuery) {
		listed, at, from := columns(some)
		condition := namesListed + " AND (" + before("player") + " OR " + before(guestSQL) + ")"
		if err := s.store.Erase(ctx, "event_log", condition, listed, clickhouse.Named("at", at), clickhouse.Named("from", from)); err != nil {
			return true, err
		}
		for _, table := range []string{facts.SealedTable, schemas.SealedPlayers} {
			if err := s.store.Erase(ctx, table, "toUnixTimestamp64Milli(erased_at) < "+limit("player", "at"), listed, clickhouse.Named("at", at)); err != nil {
				return true, err
			}
		}
	}
	return true, s.store.Erase(ctx, "reject_log", warehouse.IsListedReject, rejects)
}

func columns(erasures []pipeline.Erasure) (fingerprints []uint64, at, listedFrom []int64) {
	for _, e := range erasures {
		fingerprints, at, listedFrom = append(fingerprints, e.Fingerprint()), append(at, e.At.UnixMilli()), append(listedFrom, e.ListedFrom.UnixMilli())
	}
	return fingerprints, at, listedFrom
}
