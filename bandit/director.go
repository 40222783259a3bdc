package bandit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
)

// The directors' names.
const (
	Random   = "random"
	CMAB     = "cmab"
	Adaptive = "adaptive"

	DefaultDirector = Adaptive
)

// Names returns the names that NewDirector knows.
func Names() []string { return []string{Random, CMAB, Adaptive} }

// ErrNoQuests is returned when a request leaves nothing to show.
var ErrNoQuests = errors.New("no quest can be shown: all are held, excluded or not eligible")

// Request narrows the quests that a board may show. Ids that the catalog lacks are passed over.
type Request struct {
	// Eligible, unless nil, lists the only quests that may be shown.
	Eligible []QuestID
	Exclude  []QuestID
	// Active, unless nil, is what the player holds, and overrides what events say.
	Active []QuestID
}

// Board is a director's answer.
type Board struct {
	// Quests are in random order. There are fewer than Rules.Size only if no more were allowed.
	Quests []Quest
	// Propensity is the exact probability that the director had of showing this mix of types.
	Propensity float64
	// Available counts, for each type that had any, the quests that could have been shown.
	Available map[QuestType]int
}

// Offers returns the board as an Event records it.
func (b Board) Offers() []Offer {
	offers := make([]Offer, len(b.Quests))
	for i, q := range b.Quests {
		offers[i] = Offer{q.ID, q.Type}
	}
	return offers
}

// A Director chooses boards. It changes neither player nor population, and is safe
// for concurrent use as long as each goroutine brings its own rng. pop may be nil.
type Director interface {
	Name() string
	// Propose draws a board. The player learns of it only through a Proposed event.
	Propose(p *Player, pop *Population, req Request, rng *rand.Rand) (Board, error)
	// Propensity returns the probability that Propose shows this mix of types,
	// given how many quests of each type are available (nil: the whole catalog).
	// Where a type is partly available, its quests are taken to be of average weight.
	Propensity(p *Player, pop *Population, available map[QuestType]int, shown []QuestType) float64
}

// A policy is what sets one director apart: how likely it makes each mix of types.
// A mix counts the quests of each of the catalog's types.
type policy interface {
	// plan works out, into c, the odds of the mixes of a full board. More quests
	// are allowed than the board has room for.
	plan(c *choice, h *history, pop *Population) mixes
}

// mixes is a probability distribution over mixes.
type mixes interface {
	draw(mix []int, rng *rand.Rand)
	probability(mix []int) float64
}

// NewDirector returns the director of that name. It refuses rules that it cannot
// follow with this catalog.
func NewDirector(name string, rules Rules, catalog *Catalog) (Director, error) {
	if err := rules.Validate(); err != nil {
		return nil, err
	}
	rules = rules.WithDefaults()
	if catalog.Len() < rules.Size {
		return nil, fmt.Errorf("board.size is %d but the catalog has %d quests to show: lower it or add quests", rules.Size, catalog.Len())
	}
	d := &director{name: name, size: rules.Size, catalog: catalog}
	d.choices.New = func() any { return newChoice(catalog, rules.Size) }
	switch name {
	case Random:
		d.policy = random{}
	case Adaptive:
		d.policy = adaptive{maxPerType: rules.MaxPerType}
	case CMAB:
		policy, err := newCMAB(len(catalog.types), rules)
		if err != nil {
			return nil, err
		}
		d.policy = policy
	default:
		return nil, fmt.Errorf("there is no director %q: use one of %s", name, strings.Join(Names(), ", "))
	}
	return d, nil
}

// director applies the board's rules around a policy.
type director struct {
	name    string
	size    int
	catalog *Catalog
	policy  policy
	choices sync.Pool
}

func (d *director) Name() string { return d.name }

func (d *director) Propose(p *Player, pop *Population, req Request, rng *rand.Rand) (Board, error) {
	h := p.replay()
	defer h.release()
	c := d.choices.Get().(*choice)
	defer d.choices.Put(c)

	c.allow(req, h.held)
	board := Board{Propensity: 1, Available: make(map[QuestType]int, len(c.available))}
	switch total := c.total(); {
	case total == 0:
		return Board{}, ErrNoQuests
	case total <= d.size:
		copy(c.mix, c.available)
	default:
		odds := d.policy.plan(c, h, pop)
		odds.draw(c.mix, rng)
		board.Propensity = min(odds.probability(c.mix), 1)
	}
	for t, n := range c.available {
		if n > 0 {
			board.Available[d.catalog.types[t]] = n
		}
	}
	board.Quests = c.deal(rng)
	return board, nil
}

func (d *director) Propensity(p *Player, pop *Population, available map[QuestType]int, shown []QuestType) float64 {
	c := d.choices.Get().(*choice)
	defer d.choices.Put(c)
	c.assume(available)
	clear(c.mix)
	for _, questType := range shown {
		t, ok := d.catalog.typeAt[questType]
		if !ok || c.mix[t] == c.available[t] {
			return 0
		}
		c.mix[t]++
	}
	switch {
	case len(shown) != min(d.size, c.total()):
		return 0
	case slices.Equal(c.mix, c.available):
		return 1
	}
	h := p.replay()
	defer h.release()
	return min(d.policy.plan(c, h, pop).probability(c.mix), 1)
}
