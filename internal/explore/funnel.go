package explore

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/metric"
)

// Funnel is how far players came through some steps.
type Funnel struct {
	Funnel string `json:"funnel"`
	Scope
	All    Flow   `json:"all"`
	Groups []Flow `json:"groups,omitempty"`
}

// A Flow is the way of everyone, or of one group, through a funnel.
type Flow struct {
	Group string `json:"group,omitempty"`
	Steps []Step `json:"steps"`
	// Days has the players at each step, by the day on which they took the first.
	Days []FlowDay `json:"days"`
}

// A Step is one of a Flow's.
type Step struct {
	Event string `json:"event"`
	Where string `json:"where,omitempty"`
	// Players took it and all before it. Lost took the one before, and not this.
	Players int `json:"players"`
	Lost    int `json:"lost"`
	// Share is of those who took the first step, and Conversion of those who took the one before.
	Share              *float64         `json:"share"`
	ShareInterval      *abtest.Interval `json:"share_interval"`
	Conversion         *float64         `json:"conversion"`
	ConversionInterval *abtest.Interval `json:"conversion_interval"`
	// MedianSeconds is since the step before.
	MedianSeconds *float64 `json:"median_seconds"`
	// LosesMost marks the step that loses the largest share of those who took the one before.
	LosesMost bool `json:"loses_most"`
	// Elsewhere is the conversion of all the other groups, if this one's is lower by more than chance explains.
	Elsewhere *float64 `json:"worse_than_elsewhere,omitempty"`
}

// A FlowDay is the players who took a funnel's first step on one day.
type FlowDay struct {
	Day     string `json:"day"`
	Players []int  `json:"players"`
}

// Funnel follows players through the query's steps or, if it has none, through a funnel of the config. Its errors are as Metric's.
func (s *Service) Funnel(ctx context.Context, name string, q Query) (*Funnel, error) {
	q.Players = cmp.Or(q.Players, NewPlayers) // an old player who starts a session would be lost at the tutorial
	ctx, e, err := s.begin(ctx, q)
	if err != nil {
		return nil, err
	}
	c := &following{exploration: e}
	if err := c.choose(name); err != nil {
		return nil, err
	}
	if c.span, err = e.unexpired(c.funnel); err != nil {
		return nil, err
	}
	if err := e.count(ctx, c); err != nil {
		return nil, err
	}
	if err := c.checkTypes(ctx); err != nil {
		return nil, err
	}
	result := c.result()
	c.noteDoubts()
	result.Scope, err = e.scope(ctx, c.span)
	return result, err
}

// following is the counter of a funnel.
type following struct {
	*exploration
	set    *metric.Set
	funnel *metric.Metric
	span   metric.Span

	measurer *metric.Measurer
	tallies  byDay[passages]
	flaws    flaws
	// sent says of each step whether anyone has its type of event.
	sent [metric.MaxSteps]bool
	// tooLate counts those who took the first step, and have not had their time.
	tooLate int
}

// passages counts the players at each step. Over all days, it has the time that each took since the one before.
type passages struct {
	players [metric.MaxSteps]int32
	seconds [][]float64
}

func (p *passages) merge(other *passages) {
	for step, n := range other.players {
		p.players[step] += n
	}
	for step, seconds := range other.seconds {
		if len(p.seconds) == step {
			p.seconds = append(p.seconds, nil)
		}
		p.seconds[step] = append(p.seconds[step], seconds...)
	}
}

func (c *following) choose(name string) (err error) {
	steps := c.Steps
	if configured, known := c.config.Funnels[name]; steps == nil {
		if !known && len(c.config.Funnels) == 0 {
			return httpapi.Errorf(http.StatusNotFound, "there is no funnel %.80q: list it under funnels in the config, or give each of its steps as the parameter step", name)
		} else if !known {
			return httpapi.Errorf(http.StatusNotFound, "there is no funnel %.80q%s", name, nearest(name, slices.Collect(maps.Keys(c.config.Funnels))))
		}
		for _, step := range configured {
			steps = append(steps, metric.Step(step))
		}
	}
	if c.set, c.funnel, err = metric.NewFunnel(steps); err != nil {
		return mistake("%v", err)
	}
	c.funnel.Name = name
	return nil
}

func (c *following) plan(p *plan) {
	p.take(c.span)
	c.funnel.AddNeeds(p.needs)
	p.until = max(p.until, c.span.Until+c.Within.Milliseconds())
}

func (c *following) reset() {
	*c = following{exploration: c.exploration, set: c.set, funnel: c.funnel, span: c.span}
	c.measurer, c.tallies = c.set.NewMeasurer(), byDay[passages]{}
}

