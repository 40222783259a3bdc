package bandit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/quest"
)

// Weights stay within these bounds so that a board's product of them fits a float64.
const (
	minWeight = 1e-6
	maxWeight = 1e6
)

// Quest is one row of a catalog.
type Quest struct {
	ID    quest.ID
	Type  quest.Type
	Title string
	// Weight is how often the quest is drawn, relative to the others. The usual
	// weight is 1. A quest that weighs 0 is never shown.
	Weight float64
	// Enabled is false for a retired quest, which is never shown.
	Enabled bool

	// Tags and Rewards are what adaptive may learn tastes for. Data is only passed on to the game.
	Tags    map[string]string
	Rewards []Reward
	Data    map[string]string

	// The rest are rules, which bind every director. One left at zero binds nothing.

	// Boards names those that it may appear on.
	Boards []string
	// When must hold of the request's context.
	When *condition.Condition
	// Requires lists the quests that must all have been finished.
	Requires []quest.ID
	// Once keeps it from a player who has finished it.
	Once bool
	// Cooldown is the time after a showing before the next.
	Cooldown time.Duration
	// It is shown from Starts, and before Ends.
	Starts, Ends time.Time
}

// Reward is something that a quest pays. Amount is 0 if the catalog gives none.
type Reward struct {
	Item   string
	Amount float64
}

// Traits returns what adaptive learns tastes for.
func (q *Quest) Traits() Traits {
	t := Traits{Tags: q.Tags}
	for _, r := range q.Rewards {
		t.Rewards = append(t.Rewards, r.Item)
	}
	return t
}

func (q *Quest) showable() bool { return q.Enabled && q.Weight > 0 }

// OnBoard reports whether the quest may appear on the board of this name.
func (q *Quest) OnBoard(name string) bool {
	return len(q.Boards) == 0 || slices.Contains(q.Boards, name)
}

// QuestError says what is wrong with one quest of a catalog.
type QuestError struct {
	// Index is its place among those given, from 0. Column is the catalog file's name for the field at fault.
	Index  int
	Column string
	Cause  string
}

func (e *QuestError) Error() string { return fmt.Sprintf("quest %d: %s", e.Index+1, e.Cause) }

// Catalog is the set of quests that a game has. It never changes once made.
type Catalog struct {
	quests []Quest // those that can be shown come first, by type and then by id
	index  map[quest.ID]int
	types  []quest.Type // sorted; each has a quest that can be shown
	starts []int        // quests[starts[t]:starts[t+1]] have types[t]
	typeAt map[quest.Type]int

	// ids has the trait of each quest that can be shown, and shares the places in traits of its type, tags and rewards.
	ids    []feature
	shares [][]int32
	traits []named
	// positions finds a quest by its trait.
	positions map[feature]int
	// ruled lists the quests with rules that depend on the request.
	ruled []ruledQuest
	// conditions has each When once.
	conditions []*condition.Condition
}

// NewCatalog checks quests and makes a catalog of them. Their order is of no account.
// A fault in one of them is a *QuestError.
func NewCatalog(quests []Quest) (*Catalog, error) {
	if err := checkQuests(quests); err != nil {
		return nil, err
	}
	c := &Catalog{index: make(map[quest.ID]int, len(quests)), typeAt: map[quest.Type]int{}}
	var retired []Quest
	for _, q := range quests {
		if q.showable() {
			c.quests = append(c.quests, q)
		} else {
			retired = append(retired, q)
		}
	}
	if len(c.quests) == 0 {
		return nil, errors.New("the catalog has no quest to show: add one that is enabled and weighs more than 0")
	}
	slices.SortFunc(c.quests, func(a, b Quest) int { return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.ID, b.ID)) })
	for i, q := range c.quests {
		if i == 0 || q.Type != c.quests[i-1].Type {
			c.typeAt[q.Type] = len(c.types)
			c.types = append(c.types, q.Type)
			c.starts = append(c.starts, i)
		}
	}
	c.starts = append(c.starts, len(c.quests))
	c.indexTraits()
	c.indexRules()
	c.quests = append(c.quests, retired...)
	for i, q := range c.quests {
		c.index[q.ID] = i
	}
	return c, nil
}

func (c *Catalog) indexTraits() {
	places := map[feature]int32{}
	c.positions = make(map[feature]int, len(c.quests))
	for i := range c.quests {
		q := &c.quests[i]
		traits := namedTraits(q.ID, q.Type, q.Traits())
		var shares []int32
		for _, trait := range traits[atType:] {
			if _, ok := places[trait.feature]; !ok {
				places[trait.feature], c.traits = int32(len(c.traits)), append(c.traits, trait)
			}
			shares = append(shares, places[trait.feature])
		}
		c.positions[traits[atQuest].feature] = i
		c.ids, c.shares = append(c.ids, traits[atQuest].feature), append(c.shares, shares)
	}
}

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
		case len(q.Tags) > MaxTags:
			return fault("", "%q has %d tags; the limit is %d", q.ID, len(q.Tags), MaxTags)
		case len(q.Rewards) > MaxRewards:
			return fault("rewards", "%q has %d rewards; the limit is %d", q.ID, len(q.Rewards), MaxRewards)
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

// Len returns how many quests can be shown.
func (c *Catalog) Len() int { return c.starts[len(c.types)] }

// Quests returns the quests that can be shown, sorted by type and then by id.
func (c *Catalog) Quests() []Quest { return slices.Clone(c.quests[:c.Len()]) }

// Types returns the types that have a quest to show, sorted.
func (c *Catalog) Types() []quest.Type { return slices.Clone(c.types) }

// Quest looks up a quest, whether it can be shown or not.
func (c *Catalog) Quest(id quest.ID) (Quest, bool) {
	i, ok := c.index[id]
	if !ok {
		return Quest{}, false
	}
	return c.quests[i], true
}

// Position returns a quest's place in Quests, if it has one.
func (c *Catalog) Position(id quest.ID) (int, bool) {
	i, ok := c.index[id]
	return i, ok && i < c.Len()
}
