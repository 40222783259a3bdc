package explore

import (
	"cmp"
	"context"
	"slices"
	"time"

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
	e.coverage = c
	latest, doubted, err := e.latestPlayers(ctx, c.weeks)
	if err != nil {
		return nil, err
	}
	if c.settle(latest, doubted, now); len(c.weeks) > 0 {
		c.firstWeek = c.weeks[len(c.weeks)-1].Start
	}
	c.expires = time.Now().Add(keepFactor * time.Since(e.now))
	e.mu.Lock()
	defer e.mu.Unlock()
	e.Service.coverage = c
	return c, nil
}

// latestPlayers returns everyone whose last play is in the latest weeks, the latest first, and how many of them may
// have wrong clocks. It goes back far enough to have over twice as many as that, or everyone.
func (e *exploration) latestPlayers(ctx context.Context, weeks []facts.Week) (latest []packed.Played, doubted int, err error) {
	people, err := e.CountPeople(ctx)
	if err != nil {
		return nil, 0, err
	}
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
	if len(latest) == 0 {
		return nil, 0, nil
	} else if len(latest) <= 2*most {
		people = len(latest)
	}
	slices.SortStableFunc(latest, func(a, b packed.Played) int { return cmp.Compare(b.Last, a.Last) })
	lastSeen := make([]int64, len(latest))
	for i, p := range latest {
		lastSeen[i] = p.Last
	}
	return latest, analysis.DoubtedClocks(lastSeen, people), nil
}

// settle works out the reach as a report does: now for a live game, and for an export the last play of those whose clocks are not doubted.
func (c *coverage) settle(latest []packed.Played, doubted int, now int64) {
	if len(latest) == 0 {
		c.reach, c.lastDay, c.live = now, midnight(now), true
		return
	}
	lead := 0
	for _, p := range latest[:min(2*doubted+1, len(latest))] {
		if lead--; p.Live {
			lead += 2
		}
	}
	if c.live = lead > 0; c.live {
		c.reach, c.lastDay = now, midnight(latest[0].Last)
		return
	}

	// In a long history, the doubted may be all the players of its last weeks. Wrong clocks are
	// scattered, so the data go on for as long as each day has a tenth as many as the one before.
	lastSeen := map[int64]int{}
	for _, p := range latest {
		lastSeen[midnight(p.Last)]++
	}
	c.lastDay = midnight(latest[doubted].Last)
	for 10*lastSeen[c.lastDay+metric.Day] >= lastSeen[c.lastDay] {
		c.lastDay += metric.Day
	}
	c.reach = max(latest[doubted].Last, c.lastDay-metric.Day)
}
