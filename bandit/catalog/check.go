package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/quest"
)

// QuestError says what is wrong with one quest of a catalog.
type QuestError struct {
	// Index is its place among those given, from 0. Column is the catalog file's name for the field at fault.
	Index  int
	Column string
	Cause  string
}

func (e *QuestError) Error() string { return fmt.Sprintf("quest %d: %s", e.Index+1, e.Cause) }

func checkQuests(quests []Quest) error {
	index := make(map[quest.ID]int, len(quests))
	for i, q := range quests {
		fault := func(column, format string, args ...any) error {
			return &QuestError{Index: i, Column: column, Cause: fmt.Sprintf(format, args...)}
		}
		first, repeated := index[q.ID]
		switch {
		case q.ID == "":
			return fault("id", "it has no id")
		case repeated:
			return fault("id", "%q is also the id of quest %d: give each quest its own", q.ID, first+1)
		case q.Type == "":
			return fault("type", "%q has no type", q.ID)
		case q.Weight != 0 && !(q.Weight >= minWeight && q.Weight <= maxWeight):
			return fault("weight", "%q has weight %v: use 0, or a number from %f to %.0f", q.ID, q.Weight, minWeight, maxWeight)
		case len(q.Tags) > feature.MaxTags:
			return fault("", "%q has %d tags; the limit is %d", q.ID, len(q.Tags), feature.MaxTags)
		case len(q.Rewards) > feature.MaxRewards:
			return fault("rewards", "%q has %d rewards; the limit is %d", q.ID, len(q.Rewards), feature.MaxRewards)
		case !(q.MaxShare >= 0 && q.MaxShare <= 1):
			return fault("max_share", "%q has a max_share of %v: use a share up to 100%%", q.ID, q.MaxShare)
		case q.Pin && q.capped():
			return fault("max_share", "%q is pinned to every board, so it cannot have a max_share: clear one of them", q.ID)
		case q.Cooldown < 0:
			return fault("cooldown", "%q has a negative cooldown", q.ID)
		case !q.Ends.IsZero() && !q.Ends.After(q.Starts):
			return fault("ends", "%q ends before it starts", q.ID)
		}
		index[q.ID] = i
	}
	return checkRequires(quests, index)
}

// checkRequires refuses a quest that requires an unknown one or, by way of any others, itself.
func checkRequires(quests []Quest, index map[quest.ID]int) error {
	var path []int
	onPath, sound := make([]bool, len(quests)), make([]bool, len(quests))
	var visit func(i int) error
	visit = func(i int) error {
		if onPath[i] {
			var names []string
			for _, j := range append(path[slices.Index(path, i):], i) {
				names = append(names, string(quests[j].ID))
			}
			return &QuestError{i, "requires", fmt.Sprintf("%q could never be shown, as it requires itself: %.300s", quests[i].ID, strings.Join(names, " requires "))}
		}
		if sound[i] {
			return nil
		}
		path, onPath[i] = append(path, i), true
		for _, id := range quests[i].Requires {
			j, ok := index[id]
			if !ok {
				return &QuestError{i, "requires", fmt.Sprintf("there is no quest %.60q: add it, with enabled set to false if the game hands it out itself", id)}
			}
			if err := visit(j); err != nil {
				return err
			}
		}
		path, onPath[i], sound[i] = path[:len(path)-1], false, true
		return nil
	}
	for i := range quests {
		if err := visit(i); err != nil {
			return err
		}
	}
	return nil
}

// CheckBoard says why the catalog cannot fill a board of this name and size. key is the setting that gives the size.
func (c *Catalog) CheckBoard(name string, size int, key string) error {
	var pinned, capped []*Quest
	count, places := 0, 0.0
	for i := range c.Len() {
		switch q := &c.quests[i]; {
		case !q.OnBoard(name):
			continue
		case q.capped():
			capped, places = append(capped, q), places+q.MaxShare
		case q.Pin:
			pinned, places = append(pinned, q), places+1
		default:
			places++
		}
		count++
	}
	// A game with named boards may have no use for the default one, whose quests are then not counted.
	unused := name == quest.DefaultBoard && count < size && size <= c.Len()
	switch {
	case unused:
	case count < size:
		return fmt.Errorf("%s is %d but the catalog has %d quests to show there: lower it or add quests", key, size, count)
	case places < float64(size)-1e-9:
		return fmt.Errorf("%s is %d but with their max_share the catalog's quests fill only %.3g places: raise that of %s, or add quests", key, size, places, c.name(capped))
	}
	return c.checkPins(pinned, size, key)
}

// checkPins refuses more pins than places, among those that any player who is shown one would be shown together.
func (c *Catalog) checkPins(pinned []*Quest, size int, key string) error {
	seasons := distinct(pinned, func(q *Quest) string { return q.Starts.String() })
	for _, one := range distinct(pinned, func(q *Quest) string { return fmt.Sprint(q.When, q.Requires) }) {
		for _, season := range seasons {
			together := slices.DeleteFunc(slices.Clone(pinned), func(q *Quest) bool {
				sameRules := (q.When == nil || q.When.String() == one.When.String()) && (len(q.Requires) == 0 || slices.Equal(q.Requires, one.Requires))
				return !sameRules || !q.inSeason(season.Starts)
			})
			if len(together) > size {
				return fmt.Errorf("%s is %d but %d quests are pinned there at once: unpin some of %s", key, size, len(together), c.name(together))
			}
		}
	}
	return nil
}

// distinct returns the first quest with each key, of the first hundred keys. If more pins meet than that finds, a board draws among them.
func distinct(quests []*Quest, key func(*Quest) string) (firsts []*Quest) {
	seen := map[string]bool{}
	for _, q := range quests {
		if !seen[key(q)] && len(firsts) < 100 {
			seen[key(q)], firsts = true, append(firsts, q)
		}
	}
	return firsts
}

// name lists quests for an error.
func (c *Catalog) name(quests []*Quest) string {
	const most = 12
	slices.SortStableFunc(quests, func(a, b *Quest) int { return c.Rows[a.ID] - c.Rows[b.ID] })
	var names []string
	for _, q := range quests[:min(len(quests), most)] {
		name := fmt.Sprintf("%.60q", q.ID)
		if row, ok := c.Rows[q.ID]; ok {
			name += fmt.Sprintf(" (row %d)", row)
		}
		names = append(names, name)
	}
	if len(quests) > most {
		names = append(names, fmt.Sprintf("and %d more", len(quests)-most))
	}
	return strings.Join(names, ", ")
}
