package bandit

import (
	"fmt"
	"slices"
	"time"

	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// opensWithin is for how long the quests on a prefetched board cool down as if they had been seen.
const opensWithin = time.Hour

// ruledQuest is a quest with rules, made ready to check.
type ruledQuest struct {
	position int
	when     int // its place in Catalog.conditions, or −1
	requires []feature
}

func (c *Catalog) indexRules() {
	places := map[string]int{}
	for i := range c.quests {
		q := &c.quests[i]
		r := ruledQuest{position: i, when: -1}
		if q.When != nil {
			if _, ok := places[q.When.String()]; !ok {
				places[q.When.String()], c.conditions = len(c.conditions), append(c.conditions, q.When)
			}
			r.when = places[q.When.String()]
		}
		for _, id := range q.Requires {
			r.requires = append(r.requires, questTrait(id))
		}
		if q.When != nil || r.requires != nil || q.Once || q.Cooldown > 0 || !q.Starts.IsZero() || !q.Ends.IsZero() {
			c.ruled = append(c.ruled, r)
		}
	}
}

func (q *Quest) inSeason(now time.Time) bool {
	return !now.Before(q.Starts) && (q.Ends.IsZero() || now.Before(q.Ends))
}

// allow sets out the quests that may be shown, from the weights of those that belong on the board.
func (c *choice) allow(onBoard []float64) {
	if c.request.Eligible == nil {
		copy(c.weights, onBoard)
	} else {
		clear(c.weights)
		for _, id := range c.request.Eligible {
			if i, ok := c.catalog.Position(id); ok {
				c.weights[i] = onBoard[i]
			}
		}
	}
	c.forbid(c.request.Exclude...)
	c.forbid(c.request.Active...)
	if c.request.Active == nil {
		c.forbidHeld()
	}
	c.applyRules()
	for t := range c.available {
		n := 0
		for _, w := range c.catalog.ofType(c.weights, t) {
			if w > 0 {
				n++
			}
		}
		c.available[t] = n
	}
}

func (c *choice) forbid(ids ...quest.ID) {
	for _, id := range ids {
		if i, ok := c.catalog.Position(id); ok {
			c.weights[i] = 0
		}
	}
}

// forbidHeld rules out what the player holds. Beyond this board's limit, the endings of its oldest must have gone unreported.
func (c *choice) forbidHeld() {
	own := 0
	for _, h := range slices.Backward(c.player.held) {
		if h.Board == c.rules.Name {
			own++
		}
		if h.Board != c.rules.Name || own <= c.rules.MaxActive {
			c.forbid(h.Quest)
		}
	}
}

func (c *choice) applyRules() {
	if len(c.catalog.ruled) == 0 {
		return
	}
	holds := make([]bool, len(c.catalog.conditions))
	if len(holds) > 0 {
		input := condition.Prepare(c.request.Context)
		for i, when := range c.catalog.conditions {
			holds[i] = when.HoldsFor(input)
		}
	}
	marks, now := c.player.marks, c.request.Time
	unfinished := func(f feature) bool { return !marks[f].finished }
	cooling := func(q *Quest, shown int64) bool { return q.Cooldown > 0 && now.Sub(time.UnixMilli(shown)) < q.Cooldown }
	for _, r := range c.catalog.ruled {
		q, own := &c.catalog.quests[r.position], marks[c.catalog.ids[r.position]]
		if r.when >= 0 && !holds[r.when] || !q.inSeason(now) || q.Once && own.finished ||
			own.shown != 0 && cooling(q, own.shown) || slices.ContainsFunc(r.requires, unfinished) {
			c.weights[r.position] = 0
		}
	}
	for _, b := range c.player.boards {
		// A board that was just prefetched may be opened at any moment.
		if b.Status == quest.Replaced || b.Status == quest.Unopened && now.Sub(time.UnixMilli(b.Time)) > opensWithin {
			continue
		}
		for _, o := range b.Offers {
			if i, ok := c.catalog.Position(o.Quest); ok && cooling(&c.catalog.quests[i], b.Time) {
				c.weights[i] = 0
			}
		}
	}
}

// Hidden is a quest that the catalog's rules show to nobody.
type Hidden struct {
	Quest quest.ID
	// Why is a sentence that gives the rule.
	Why string
}

// Hidden returns the enabled quests that nobody can be shown now, sorted by type and then by id. contexts are some that
// the game has really sent: a quest whose When holds of none of them is hidden. If there are none, When is passed over.
// A retired quest that others require may be handed out by the game, so finished says whether anyone has finished one.
func (c *Catalog) Hidden(now time.Time, contexts []person.Context, finished func(quest.ID) bool) []Hidden {
	inputs := make([]*condition.Input, len(contexts))
	for i, context := range contexts {
		inputs[i] = condition.Prepare(context)
	}
	matched := map[string]bool{}
	for _, when := range c.conditions {
		matched[when.String()] = len(inputs) == 0 || slices.ContainsFunc(inputs, when.HoldsFor)
	}
	reasons := map[quest.ID]string{}
	var why func(q *Quest) string
	why = func(q *Quest) string {
		if reason, ok := reasons[q.ID]; ok {
			return reason
		}
		blocked := slices.IndexFunc(q.Requires, func(id quest.ID) bool { return !finished(id) && why(&c.quests[c.index[id]]) != "" })
		reason := ""
		switch {
		case !q.showable():
			reason = "It is retired."
		case now.Before(q.Starts):
			reason = fmt.Sprintf("Its season starts at %s.", q.Starts.UTC().Format(time.RFC3339))
		case !q.inSeason(now):
			reason = fmt.Sprintf("Its season ended at %s.", q.Ends.UTC().Format(time.RFC3339))
		case q.When != nil && !matched[q.When.String()]:
			reason = fmt.Sprintf("No recent request has met its condition, %s.", q.When)
		case blocked >= 0:
			reason = fmt.Sprintf("It requires %s, which nobody has finished or can be shown.", q.Requires[blocked])
		}
		reasons[q.ID] = reason
		return reason
	}
	var hidden []Hidden
	for i := range c.Len() {
		if reason := why(&c.quests[i]); reason != "" {
			hidden = append(hidden, Hidden{c.quests[i].ID, reason})
		}
	}
	return hidden
}
