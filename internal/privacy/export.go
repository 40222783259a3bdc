package privacy

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/exporter"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/pipeline"
)

// Exported counts the lines of an export.
type Exported struct {
	Events, Rejects int
	// ExpiredBefore, unless zero, is the time before which an export of everyone lacks events.
	ExpiredBefore time.Time
}

// expiredLine is what is left of an expired event, which has lost its id and cannot be imported.
type expiredLine struct {
	Player  string          `json:"player"`
	Expired events.Type     `json:"expired"`
	Time    time.Time       `json:"time"`
	Session string          `json:"session,omitempty"`
	Fields  json.RawMessage `json:"fields,omitempty"`
}

// rejectLine is a reject in an export. No event lacks a type, so that tells the two apart.
type rejectLine struct {
	Player     string    `json:"player"`
	Rejected   string    `json:"rejected"`
	ReceivedAt time.Time `json:"received_at"`
	Source     string    `json:"source"`
	Raw        string    `json:"raw"`
}

// ExportAll writes the erasures and everyone's events as JSON Lines, once all that was acknowledged is stored.
func (s *Service) ExportAll(ctx context.Context, by string, filter exporter.Filter, w io.Writer) (count Exported, err error) {
	if err := s.audit(ctx, "export", Request{By: by}); err != nil {
		return count, err
	}
	if err := s.log.Settle(ctx, pipeline.IngestGroup); err != nil {
		return count, err
	}
	if _, err := s.ExportErasures(ctx, w); err != nil {
		return count, err
	}
	ctx = s.store.Consistent(ctx)
	if count.Events, err = exporter.Export(ctx, s.store, filter, w); err != nil {
		return count, err
	}
	if count.ExpiredBefore, err = facts.SealedBefore(ctx, s.store); !filter.From.Before(count.ExpiredBefore) {
		count.ExpiredBefore = time.Time{}
	}
	return count, err
}

// Export writes the events of some people as JSON Lines, then what is left of the expired ones, and then their rejects.
// It first waits for all that was
// acknowledged to be stored. If a request is in doubt it writes nothing, and returns an *UnsettledError.
func (s *Service) Export(ctx context.Context, requests []Request, filter exporter.Filter, w io.Writer) (count Exported, err error) {
	found, err := s.search(ctx, requests)
	if err != nil {
		return count, err
	}
	ids := map[string]bool{}
	var rejects []*heldReject
	for _, sc := range found.scopes {
		err, rejects = errors.Join(err, sc.unsettled()), append(rejects, sc.rejects...)
		for _, id := range sc.ids {
			ids[id] = true
		}
	}
	if err == nil {
		err = s.audit(ctx, "export", requests...)
	}
	if err != nil {
		return count, err
	}
	ctx = s.store.Consistent(ctx, "event_log", facts.SealedTable)
	for filter.Players = range slices.Chunk(slices.Sorted(maps.Keys(ids)), idsPerQuery) {
		n, err := exporter.Export(ctx, s.store, filter, w)
		if count.Events += n; err != nil {
			return count, err
		}
	}
	lines, written := json.NewEncoder(w), map[string]bool{}
	lines.SetEscapeHTML(false)
	outside := func(at time.Time) bool { return at.Before(filter.From) || !filter.To.IsZero() && !at.Before(filter.To) }
	expired, err := facts.SealedEvents(ctx, s.store, slices.Collect(maps.Keys(ids)))
	for _, e := range expired {
		if at := time.UnixMilli(e.Time).UTC(); err == nil && !outside(at) {
			count.Events++
			err = lines.Encode(expiredLine{Player: e.Player, Expired: e.Type, Time: at, Session: e.Session, Fields: json.RawMessage(e.Extra)})
		}
	}
	if err != nil {
		return count, err
	}
	for _, r := range rejects {
		if written[rejectName(&r.Reject)] || outside(r.ReceivedAt) {
			continue
		}
		written[rejectName(&r.Reject)] = true
		count.Rejects++
		owner := r.pieces[slices.IndexFunc(r.pieces, func(p piece) bool { return ids[p.owner] })].owner
		line := rejectLine{Player: owner, Rejected: r.Reason, ReceivedAt: r.ReceivedAt.UTC(), Source: r.Source, Raw: r.textOf(func(id string) bool { return ids[id] })}
		if err := lines.Encode(line); err != nil {
			return count, err
		}
	}
	return count, nil
}

// idsPerQuery keeps a list of the longest ids within ClickHouse's default limit on a parameter.
const idsPerQuery = 200

// ExportErasures writes an event for each forgotten player, which has only hashes, and returns how many players those are.
// Wherever they are imported, the players are forgotten too.
func (s *Service) ExportErasures(ctx context.Context, w io.Writer) (int, error) {
	stored, err := s.unposted(ctx)
	if err != nil {
		return 0, err
	}
	erasures, _ := s.log.Notices().All()
	erasures = append(erasures, stored...)
	for _, erasure := range erasures {
		for _, line := range erasure.JSON() {
			if _, err := w.Write(append(line, '\n')); err != nil {
				return 0, err
			}
		}
	}
	return len(erasures), nil
}
