package report

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/metric"
)

// Old events expire. Sealed facts serve any metric whose fields were kept. One that is written in SQL needs the events
// themselves. So a running experiment keeps them, and for one that has ended its answers are stored before they go.

// Needs returns what the metrics of the config in force, and of every experiment, need of events.
func (s *Service) Needs(ctx context.Context) (metric.Needs, error) {
	_, l, err := s.begin(ctx, nil)
	if err != nil {
		return nil, err
	}
	needs := metric.Needs{}
	for _, id := range append(l.designs.ids(), "") {
		d, err := l.designs.of(id)
		if err != nil {
			return nil, err
		}
		for eventType, need := range d.Metrics.Needs() {
			needs.Add(eventType, need)
		}
	}
	return needs, nil
}

// An sqlReader is a defined experiment that has players, and a metric in SQL.
type sqlReader struct {
	*design
	// from is the time of the earliest event that it may read.
	from time.Time
	// final says that it has ended, and that no more events are expected.
	final bool
}

// sqlReaders lists them, the one that reads furthest back first.
func (s *Service) sqlReaders(ctx context.Context) (readers []sqlReader, err error) {
	if err := s.Refresh(ctx); err != nil { // for the view assignments
		return nil, err
	}
	ctx, l, err := s.begin(ctx, nil)
	if err != nil {
		return nil, err
	}
	for _, id := range l.designs.ids() {
		d, err := l.designs.of(id)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(d.Metrics.All(), func(m *metric.Metric) bool { return m.SQL != "" }) {
			continue
		}
		var first *time.Time
		const query = "SELECT minOrNull(assigned_at) FROM assignments WHERE experiment = {id:String} AND excluded = ''"
		if err := s.store.QueryRow(ctx, query, clickhouse.Named("id", id)).Scan(&first); err != nil {
			return nil, fmt.Errorf("find when experiment %q began: %w", id, err)
		}
		if end := d.Window().Until; first != nil {
			readers = append(readers, sqlReader{d, first.Add(-analysis.EarlierSpan), !end.IsZero() && l.now.Sub(end) > analysis.ProvisionalFor})
		}
	}
	slices.SortStableFunc(readers, func(a, b sqlReader) int { return a.from.Compare(b.from) })
	return readers, nil
}

// RawNeededFrom returns the time of the earliest event that a metric in SQL reads for a defined experiment whose verdict is not
// final, and that experiment. The time is zero if there is none. The holdout is not counted: it never ends, so nothing would ever expire.
func (s *Service) RawNeededFrom(ctx context.Context) (earliest time.Time, id string, err error) {
	readers, err := s.sqlReaders(ctx)
	for _, r := range readers {
		if !r.final && r.ID != experiment.HoldoutID {
			return r.from, r.ID, nil
		}
	}
	return time.Time{}, "", err
}

// failExpired fails the metrics of a settled task that read fields which its players' events have lost.
func (l *loader) failExpired(t *task) {
	for _, m := range t.design.Metrics.All() {
		needs := metric.Needs{}
		m.AddNeeds(needs)
		if whole := l.WholeFrom(needs); whole > metric.Beginning && t.Earliest()+m.After.Milliseconds() < whole {
			t.Failed[m.Name] = facts.Expired(m.Name, whole)
		}
	}
}
