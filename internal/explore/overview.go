package explore

import (
	"context"
	"errors"
	"time"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/metric"
)

// cohortRows is about how many weeks of players the Overview reads for its cohorts, where the usual days have fewer.
const cohortRows = 300_000

// Overview is who played in the usual days.
type Overview struct {
	Scope
	// Days has all of them, in order. It is empty if nobody has played.
	Days []ActiveDay
	// Revenue is nil if there is no such metric. If it has no figures, Scope's notes say why.
	Revenue *Metric
	// Cohorts are all that there are, unless CohortsFrom is set.
	Cohorts     Cohorts
	CohortsFrom time.Time
	// FirstWeek is the start of the first with any event.
	FirstWeek time.Time
}

// An ActiveDay counts those who played on one day: all of them, those for whom it was the first, and those for whom it was the last.
type ActiveDay struct {
	Day                string
	Players, New, Last int
	Sessions, Minutes  Figure
	Revenue            Figure
}

// Overview reads everyone once for all its figures. The error may be facts.ErrBuilding.
func (s *Service) Overview(ctx context.Context) (*Overview, error) {
	ctx, e, err := s.begin(ctx, Query{})
	if err != nil {
		return nil, err
	}
	result := &Overview{FirstWeek: time.UnixMilli(e.firstWeek).UTC()}
	active, cohorts := &attending{span: e.span}, &returning{exploration: e, span: e.span}
	rows := uint64(0)
	for _, week := range e.weeks {
		if rows += week.Rows; rows > cohortRows && week.Start < cohorts.span.From {
			result.CohortsFrom = time.UnixMilli(cohorts.span.From).UTC()
			break
		}
		cohorts.span.From = min(cohorts.span.From, week.Start)
	}
	counters, metrics := []counter{active, cohorts}, []*measuring{}
	for _, name := range []string{"sessions", "playtime_minutes", e.config.RevenueMetric} {
		c, err := e.newMeasuring(ctx, e.design.Metrics.Find(name), false)
		if refused, ok := errors.AsType[*httpapi.Error](err); ok {
			e.note("Revenue cannot be shown: %s", refused.Message)
			continue
		} else if err != nil {
			return nil, err
		}
		counters, metrics = append(counters, c), append(metrics, c)
	}
	if err := e.count(ctx, counters...); err != nil {
		return nil, err
	}

	result.Cohorts = cohorts.cohorts(everyone)
	sessions, minutes, revenue := metrics[0], metrics[1], metrics[len(metrics)-1]
	if m := revenue.metric; len(metrics) == 3 && (e.design.Metrics.Defined(m.Name) != nil || revenue.numbers) && (m.Adds() || m.SQL != "") && !revenue.boolean() {
		result.Revenue = revenue.result()
		revenue.noteFlaws()
	}
	for day := e.span.From; day < e.span.Until && len(active.days) > 0; day += metric.Day {
		d := *at(active.days, day)
		d.Day, d.Sessions, d.Minutes = date(day), sessions.on(day), minutes.on(day)
		if result.Revenue != nil && day >= revenue.span.From {
			d.Revenue = revenue.on(day)
		}
		result.Days = append(result.Days, d)
	}
	if result.Scope, err = e.scope(ctx, e.span); result.Revenue != nil {
		result.Revenue.From = time.UnixMilli(revenue.span.From).UTC()
	}
	return result, err
}

// on returns everyone's figure for one day.
func (c *measuring) on(day int64) Figure {
	return c.tallies[everyone][day].figure(c.metric, c.boolean())
}

// attending is the counter of who played on each day.
type attending struct {
	span metric.Span
	days map[int64]*ActiveDay
	own  []int64
}

func (c *attending) plan(p *plan) {
	p.take(c.span)
	p.read(facts.NoTallies)
}

func (c *attending) reset() { c.days = map[int64]*ActiveDay{} }

func (c *attending) add(p *player) {
	c.own = p.playedDays(c.own[:0], &metric.Window{Span: c.span})
	for i, day := range c.own {
		d := at(c.days, day)
		if d.Players++; day == midnight(p.First) {
			d.New++
		}
		if i == len(c.own)-1 {
			d.Last++
		}
	}
}

func (c *attending) finish(context.Context) (bool, error) { return false, nil }
