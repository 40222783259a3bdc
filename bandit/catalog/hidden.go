package catalog

import (
	"fmt"
	"slices"
	"time"

	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/quest"
)

// Hidden is a quest that the catalog's rules show to nobody.
type Hidden struct {
	Quest quest.ID
	// Why is a sentence that gives the rule.
	Why string
}

// Hidden returns the enabled quests that nobody can be shown now, sorted by type and then by id. inputs are some that
// the game has really sent: a quest whose When holds of none of them is hidden. If there are none, When is passed over.
// The game may hand out a hidden quest that others require, so finished is asked whether anyone has finished it.
func (c *Catalog) Hidden(now time.Time, inputs []*condition.Input, finished func(quest.ID) bool) []Hidden {
	matched := map[string]bool{}
	for _, q := range c.quests {
		if _, tried := matched[q.When.String()]; !tried {
			matched[q.When.String()] = len(inputs) == 0 || slices.ContainsFunc(inputs, q.When.HoldsFor)
		}
	}
	reasons := map[quest.ID]string{}
	var why func(q *Quest) string
	why = func(q *Quest) string {
		if reason, ok := reasons[q.ID]; ok {
			return reason
		}
		blocked := slices.IndexFunc(q.Requires, func(id quest.ID) bool { return why(&c.quests[c.index[id]]) != "" && !finished(id) })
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
