// Package catalog is a game's quests, and the rules for who may be shown them.
package catalog

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/questlog/questlog/bandit/feature"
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
	// Weight multiplies how often the quest is shown, relative to the others. The usual
	// weight is 1. A quest that weighs 0 is never shown.
	Weight float64
	// Enabled is false for a retired quest, which is never shown.
	Enabled bool

	// Tags and Rewards are what adaptive may learn tastes for. Data is only passed on to the game.
	Tags    map[string]string
	Rewards []Reward
	Data    map[string]string

	// The rest are rules, which bind every director. One left at zero binds nothing.

	// Pin puts it on every board that may show it.
	Pin bool
	// MaxShare is the highest chance that it may have of being on a board.
	MaxShare float64
	// Boards names those that it may appear on.
	Boards []string
	// When must hold of the request's context and the player's traits.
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

// RewardItems returns the items that the quest pays.
func (q *Quest) RewardItems() (items []string) {
	for _, r := range q.Rewards {
		items = append(items, r.Item)
	}
	return items
}

func (q *Quest) showable() bool { return q.Enabled && q.Weight > 0 }

func (q *Quest) capped() bool { return q.MaxShare > 0 && q.MaxShare < 1 }

// OnBoard reports whether the quest may appear on the board of this name.
func (q *Quest) OnBoard(name string) bool {
	return len(q.Boards) == 0 || slices.Contains(q.Boards, name)
}

// Catalog is the set of quests that a game has. It never changes once made.
type Catalog struct {
	// Rows, if it is set before the catalog is used, has the row that each quest came from, for errors to name.
	Rows map[quest.ID]int

	quests []Quest // those that can be shown come first, by type and then by id
	index  map[quest.ID]int
	types  []quest.Type // sorted; each has a quest that can be shown
	layout Layout

	// ruled lists the quests with rules that depend on the request.
	ruled      []ruledQuest
	conditions *condition.Group
}

// Layout is the quests that can be shown as models read them, by position. It must not be changed.
type Layout struct {
	// Starts has the first position of each of the catalog's Types, and then the number of quests.
	Starts []int
	// IDs has each quest's own feature, and Positions the way back.
	IDs       []feature.Feature
	Positions map[feature.Feature]int
	// Attributes has each type, tag and reward once, and Shared has each quest's places in it, that of its type first.
	Attributes []feature.Attribute
	Shared     [][]int32
}

// New checks quests and makes a catalog of them. Their order is of no account.
// A fault in one of them is a *QuestError.
func New(quests []Quest) (*Catalog, error) {
	if err := checkQuests(quests); err != nil {
		return nil, err
	}
	c := &Catalog{index: make(map[quest.ID]int, len(quests))}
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
			c.types = append(c.types, q.Type)
			c.layout.Starts = append(c.layout.Starts, i)
		}
	}
	c.layout.Starts = append(c.layout.Starts, len(c.quests))
	c.indexAttributes()
	c.indexRules()
	c.quests = append(c.quests, retired...)
	for i, q := range c.quests {
		c.index[q.ID] = i
	}
	return c, nil
}

func (c *Catalog) indexAttributes() {
	l, places := &c.layout, map[feature.Feature]int32{}
	l.Positions = make(map[feature.Feature]int, len(c.quests))
	var all []int32 // one list, so that neighbours are near in memory
	for i := range c.quests {
		q, first := &c.quests[i], len(all)
		ofType := feature.Attribute{Feature: feature.Type(q.Type), Name: "type", Value: string(q.Type)}
		for _, a := range append([]feature.Attribute{ofType}, feature.Attributes(q.Tags, q.RewardItems())...) {
			if _, ok := places[a.Feature]; !ok {
				places[a.Feature], l.Attributes = int32(len(l.Attributes)), append(l.Attributes, a)
			}
			all = append(all, places[a.Feature])
		}
		l.Positions[feature.Quest(q.ID)] = i
		l.IDs, l.Shared = append(l.IDs, feature.Quest(q.ID)), append(l.Shared, slices.Clip(all[first:]))
	}
}

// Len returns how many quests can be shown.
func (c *Catalog) Len() int { return c.layout.Starts[len(c.types)] }

// Quests returns the quests that can be shown, sorted by type and then by id.
func (c *Catalog) Quests() []Quest { return slices.Clone(c.quests[:c.Len()]) }

// At returns the quest at a position of Quests. It must not be changed.
func (c *Catalog) At(position int) *Quest { return &c.quests[position] }

// Layout returns the catalog as models read it.
func (c *Catalog) Layout() *Layout { return &c.layout }

// TypePosition returns a type's place in Types, if it has one.
func (c *Catalog) TypePosition(t quest.Type) (int, bool) { return slices.BinarySearch(c.types, t) }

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
