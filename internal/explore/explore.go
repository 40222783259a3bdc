// Package explore answers questions about a game outside any experiment: a metric by day, retention by cohort, and funnels.
//
// It defines no metric. It reads the facts of those who played in some days, and measures them as a report does.
package explore

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/internal/facts/packed"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/pipeline/warehouse"
)

const (
	// UsualDays is how many a query covers unless it says.
	UsualDays = 30
	// maxPasses is how many questions are answered at once. Each can use every core.
	maxPasses = 2
)

// Service answers under the config in force.
type Service struct {
	store  *warehouse.Store
	config func() *config.Config
	passes chan struct{}

	mu sync.Mutex
	// design has the metrics of the config that was last used, and whom it leaves out.
	designed *config.Config
	design   analysis.Design
	coverage *coverage
}

// NewService returns a service that does nothing until it is asked.
func NewService(store *warehouse.Store, inForce func() *config.Config) *Service {
	return &Service{store: store, config: inForce, passes: make(chan struct{}, maxPasses)}
}

// An exploration is one query, on the facts and the config as they stood when it began.
type exploration struct {
	*Service
	*facts.State
	*coverage
	Query
	config *config.Config
	design analysis.Design
	now    time.Time
	// span is the query's days.
	span   metric.Span
	groups *groups
	notes  []string
	// visited is what visitors last found, for a span that touches some weeks.
	visited      []facts.Visitor
	visitedWeeks []facts.Week
}

// begin returns an exploration, and the context to use it under. The error may be facts.ErrBuilding.
func (s *Service) begin(ctx context.Context, q Query) (_ context.Context, e *exploration, err error) {
	ctx = s.store.Consistent(ctx)
	e = &exploration{Service: s, Query: q, config: s.config(), now: time.Now(), groups: newGroups(q)}
	if e.design, err = s.designOf(e.config); err != nil {
		return ctx, nil, err
	}
	if e.State, err = facts.ReadState(ctx, s.store); err != nil {
		return ctx, nil, err
	}
	if e.coverage, err = e.cover(ctx); err != nil {
		return ctx, nil, err
	}

	e.span.Until = e.lastDay + metric.Day
	if !q.To.IsZero() {
		e.span.Until = q.To.UnixMilli()
	} else if !q.From.IsZero() && q.From.UnixMilli() >= e.span.Until {
		e.span.Until = q.From.UnixMilli() + UsualDays*metric.Day
	}
	// What is dated outside these limits comes from a wrong clock.
	e.span.Until = min(e.span.Until, midnight(e.now.UnixMilli())+metric.Day)
	if e.span.From = e.span.Until - UsualDays*metric.Day; !q.From.IsZero() {
		e.span.From = q.From.UnixMilli()
	}
	e.span.From = min(max(e.span.From, history.ResetClocks), e.span.Until)
	return ctx, e, nil
}

// takeCohorts makes it of new players. Unless the query says where to begin, it begins early enough for some to have had a month.
func (e *exploration) takeCohorts() {
	if e.Players = NewPlayers; e.From.IsZero() {
		e.span.From -= UsualDays * metric.Day
	}
}

func (s *Service) designOf(c *config.Config) (analysis.Design, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.designed != c {
		design, err := c.Declared().Design()
		if err != nil {
			return design, fmt.Errorf("read the config's metrics: %w", err)
		}
		s.designed, s.design = c, design
	}
	return s.design, nil
}

func midnight(time int64) int64 { return packed.DayOf(time) * metric.Day }

func date(at int64) string { return time.UnixMilli(at).UTC().Format(time.DateOnly) }

func (e *exploration) note(format string, args ...any) {
	e.notes = append(e.notes, fmt.Sprintf(format, args...))
}

// unexpired returns the part of the query's days for which events still have all that a metric reads, and notes it if that is not all of them.
func (e *exploration) unexpired(m *metric.Metric) (metric.Span, error) {
	needs := metric.Needs{}
	m.AddNeeds(needs)
	whole := e.WholeFrom(needs)
	if e.SealedBefore != 0 && slices.ContainsFunc(partsOf(m), func(part *metric.Metric) bool { return part.SQL != "" }) {
		whole = e.SealedBefore
	}
	switch {
	case whole <= e.span.From:
		return e.span, nil
	case whole >= e.span.Until:
		return e.span, httpapi.Errorf(http.StatusGone, "events before %s have expired, and %s reads what went with them: ask for later days", date(whole), m.Name)
	}
	e.note("Events before %s have expired, and %s reads what went with them. So it is counted from that day on.", date(whole), m.Name)
	return metric.Span{From: whole, Until: e.span.Until}, nil
}

// partsOf returns the two parts of a rate or a ratio, and any other metric alone.
func partsOf(m *metric.Metric) []*metric.Metric {
	if m.Ratio != nil {
		return m.Parts[:]
	}
	return []*metric.Metric{m}
}

// Scope says what an answer covers.
type Scope struct {
	// To is the first moment left out.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// DataUntil is how far the data reach: to now for a live game, and to its end for an export.
	DataUntil time.Time `json:"data_until"`
	Players   string    `json:"players"`
	By        string    `json:"by,omitempty"`
	// Values counts those of that field. All but the commonest are put together as Other.
	Values int `json:"values,omitempty"`
	// Notes are sentences about what could mislead.
	Notes []string `json:"notes"`
}

// scope is called last, as it gathers the notes.
func (e *exploration) scope(ctx context.Context, span metric.Span) (Scope, error) {
	g := e.groups
	for i, field := range g.fields {
		if g.people > 0 && !g.met[i] {
			return Scope{}, e.noSuchField(ctx, field)
		}
		for _, wanted := range e.Only[field] {
			if g.people > 0 && !g.seen[i][wanted] {
				e.note("No session of these days has the %s %.60q%s.", field, wanted, nearest(wanted, slices.Collect(maps.Keys(g.seen[i]))))
			}
		}
	}
	utc := func(at int64) time.Time { return time.UnixMilli(at).UTC() }
	return Scope{From: utc(span.From), To: utc(span.Until), DataUntil: utc(e.reach), Players: cmp.Or(e.Players, AllPlayers), By: e.By, Values: g.values, Notes: append([]string{}, e.notes...)}, nil
}

// days yields the start of each day that a span touches. Unless the query says where to begin, it begins with the first that has anything.
func (e *exploration) days(span metric.Span, has func(day int64) bool) (days []int64) {
	for day := midnight(span.From); day < span.Until; day += metric.Day {
		if days != nil || has(day) || !e.From.IsZero() && day >= e.firstWeek {
			days = append(days, day)
		}
	}
	return days
}
