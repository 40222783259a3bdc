package report

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/analysis/enrol"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/metric"
)

// Old events expire. Sealed facts serve any metric whose fields were kept. One that is written in SQL needs the events
// themselves, so its answers are stored with the players of an experiment that has an end, and stand in for them later.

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

// RawNeededFrom returns the time of the earliest event that a metric in SQL reads for a defined experiment whose verdict is not
// final, and that experiment. The time is zero if there is none. It first stores what the other experiments need.
// The holdout is not counted: it never ends, so nothing would ever expire.
func (s *Service) RawNeededFrom(ctx context.Context) (earliest time.Time, id string, err error) {
	settled := time.Now().Add(-analysis.ProvisionalFor)
	if err := s.Refresh(ctx); err != nil {
		return earliest, "", err
	}
	ctx, l, err := s.begin(ctx, nil)
	if err != nil {
		return earliest, "", err
	}
	for _, other := range l.designs.ids() {
		if other == experiment.HoldoutID {
			continue
		}
		d, err := l.designs.of(other)
		if err != nil {
			return earliest, "", err
		}
		if end := d.Window().Until; !end.IsZero() && end.Before(settled) || !slices.ContainsFunc(d.Metrics.All(), func(m *metric.Metric) bool { return m.SQL != "" }) {
			continue
		}
		var first *time.Time
		const query = "SELECT minOrNull(assigned_at) FROM assignments WHERE experiment = {id:String} AND excluded = ''"
		if err := s.store.QueryRow(ctx, query, clickhouse.Named("id", other)).Scan(&first); err != nil {
			return earliest, "", fmt.Errorf("find when experiment %q began: %w", other, err)
		}
		if first != nil && (id == "" || first.Add(-analysis.EarlierSpan).Before(earliest)) {
			earliest, id = first.Add(-analysis.EarlierSpan), other
		}
	}
	return earliest, id, nil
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

// answerName tells apart the answers of one player. It is stored.
func answerName(m *metric.Metric, q analysis.Query) string {
	return strconv.FormatUint(xxhash.Sum64(fmt.Append([]byte(m.SQL), q.Ages(m), q.Gaps)), 36)
}

// readAnswers returns the stored ones of a task's players, for those of some queries that reach before the sealed bound.
func (l *loader) readAnswers(ctx context.Context, t *task, queries []analysis.Query) (map[string][]enrol.Number, error) {
	var players []string
	for _, q := range queries {
		if l.SealedBefore != 0 && q.From < l.SealedBefore && !t.options.Paired {
			players = append(players, q.IDs[0])
		}
	}
	var rows []struct {
		Player string    `ch:"player"`
		Names  []string  `ch:"answers.name"`
		Values []float64 `ch:"answers.value"`
	}
	if players != nil {
		const query = "SELECT player, answers.name, answers.value FROM " + facts.PlayerTable + " FINAL WHERE experiment = {id:String} AND player IN {players:Array(String)}"
		if err := l.store.Select(ctx, &rows, query, clickhouse.Named("id", t.design.ID), clickhouse.Named("players", slices.Compact(players))); err != nil {
			return nil, fmt.Errorf("read the stored values of metrics in SQL: %w", err)
		}
	}
	answers := map[string][]enrol.Number{}
	for _, row := range rows {
		for i, name := range row.Names {
			answers[row.Player] = append(answers[row.Player], enrol.Number{Name: name, Value: row.Values[i]})
		}
	}
	return answers, nil
}

// settleExpired gives the queries that reach before the sealed bound their stored answers, and adds the other values to those.
// A metric fails if over 1% of the players have none. The rest of them have no value.
func (l *loader) settleExpired(t *task, m *metric.Metric, queries []analysis.Query, values []SQLValue, answers map[string][]enrol.Number) {
	lost := 0
	for n, q := range queries {
		player, name, expired := q.IDs[0], answerName(m, q), l.SealedBefore != 0 && q.Ages(m).From < l.SealedBefore
		switch at := slices.IndexFunc(answers[player], func(a enrol.Number) bool { return a.Name == name }); {
		case at >= 0 && expired:
			values[n].Value = answers[player][at].Value
		case at >= 0:
			answers[player][at].Value = values[n].Value
		case expired && !q.AnyAge: // a part of their earlier days will do
			values[n].Value, lost = math.NaN(), lost+1
		default:
			answers[player] = append(answers[player], enrol.Number{Name: name, Value: values[n].Value})
		}
	}
	if 100*lost > len(queries) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.Failed[m.Name] = facts.Expired(m.Name, l.SealedBefore)
	}
}

// keepAnswers has some players' stored with them, if the experiment has an end.
func (t *task) keepAnswers(answers map[string][]enrol.Number) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.design.Window().Until.IsZero() {
		maps.Copy(t.answers, answers)
	}
}
