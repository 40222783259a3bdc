package explore

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/facts/packed"
	"github.com/questlog/questlog/internal/storylog"
	"github.com/questlog/questlog/metric"
)

// A counter takes in players, one at a time and in no set order.
type counter interface {
	// plan adds what it needs to have read.
	plan(*plan)
	// reset forgets everyone.
	reset()
	add(*player)
	// finish reports whether what it has seen shows that it must count everyone again in another way.
	finish(context.Context) (again bool, err error)
}

// A plan is what one pass reads.
type plan struct {
	// It takes those with events in span, or with newcomers only those who began in it. It reads up to until.
	span      metric.Span
	newcomers bool
	until     int64
	needs     metric.Needs
	stories   map[string]*storylog.Story
	// cuts are the windows in which tallies are added up. With detailed, they may be any.
	cuts     []metric.Window
	detailed bool
	depth    facts.Depth
}

// read has histories read to some depth at least.
func (p *plan) read(depth facts.Depth) { p.depth = min(p.depth, depth) }

// take widens the plan to all those who were there in a span.
func (p *plan) take(span metric.Span) {
	p.takeNewcomers(span)
	p.newcomers = false
}

func (p *plan) takeNewcomers(span metric.Span) {
	p.span = metric.Span{From: min(p.span.From, span.From), Until: max(p.span.Until, span.Until)}
	p.until = max(p.until, span.Until)
}

// count passes everyone whom the query takes to some counters, which share one reading of their facts.
func (e *exploration) count(ctx context.Context, counters ...counter) error {
	select {
	case e.passes <- struct{}{}:
		defer func() { <-e.passes }()
	case <-ctx.Done():
		return ctx.Err()
	}
	p := &plan{span: metric.Span{From: metric.Forever, Until: metric.Beginning}, newcomers: true, needs: metric.Needs{}, depth: facts.NoPlay}
	for _, c := range counters {
		c.plan(p)
	}
	if len(e.groups.fields) > 0 {
		p.needs.Add(sessionStart, e.groups.need())
		p.until = max(p.until, p.span.Until+justBefore)
	}
	if len(p.stories) > 0 { // a playthrough that goes on later was not given up
		p.needs.Add(string(events.StoryAction), metric.Need{FromFirst: true})
		p.until = metric.Forever
	}
	people, err := e.visitors(ctx, p.span)
	if err != nil {
		return err
	}
	people = slices.DeleteFunc(people, func(v facts.Visitor) bool {
		return p.newcomers && !beganIn(&v, p.span) || e.Players == NewPlayers && v.First != 0 && v.First < p.span.From
	})
	if len(e.groups.fields) > 0 && slices.ContainsFunc(people, func(v facts.Visitor) bool { return v.First < p.span.From }) {
		p.read(facts.NoTallies) // to know whose sessions began earlier
	}

	for again := true; again; {
		for _, c := range counters {
			c.reset()
		}
		putOff, err := e.read(ctx, p, people, counters)
		if err != nil {
			return err
		}
		if again = e.groups.settle(); again {
			continue
		}
		if _, err := e.read(ctx, p, putOff, counters); err != nil {
			return err
		}
		for _, c := range counters {
			its, err := c.finish(ctx)
			if err != nil {
				return err
			}
			again = again || its
		}
	}
	return nil
}

// visitors returns those with events in about a span, without staff and excluded players.
func (e *exploration) visitors(ctx context.Context, span metric.Span) ([]facts.Visitor, error) {
	if span.From >= span.Until {
		return nil, nil
	}
	weeks := e.weeksOf(span)
	if e.visited == nil || !slices.Equal(weeks, e.visitedWeeks) {
		people, err := e.Visitors(ctx, span)
		if err != nil {
			return nil, err
		}
		e.visited, e.visitedWeeks = slices.DeleteFunc(people, func(v facts.Visitor) bool { return e.design.LeftOut.Reason(v.IDs...) != "" }), weeks
	}
	return slices.Clone(e.visited), nil
}

// among returns at most how many people have facts in a span that includes the weeks of the latest visitors.
func (e *exploration) among(span metric.Span) int {
	most := len(e.visited)
	for _, w := range e.weeksOf(span) {
		if !slices.Contains(e.visitedWeeks, w) {
			most += int(w.Rows)
		}
	}
	return min(most, e.people)
}

func (e *exploration) weeksOf(span metric.Span) []facts.Week {
	return slices.DeleteFunc(slices.Clone(e.weeks), func(w facts.Week) bool { return w.Start >= span.Until || w.Start+packed.Week <= span.From })
}

// read fetches and unpacks ranges of people side by side, and has them counted in turn. It returns those who were put off.
func (e *exploration) read(ctx context.Context, p *plan, people []facts.Visitor, counters []counter) (putOff []facts.Visitor, err error) {
	var mu sync.Mutex
	var first []facts.Visitor
	counted := &player{groups: e.groups}
	add := func(v *facts.Visitor, h *metric.History) {
		h.Playthroughs, _ = storylog.Ended(p.stories, v.IDs[0], h, e.now)
		mu.Lock()
		defer mu.Unlock()
		counted.become(v, h)
		for _, c := range counters {
			c.add(counted)
		}
		if counted.putOff {
			putOff = append(putOff, *v)
		}
		if len(first) == firstPlayers {
			return
		}
		if first = append(first, *v); e.groups.untangle() {
			for _, c := range counters {
				c.reset()
			}
			putOff = slices.Clone(first)
		}
	}

	selection := facts.Selection{Span: metric.Span{From: p.span.From, Until: p.until}, Needs: p.needs, Depth: p.depth, Began: metric.Forever}
	for i := range people {
		selection.Began = min(selection.Began, people[i].Began)
	}
	if !p.detailed {
		selection.Windows = func(int) []metric.Window { return p.cuts }
	}
	withEarlierStarts := selection
	withEarlierStarts.Needs = metric.Needs{sessionStart: {Fields: []string{}, FromFirst: true}}
	for eventType, need := range p.needs {
		withEarlierStarts.Needs.Add(eventType, need)
	}
	read := selection.Span
	for _, need := range p.needs {
		if need.FromFirst {
			read.From = min(read.From, selection.Began)
		}
	}
	err = e.InRunsOf(ctx, people, e.among(read), func(ctx context.Context, run facts.Run) error {
		var waiting []facts.Visitor
		err := e.ReadHistories(ctx, run, selection, func(n int, h *metric.History) {
			if v := &people[run.First+n]; len(e.groups.fields) > 0 && v.First < p.span.From && needsEarlierStarts(h, p.span) {
				waiting = append(waiting, *v)
			} else {
				add(v, h)
			}
		})
		if err != nil || waiting == nil {
			return err
		}
		return e.ReadHistories(ctx, run.Part(facts.AccountsOf(waiting)), withEarlierStarts, func(n int, h *metric.History) { add(&waiting[n], h) })
	})
	slices.SortFunc(putOff, func(a, b facts.Visitor) int { return strings.Compare(a.IDs[0], b.IDs[0]) })
	return putOff, err
}
