package explore

import (
	"context"
	"slices"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/facts/packed"
	"github.com/questlog/questlog/metric"
)

// coverage is how far the data go.
type coverage struct {
	// reach is the time up to which silence means that a player stayed away. lastDay is the start of the last day with play.
	reach, lastDay int64
	live           bool
	// weeks has the latest first.
	weeks     []facts.Week
	firstWeek int64
	// people is about how many there have ever been.
	people int

	// It holds while the facts and the config are the same, and for a live game until it expires.
	stamp   uint64
	of      *config.Config
	expires time.Time
}

// keepFactor times what it took to find is how long a live game's coverage is kept.
const keepFactor = 19

func (e *exploration) cover(ctx context.Context) (*coverage, error) {
	e.mu.Lock()
	known := e.Service.coverage
	e.mu.Unlock()
	now := e.now.UnixMilli()
	switch {
	case known == nil || known.of != e.config:
	case known.live && (known.stamp == e.Stamp || known.lastDay == midnight(now) && e.now.Before(known.expires)):
		kept := *known
		kept.reach = now
		return &kept, nil
	case known.stamp == e.Stamp:
		return known, nil
	}

	weeks, err := e.Weeks(ctx)
	if err != nil {
		return nil, err
	}
	c := &coverage{weeks: slices.DeleteFunc(weeks, func(w facts.Week) bool { return w.Start > now }), stamp: e.Stamp, of: e.config}
	if c.people, err = e.CountPeople(ctx); err != nil {
		return nil, err
	}
	e.coverage = c
	latest, people, err := e.latestPlayers(ctx, c.weeks)
	if err != nil {
		return nil, err
	}
	if c.settle(latest, people, now); len(c.weeks) > 0 {
		c.firstWeek = c.weeks[len(c.weeks)-1].Start
	}
	c.expires = time.Now().Add(keepFactor * time.Since(e.now))
	e.mu.Lock()
	defer e.mu.Unlock()
	e.Service.coverage = c
	return c, nil
}

// latestPlayers returns everyone whose last play is in the latest weeks, and about how many players there are in all.
// It goes back far enough to have over twice as many as may have wrong clocks, or everyone.
func (e *exploration) latestPlayers(ctx context.Context, weeks []facts.Week) (latest []packed.Played, people int, err error) {
	people = e.people
	most := analysis.MostDoubted(people)
	rows, enough := uint64(0), uint64(2*most)
	for i, week := range weeks {
		if rows += week.Rows; rows <= enough && i < len(weeks)-1 {
			continue
		}
		span := metric.Span{From: week.Start, Until: e.now.UnixMilli()}
		if !e.From.IsZero() && (e.To.IsZero() || e.To.UnixMilli() > weeks[0].Start) { // the query's own visitors can serve for both
			span.From = min(span.From, e.From.UnixMilli())
		}
		visitors, err := e.visitors(ctx, span)
		if err != nil {
			return nil, 0, err
		}
		latest = latest[:0]
		for _, v := range visitors {
			if v.First != 0 && v.Last >= week.Start && v.Last <= e.now.UnixMilli() {
				latest = append(latest, v.Played)
			}
		}
		if enough = 2 * rows; len(latest) > 2*most {
			break
		}
	}
	if len(latest) <= 2*most {
		people = len(latest)
	}
	return latest, people, nil
}

// settle works out the reach as a report does. A game is live if most of its latest players are, by so many that the doubted cannot decide it.
func (c *coverage) settle(latest []packed.Played, people int, now int64) {
	if len(latest) == 0 {
		c.reach, c.lastDay, c.live = now, midnight(now), true
		return
	}
	lastSeen := make([]int64, len(latest))
	for i, p := range latest {
		lastSeen[i] = p.Last
	}
	end := analysis.EndOfExport(lastSeen, people)
	lead, since := 0, abtest.Select(lastSeen, max(len(latest)-1-2*end.Doubted, 0))
	for _, p := range latest {
		if p.Last >= since && p.Live {
			lead++
		} else if p.Last >= since {
			lead--
		}
	}
	if c.reach, c.lastDay, c.live = end.Reach, end.LastDay, lead > 0; c.live {
		c.reach, c.lastDay = now, midnight(slices.Max(lastSeen))
	}
}
