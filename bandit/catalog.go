package bandit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// QuestID names a quest.
type QuestID string

// QuestType names a kind of quest, such as "craft". Directors learn about types.
type QuestType string

// ProposalID names one showing of a board.
type ProposalID string

// Weights stay within these bounds so that a board's product of them fits a float64.
const (
	minWeight = 1e-6
	maxWeight = 1e6
)

// Quest is one row of a catalog.
type Quest struct {
	ID    QuestID
	Type  QuestType
	Title string
	// Weight is how often the quest is drawn, relative to the others. The usual
	// weight is 1. A quest that weighs 0 is never shown.
	Weight float64
	// Enabled is false for a retired quest, which is never shown.
	Enabled bool
}

func (q Quest) showable() bool { return q.Enabled && q.Weight > 0 }

// Catalog is the set of quests that a game has. It never changes once made.
type Catalog struct {
	quests []Quest // those that can be shown come first, by type and then by id
	index  map[QuestID]int
	types  []QuestType // sorted; each has a quest that can be shown
	starts []int       // quests[starts[t]:starts[t+1]] have types[t]
	typeAt map[QuestType]int
}

// NewCatalog checks quests and makes a catalog of them. Their order is of no account.
func NewCatalog(quests []Quest) (*Catalog, error) {
	c := &Catalog{index: make(map[QuestID]int, len(quests)), typeAt: map[QuestType]int{}}
	var retired []Quest
	for i, q := range quests {
		first, repeated := c.index[q.ID]
		switch {
		case q.ID == "":
			return nil, fmt.Errorf("quest %d has no id", i+1)
		case repeated:
			return nil, fmt.Errorf("quest id %q is repeated (quests %d and %d): give each quest its own id", q.ID, first+1, i+1)
		case q.Type == "":
			return nil, fmt.Errorf("quest %q has no type", q.ID)
		case q.Weight != 0 && !(q.Weight >= minWeight && q.Weight <= maxWeight):
			return nil, fmt.Errorf("quest %q has weight %v: use 0, or a number from %f to %.0f", q.ID, q.Weight, minWeight, maxWeight)
		case q.showable():
			c.quests = append(c.quests, q)
		default:
			retired = append(retired, q)
		}
		c.index[q.ID] = i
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
	c.quests = append(c.quests, retired...)
	for i, q := range c.quests {
		c.index[q.ID] = i
	}
	return c, nil
}

// Len returns how many quests can be shown.
func (c *Catalog) Len() int { return c.starts[len(c.types)] }

// Quests returns the quests that can be shown, sorted by type and then by id.
func (c *Catalog) Quests() []Quest { return slices.Clone(c.quests[:c.Len()]) }

// Types returns the types that have a quest to show, sorted.
func (c *Catalog) Types() []QuestType { return slices.Clone(c.types) }

// Quest looks up a quest, whether it can be shown or not.
func (c *Catalog) Quest(id QuestID) (Quest, bool) {
	i, ok := c.index[id]
	if !ok {
		return Quest{}, false
	}
	return c.quests[i], true
}