func (c *following) add(p *player) {
	for i, step := range c.funnel.Steps {
		c.sent[i] = c.sent[i] || p.Events[step.Event] != nil && len(p.Events[step.Event].Times) > 0
	}
	passage := c.measurer.Of(p.History).Follow(c.funnel, c.span, func(entered int64) int64 {
		if c.Within > 0 {
			return entered + c.Within.Milliseconds()
		}
		return c.span.Until
	})
	times := passage.Times
	if c.flaws.add(c.measurer, c.funnel, passage.Flaws); len(times) == 0 {
		return
	}
	groups := p.groupsAt(passage.Session, times[0])
	switch {
	case groups == nil:
		return
	case c.Within > 0 && times[0]+c.Within.Milliseconds() > c.reach:
		c.tooLate++
		return
	}
	for _, group := range groups {
		all, day := at(c.tallies.of(group), allDays), at(c.tallies.of(group), midnight(times[0]))
		for step, time := range times {
			if all.players[step]++; len(all.seconds) == step {
				all.seconds = append(all.seconds, nil)
			}
			if day.players[step]++; step > 0 {
				all.seconds[step] = append(all.seconds[step], float64(time-times[step-1])/1000)
			}
		}
	}
}

func (c *following) finish(context.Context) (bool, error) {
	c.tallies.regroup(c.groups, (*passages).merge)
	return false, nil
}

// checkTypes refuses a step that was picked, and whose type of event there has never been. Of one in the config it only warns, as the game may yet send it.
func (c *following) checkTypes(ctx context.Context) (err error) {
	var known []string
	for i, step := range c.funnel.Steps {
		if c.sent[i] {
			continue
		}
		if known == nil {
			if known, err = c.EventTypes(ctx, maxNames); err != nil {
				return err
			}
		}
		if slices.Contains(known, step.Event) {
			continue
		}
		if c.Steps != nil {
			return mistake("step %d: no event has the type %.80q%s", i+1, step.Event, nearest(step.Event, known))
		}
		c.note("No event has the type %.80q, which is step %d%s.", step.Event, i+1, nearest(step.Event, known))
	}
	return nil
}

func (c *following) result() *Funnel {
	days := c.days(c.span, func(day int64) bool { return c.tallies[everyone][day] != nil })
	result := &Funnel{Funnel: c.funnel.Name, All: c.flow(everyone, days)}
	for _, group := range inOrder(c.tallies, func(days map[int64]*passages) int { return int(days[allDays].players[0]) }) {
		result.Groups = append(result.Groups, c.flow(group, days))
	}
	result.markWorseGroups()
	return result
}

func (c *following) flow(group string, days []int64) Flow {
	tallies := c.tallies.of(group)
	f, all := Flow{Group: group, Days: []FlowDay{}}, at(tallies, allDays)
	worst, kept := -1, 1.0
	for i, s := range c.funnel.Steps {
		step := Step{Event: s.Event, Where: s.Where, Players: int(all.players[i])}
		ofFirst := share(step.Players, int(all.players[0]))
		if step.Share = ofFirst.Value; i > 0 {
			ofLast := share(step.Players, int(all.players[i-1]))
			step.Lost, step.ShareInterval, step.Conversion, step.ConversionInterval = ofLast.Players-step.Players, ofFirst.Interval, ofLast.Value, ofLast.Interval
		}
		if i > 0 && step.Players > 0 {
			abtest.Sort(all.seconds[i])
			step.MedianSeconds = new(abtest.Quantile(all.seconds[i], 0.5))
		}
		// A step is judged by the top of its interval, so that the loss of the last two players does not outweigh that of hundreds.
		if step.Lost > 0 && step.ConversionInterval[1] < kept {
			worst, kept = i, step.ConversionInterval[1]
		}
		f.Steps = append(f.Steps, step)
	}
	if worst >= 0 {
		f.Steps[worst].LosesMost = true
	}
	for _, day := range days {
		players := make([]int, len(f.Steps))
		for i := range players {
			players[i] = int(at(tallies, day).players[i])
		}
		f.Days = append(f.Days, FlowDay{date(day), players})
	}
	return f
}

// markWorseGroups compares each group's conversion at each step with that of all the others, allowing for the number of comparisons.
func (f *Funnel) markWorseGroups() {
	var (
		steps         []*Step
		elsewhere, ps []float64
	)
	moments := func(kept, lost int) abtest.Moments {
		return abtest.Moments{N: kept + lost, Mean: float64(kept) / float64(kept+lost)}
	}
	for _, g := range f.Groups {
		for i := 1; i < len(g.Steps); i++ {
			step, all := &g.Steps[i], f.All.Steps[i]
			own, others := moments(step.Players, step.Lost), moments(all.Players-step.Players, all.Lost-step.Lost)
			// The test's p-value is a normal approximation, which needs some expected on both sides.
			if expected := float64(min(own.N, others.N)*min(all.Players, all.Lost)) / float64(all.Players+all.Lost); !(expected >= 5) {
				continue
			}
			if test, err := abtest.Proportions(own, others, confidence); err == nil {
				steps, elsewhere, ps = append(steps, step), append(elsewhere, others.Mean), append(ps, test.P)
			}
		}
	}
	for i, p := range abtest.Holm(ps) {
		if p < 1-confidence && *steps[i].Conversion < elsewhere[i] {
			steps[i].Elsewhere = rounded(elsewhere[i])
		}
	}
}

func (c *following) noteDoubts() {
	c.notes = append(c.notes, c.flaws.sentences(c.funnel, "")...)
	if c.tooLate > 0 {
		c.note("It leaves out %s whose time since the first step is not over yet.", display.Plural(c.tooLate, "player"))
	}
}
