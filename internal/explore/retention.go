package explore

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/metric"
)

// RetentionDays are those that a cohort has figures for.
var RetentionDays = [...]int{1, 3, 7, 14, 30}

// Retention is how many of those who began in some days came back.
type Retention struct {
	Scope
	All    Cohorts
	Groups []Cohorts
}

// Cohorts are everyone or one group: together, and by the day and the week from Monday in which they first played, the latest first.
type Cohorts struct {
	Cohort
	Days, Weeks []Cohort
}

// A Cohort has a figure for each of RetentionDays, which is over those of its players for whom that day is over.
type Cohort struct {
	// Name is a group, or a date.
	Name    string
	Players int
	Figures [len(RetentionDays)]Figure
}

// Retention counts cohorts. Its errors are as Metric's.
func (s *Service) Retention(ctx context.Context, q Query) (*Retention, error) {
	ctx, e, err := s.begin(ctx, q)
	if err != nil {
		return nil, err
	}
	e.takeCohorts()
	c := &returning{exploration: e, span: e.span}
	if err := e.count(ctx, c); err != nil {
		return nil, err
	}
	result := &Retention{All: c.cohorts(everyone)}
	for _, group := range inOrder(c.tallies, func(days map[int64]*returns) int { return days[allDays].players }) {
		result.Groups = append(result.Groups, c.cohorts(group))
	}
	result.Scope, err = e.scope(ctx, c.span)
	return result, err
}

// returning is the counter of retention.
type returning struct {
	*exploration
	span     metric.Span
	metrics  [len(RetentionDays)]*metric.Metric
	measurer *metric.Measurer
	tallies  byDay[returns]
}

// returns counts a cohort: those for whom each day is known, and those of them who played on it.
type returns struct {
	players       int
	known, played [len(RetentionDays)]int
}

func (r *returns) add(other *returns) {
	r.players += other.players
	for i := range r.known {
		r.known[i], r.played[i] = r.known[i]+other.known[i], r.played[i]+other.played[i]
	}
}

func (r *returns) cohort(name string) Cohort {
	c := Cohort{Name: name, Players: r.players}
	for i := range c.Figures {
		c.Figures[i] = share(r.played[i], r.known[i])
	}
	return c
}

func (c *returning) plan(p *plan) {
	p.takeNewcomers(c.span)
	p.read(facts.NoTallies)
	for i, day := range RetentionDays {
		c.metrics[i] = metric.Retention(day)
		p.until = max(p.until, c.span.Until+c.metrics[i].Window.Milliseconds())
	}
}

func (c *returning) reset() {
	c.measurer, c.tallies = new(metric.Set).NewMeasurer(), byDay[returns]{}
}

func (c *returning) add(p *player) {
	if !p.beganIn(c.span) {
		return
	}
	own, w := returns{players: 1}, metric.Between(p.First, c.reach)
	c.measurer.Of(p.History)
	for i, m := range c.metrics {
		if v := c.measurer.Value(m, w).Number; !math.IsNaN(v) {
			own.known[i], own.played[i] = 1, int(v)
		}
	}
	for _, group := range p.groupsAt(p.firstSession(), p.First) {
		at(c.tallies.of(group), allDays).add(&own)
		at(c.tallies.of(group), midnight(p.First)).add(&own)
	}
}

func (c *returning) finish(context.Context) (bool, error) {
	c.tallies.regroup(c.groups, (*returns).add)
	return false, nil
}

func (c *returning) cohorts(group string) Cohorts {
	days, weeks := c.tallies.of(group), map[int64]*returns{}
	for day, r := range days {
		if day != allDays {
			sinceMonday := (time.UnixMilli(day).UTC().Weekday() + 6) % 7
			at(weeks, day-int64(sinceMonday)*metric.Day).add(r)
		}
	}
	latestFirst := func(all map[int64]*returns) (cohorts []Cohort) {
		for _, start := range slices.Backward(slices.Sorted(maps.Keys(all))) {
			if start != allDays {
				cohorts = append(cohorts, all[start].cohort(date(start)))
			}
		}
		return cohorts
	}
	return Cohorts{at(days, allDays).cohort(group), latestFirst(days), latestFirst(weeks)}
}
