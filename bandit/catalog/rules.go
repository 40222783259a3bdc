package catalog

import (
	"slices"
	"time"

	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// opensWithin is for how long the quests on a prefetched board cool down as if they had been seen.
const opensWithin = time.Hour

// ruledQuest is a quest with rules, made ready to check.
type ruledQuest struct {
	position int
	requires []feature.Feature
}

func (c *Catalog) indexRules() {
	var conditions []*condition.Condition
	for i := range c.quests {
		q := &c.quests[i]
		r := ruledQuest{position: i}
		conditions = append(conditions, q.When)
		for _, id := range q.Requires {
			r.requires = append(r.requires, feature.Quest(id))
		}
		if q.When != nil || r.requires != nil || q.Once || q.Cooldown > 0 || !q.Starts.IsZero() || !q.Ends.IsZero() {
			c.ruled = append(c.ruled, r)
		}
	}
	c.conditions = condition.NewGroup(conditions)
}

func (q *Quest) inSeason(now time.Time) bool {
	return !now.Before(q.Starts) && (q.Ends.IsZero() || now.Before(q.Ends))
}

func (q *Quest) cooling(shown int64, now time.Time) bool {
	return q.Cooldown > 0 && shown != 0 && now.Sub(time.UnixMilli(shown)) < q.Cooldown
}

// RuleOut sets to 0 the odds, by position, of each quest that its rules keep from a player now.
func (c *Catalog) RuleOut(odds []float64, p *player.Player, context person.Context, now time.Time) {
	answers, cools := c.conditions.For(context, p.Traits), false
	unfinished := func(id feature.Feature) bool { return !p.Mark(id).Finished }
	for _, r := range c.ruled {
		q := &c.quests[r.position]
		out := !answers.Holds(q.When) || !q.inSeason(now) || slices.ContainsFunc(r.requires, unfinished)
		if !out && (q.Once || q.Cooldown > 0) {
			mark := p.Mark(c.layout.IDs[r.position])
			out, cools = q.Once && mark.Finished || q.cooling(mark.Shown, now), cools || q.Cooldown > 0
		}
		if out {
			odds[r.position] = 0
		}
	}
	if !cools {
		return
	}
	for _, b := range p.Recent() {
		// A board that was just prefetched may be opened at any moment.
		if b.Status == quest.Replaced || b.Status == quest.Unopened && now.Sub(time.UnixMilli(b.Time)) > opensWithin {
			continue
		}
		for _, o := range b.Offers {
			if i, ok := c.Position(o.Quest); ok && c.quests[i].cooling(b.Time, now) {
				odds[i] = 0
			}
		}
	}
}

// Remaining returns a standing board without the quests that can no longer be taken from it: those that have
// been retired or moved, whose season is over, or that the player may finish once and has.
func (c *Catalog) Remaining(b *quest.Board, p *player.Player, now time.Time) *quest.Board {
	remaining := *b
	remaining.Offers = slices.DeleteFunc(slices.Clone(b.Offers), func(o quest.Offer) bool {
		q, _ := c.Quest(o.Quest)
		return !q.showable() || !q.OnBoard(b.Name) || !q.inSeason(now) || q.Once && p.Mark(feature.Quest(q.ID)).Finished
	})
	return &remaining
}
