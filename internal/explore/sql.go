package explore

import (
	"context"
	"math"
	"net/http"
	"slices"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// sqlParts holds players' rows until ClickHouse has worked out the parts of a metric that are written in SQL. It is nil for any other metric.
type sqlParts struct {
	store *warehouse.Store
	// idle has what each part makes of no events.
	idle    []report.SQLValue
	queries []analysis.Query
	groups  [][]string
	rows    [][]row
}

func newSQLParts(ctx context.Context, store *warehouse.Store, m *metric.Metric) (s *sqlParts, err error) {
	for i, part := range partsOf(m) {
		if part.SQL == "" {
			continue
		}
		if s == nil {
			s = &sqlParts{store: store, idle: make([]report.SQLValue, 2)}
		}
		if s.idle[i], err = report.IdleSQL(ctx, store, part); err != nil {
			return nil, refusal(part, err)
		}
	}
	return s, nil
}

// refusal tells the caller of an error that is the fault of a metric's SQL.
func refusal(m *metric.Metric, err error) error {
	if failure := report.SQLFailure(m, err); failure != "" {
		return httpapi.Errorf(http.StatusUnprocessableEntity, "%s", failure)
	}
	return err
}

func (s *sqlParts) reset() {
	if s != nil {
		s.queries, s.groups, s.rows = nil, nil, nil
	}
}

// ask keeps the rows of a player's window, and says which of their events it owns.
func (s *sqlParts) ask(p *player, groups []string, w *metric.Window, rows []row) {
	q := analysis.Query{IDs: p.IDs, Window: &metric.Window{Span: w.Span, Start: w.Start, AnyAge: w.AnyAge}, Spans: []metric.Span{w.Span}}
	if w.Owns != nil {
		q.Spans = nil
		edges := slices.Concat([]int64{metric.Beginning}, p.times, []int64{metric.Forever})
		if len(p.times) > 0 {
			edges[1] -= justBefore - 1
		}
		for i, from := range edges[:len(edges)-1] {
			if w.Owns(0, from) {
				q.Spans = append(q.Spans, metric.Span{From: from, Until: edges[i+1]})
			}
		}
		for i, session := range p.sessions {
			if session != 0 && w.Owns(session, p.times[i]) {
				q.Own = append(q.Own, session)
			} else if session != 0 {
				q.Others = append(q.Others, session)
			}
		}
		// An id that sessions of several contexts share says nothing, so their events go by time.
		own := slices.Clone(q.Own)
		q.Own = slices.DeleteFunc(q.Own, func(session uint32) bool { return slices.Contains(q.Others, session) })
		q.Others = slices.DeleteFunc(q.Others, func(session uint32) bool { return slices.Contains(own, session) })
	}
	s.queries, s.groups, s.rows = append(s.queries, q), append(s.groups, slices.Clone(groups)), append(s.rows, slices.Clone(rows))
}

// answer completes the rows, and has them counted.
func (s *sqlParts) answer(ctx context.Context, c *measuring) error {
	if s == nil {
		return nil
	}
	set := func(v *metric.Value, part int, found report.SQLValue) {
		if !(math.Abs(found.Value) <= metric.MaxValue) {
			found.Value = math.NaN()
		}
		if v.Parts[part], v.Number = found.Value, found.Value; !math.IsNaN(found.Value) {
			boolean := found.Boolean && (found.Value == 0 || found.Value == 1)
			c.booleans, c.numbers = c.booleans || boolean, c.numbers || !boolean
		}
	}
	nothing := c.nothing
	for i, part := range partsOf(c.metric) {
		if part.SQL == "" {
			continue
		}
		set(&nothing, i, s.idle[i])
		for _, rows := range s.rows {
			for j := range rows {
				set(&rows[j].Value, i, s.idle[i])
			}
		}
		values, err := report.RunSQL(ctx, s.store, part, s.queries, !c.cohorts)
		if err != nil {
			return refusal(part, err)
		}
		for _, found := range values {
			rows, day := s.rows[found.Window], int64(allDays)
			if found.Day != nil {
				day = *found.Day
			}
			n := slices.IndexFunc(rows, func(r row) bool { return r.day == day })
			if n < 0 {
				n, rows = len(rows), append(rows, row{day: day, Value: nothing})
			}
			if set(&rows[n].Value, i, found); c.cohorts {
				rows[1].Value = rows[0].Value
			}
			s.rows[found.Window] = rows
		}
	}
	for n, rows := range s.rows {
		c.tally(s.groups[n], rows)
	}
	return nil
}
