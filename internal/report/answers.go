package report

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/rows"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// An answer is what a metric in SQL made of some of a player's events. It is a row of sql_answers, from which only an erasure deletes.
type answer struct {
	Player   string  `ch:"player"`
	Question uint64  `ch:"question"`
	Value    float64 `ch:"value"`
}

var answerColumns = []rows.Column[answer]{
	rows.Text("player", func(a *answer) string { return a.Player }),
	rows.Unsigned("question", func(a *answer) uint64 { return a.Question }),
	rows.Number("value", func(a *answer) float64 { return a.Value }),
}

// questionOf tells apart the answers of one player. It is stored, so it must never change.
func questionOf(m *metric.Metric, q analysis.Query) uint64 {
	return xxhash.Sum64(fmt.Append([]byte(m.SQL), q.Ages(m), q.Gaps))
}

// expiring gathers a task's answers that read events from before some time.
type expiring struct {
	before  int64
	answers []answer
}

// StoreAnswers stores the answers that ended experiments have from the events before a time, so that those may expire. If ClickHouse
// refuses to work some out, it returns the experiment, and the time from which its events must be kept.
func (s *Service) StoreAnswers(ctx context.Context, before time.Time) (keepFrom time.Time, refused string, err error) {
	readers, err := s.sqlReaders(ctx)
	if err != nil {
		return keepFrom, "", err
	}
	ctx, l, err := s.begin(ctx, nil)
	if err != nil {
		return keepFrom, "", err
	}
	for _, r := range readers {
		hasExpired := l.SealedBefore != 0 && r.Window().Until.UnixMilli() <= l.SealedBefore
		if !r.final || hasExpired || !r.from.Before(before) {
			continue
		}
		t, err := l.newTask(ctx, r.design, Options{})
		if err == nil {
			t.expiring = &expiring{before: before.UnixMilli()}
			err = l.complete(ctx, t)
		}
		if err == nil {
			err = l.storeAnswers(ctx, t)
		}
		if err != nil {
			return keepFrom, "", fmt.Errorf("store the values of metrics in SQL of experiment %q: %w", r.ID, err)
		}
		if t.refused {
			return r.from, r.ID, nil // the others read nothing earlier
		}
	}
	return keepFrom, "", nil
}

func (l *loader) storeAnswers(ctx context.Context, t *task) error {
	batch, gone := rows.NewBatch(facts.AnswerTable, answerColumns), map[string]bool{}
	for some := range slices.Chunk(t.expiring.answers, rowsAtOnce) {
		batch.Add(some...)
		if err := batch.Store(ctx, l.store); err != nil {
			return err
		}
		for _, a := range some {
			gone[a.Player] = true
		}
	}
	// An erasure deletes exposures before answers, so whoever it has dealt with since they were measured now has none.
	people, err := l.ReadExposures(ctx, []string{t.design.ID}, nil)
	if err != nil {
		return err
	}
	for _, p := range people {
		for _, id := range p.IDs {
			delete(gone, id)
		}
	}
	return l.store.Erase(ctx, facts.AnswerTable, warehouse.IsListed("player"), pipeline.Fingerprints(slices.Collect(maps.Keys(gone))))
}

// readAnswers returns the stored ones, by player, for those of some queries that reach before the sealed bound.
func (l *loader) readAnswers(ctx context.Context, t *task, queries []analysis.Query) (map[string][]answer, error) {
	var players []string
	for _, q := range queries {
		if l.SealedBefore != 0 && q.From < l.SealedBefore && !t.options.Paired {
			players = append(players, q.IDs[0])
		}
	}
	if players == nil {
		return nil, nil
	}
	found, err := warehouse.SelectShards[answer](ctx, l.store, "SELECT * FROM "+facts.AnswerTable+" FINAL WHERE player IN {players:Array(String)}",
		warehouse.Players{Name: "players", IDs: slices.Compact(players)})
	if err != nil {
		return nil, fmt.Errorf("read the stored values of metrics in SQL: %w", err)
	}
	answers := map[string][]answer{}
	for _, a := range slices.Concat(found...) {
		answers[a.Player] = append(answers[a.Player], a)
	}
	return answers, nil
}

// useStoredAnswers gives the queries that reach before the sealed bound their stored answers, and gathers the other values if their events
// are about to expire. A metric fails if over 1% of the players have lost theirs. The rest of them have no value.
func (l *loader) useStoredAnswers(t *task, m *metric.Metric, queries []analysis.Query, values []SQLValue, stored map[string][]answer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	lost := 0
	for n, q := range queries {
		player, question, from := q.IDs[0], questionOf(m, q), q.Ages(m).From
		expired := l.SealedBefore != 0 && from < l.SealedBefore
		switch at := slices.IndexFunc(stored[player], func(a answer) bool { return a.Question == question }); {
		case expired && at >= 0:
			values[n].Value = stored[player][at].Value
		case expired && !q.AnyAge: // a part of their earlier days will do
			values[n].Value, lost = math.NaN(), lost+1
		case t.expiring != nil && from < t.expiring.before:
			t.expiring.answers = append(t.expiring.answers, answer{player, question, values[n].Value})
		}
	}
	if 100*lost > len(queries) {
		t.Failed[m.Name] = facts.Expired(m.Name, l.SealedBefore)
	}
}
