package explore

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/metric"
)

// Metric is one metric's figures.
type Metric struct {
	Metric string `json:"metric"`
	// Kind says what a value is: a mean, a share, a ratio or a percentile.
	Kind string `json:"kind"`
	// Cohorts says that the metric is counted from each player's first play, and that a day is of those who began on it.
	Cohorts bool `json:"cohorts"`
	Scope
	All    Series   `json:"all"`
	Groups []Series `json:"groups,omitempty"`

	Definition *metric.Metric `json:"-"`
}

// The kinds of value.
const (
	Mean       = "mean"
	Share      = "share"
	Ratio      = "ratio"
	Percentile = "percentile"
)

// A Series is the figures of everyone or of one group: over all the days, and on each.
type Series struct {
	Group string `json:"group,omitempty"`
	Figure
	Days []Day `json:"days"`
}

// A Day is the figure of one day in UTC.
type Day struct {
	Day string `json:"day"`
	Figure
	// Partial says that the data do not cover all of it, or that some of its cohort have yet to be counted.
	Partial bool `json:"partial,omitempty"`
}

// maxRetentionDay is the last that retention_day_N may name.
const maxRetentionDay = 365

// Metric measures a metric. The error for a mistaken query is an *httpapi.Error, and it may also be facts.ErrBuilding.
func (s *Service) Metric(ctx context.Context, name string, q Query) (*Metric, error) {
	if q.Steps != nil || q.Within != 0 {
		return nil, mistake("step and within are for a funnel")
	}
	ctx, e, err := s.begin(ctx, q)
	if err != nil {
		return nil, err
	}
	m := e.design.Metrics.Find(name)
	day, _ := strconv.Atoi(strings.TrimPrefix(name, "retention_day_")) // anything else is 0
	if retention := metric.Retention(day); e.design.Metrics.Defined(name) == nil && retention.Name == name && day >= 1 && day <= maxRetentionDay {
		m = retention
	}
	if m.Wait() > 0 {
		e.takeCohorts()
	}
	c, err := e.newMeasuring(ctx, m, m.Wait() > 0)
	if err == nil {
		err = e.count(ctx, c)
	}
	if err != nil {
		return nil, err
	}
	if m.Sent() && e.design.Metrics.Defined(name) == nil && !c.numbers && !c.booleans {
		known, err := e.names(ctx)
		if err != nil {
			return nil, err
		}
		return nil, httpapi.Errorf(http.StatusNotFound, "there is no metric %.80q in the config, nor among those sent in these days%s", name, nearest(name, known.Metrics))
	}
	result := c.result()
	c.noteDoubts(result)
	result.Scope, err = e.scope(ctx, c.span)
	return result, err
}

func (c *measuring) result() *Metric {
	m, boolean := c.metric, c.boolean()
	result := &Metric{Metric: m.Name, Kind: Mean, Cohorts: c.cohorts, Definition: m}
	switch {
	case boolean || m.Kind == metric.Rate:
		result.Kind = Share
	case m.Kind == metric.Ratio:
		result.Kind = Ratio
	case m.Kind == metric.Percentile:
		result.Kind = Percentile
	}
	days, wait := c.days(c.span, func(day int64) bool { return c.tallies[everyone][day] != nil }), int64(0)
	if c.cohorts {
		wait = m.Wait().Milliseconds()
	}
	series := func(group string) Series {
		s := Series{Group: group, Figure: c.tallies[group][allDays].figure(m, boolean), Days: []Day{}}
		for _, day := range days {
			partial := day+metric.Day+wait > c.reach || day < c.span.From || day+metric.Day > c.span.Until
			s.Days = append(s.Days, Day{date(day), c.tallies[group][day].figure(m, boolean), partial})
		}
		return s
	}
	result.All = series(everyone)
	for _, group := range inOrder(c.tallies, func(days map[int64]*tally) int { return at(days, allDays).players }) {
		if t := at(c.tallies[group], allDays); t.players+t.valueless > 0 {
			result.Groups = append(result.Groups, series(group))
		}
	}
	return result
}

// noteDoubts says what could make the figures mislead.
func (c *measuring) noteDoubts(result *Metric) {
	const many = 20 // players
	c.noteFlaws()
	m, all := c.metric, at(c.tallies.of(everyone), allDays)
	if m.Sent() && !c.numbers && !c.booleans && all.players+all.valueless > 0 {
		c.note("No metric event of these days has the name %.80q.", m.Name)
	}
	if result.All.Total != nil && all.players >= many && !all.negative && 4*all.largest > all.sum && all.nonzero >= many {
		c.note("One player has %s of the total. If that is a bot or a tester, list them under excluded.", display.WholePercent(all.largest/all.sum))
	}
	c.noteAway(all.away)
	if c.tooNew && result.All.Players == 0 {
		c.note("Nobody who began in these days has been followed for long enough yet.")
	}
	if days := result.All.Days; !c.cohorts && m.ZeroIfAbsent(false) {
		var empty []string
		for i, day := range days {
			busy := func(d Day) bool { return d.Players >= many }
			if day.Players == 0 && slices.ContainsFunc(days[max(i-7, 0):i], busy) && slices.ContainsFunc(days[i:min(i+7, len(days))], busy) {
				empty = append(empty, day.Day)
			}
		}
		if empty != nil {
			c.note("Nobody played on %s. If events are missing there, retention across it is too low.", analysis.FirstFew(empty))
		}
	}
}

// noteAway says how those count who have something for the metric and did not play, as when a server renews a subscription.
func (c *measuring) noteAway(players int) {
	m, who := c.metric, display.Plural(players, "player")
	switch {
	case players == 0:
	case c.boolean() && m.ZeroIfAbsent(true):
		c.note("It leaves out %s who did not play in these days, and had the event from elsewhere, such as a server.", who)
	case m.Adds():
		c.note("The total includes %s who did not play in these days. It is divided among those who played.", who)
	case m.Kind == metric.Ratio:
		c.note("It includes %s who did not play in these days.", who)
	}
}
