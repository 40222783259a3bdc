package bandit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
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
var ErrNoQuests = errors.New("no quest can be shown: all are held, excluded, not eligible or ruled out by the catalog")

// Request asks for a board. Ids that the catalog lacks are passed over.
type Request struct {
	// Time is when it was made, which seasons and cooldowns are held against.
	Time    time.Time
	Context person.Context
	// Goals are the reward items that the player is after.
	Goals []string
	// Prefetch is set if the player may still be choosing from the board before.
	Prefetch bool
	// Eligible, unless nil, lists the only quests that may be shown.
	Eligible []quest.ID
	Exclude  []quest.ID
	// Active, unless nil, is what the player holds, and overrides what events say.
	Active []quest.ID
}

// Board is a director's answer.
type Board struct {
	// Picks are in random order. There are fewer than Rules.Size only if no more were allowed.
	Picks []Pick
	// Propensity is the exact probability that the director had of showing this mix of types.
	Propensity float64
	// Available counts, for each type that had any, the quests that could have been shown.
	Available map[quest.Type]int
}

// Pick is a quest on a Board.
type Pick struct {
	*Quest
	// Propensity is the exact probability that it had of being on the board.
	Propensity float64
	Reason     Reason
}

// A Director chooses boards under one set of Rules. It changes neither player nor model, and is
// safe for concurrent use as long as each goroutine brings its own rng. A model may be nil.
type Director struct {
	name    string
	rules   Rules
	catalog *Catalog
	// onBoard has the weight of each quest, or 0 if it belongs on other boards.
	onBoard []float64
	policy  policy
	choices sync.Pool
}

// A policy is what sets one director apart.
type policy interface {
	// plan sets up c's lotteries. More quests are allowed than the board has room for.
	plan(c *choice)
	// explain says why the plan favoured the quest at a position.
	explain(c *choice, position int) Reason
}

// NewDirector returns the director of that name. It refuses rules that it cannot
// follow with this catalog.
func NewDirector(name string, rules Rules, catalog *Catalog) (*Director, error) {
	if err := rules.Validate(); err != nil {
		return nil, err
	}
	rules = rules.WithDefaults()
	d := &Director{name: name, rules: rules, catalog: catalog, onBoard: make([]float64, catalog.Len())}
	d.choices.New = func() any { return newChoice(catalog, rules) }
	count := 0
	for i := range d.onBoard {
		if q := &catalog.quests[i]; q.OnBoard(rules.Name) {
			d.onBoard[i] = q.Weight
			count++
		}
	}
	// A game with named boards may have no use for the default one, whose quests are then not counted.
	if rules.Name == quest.DefaultBoard {
		count = catalog.Len()
	}
	if count < rules.Size {
		return nil, fmt.Errorf("%s.size is %d but the catalog has %d quests to show there: lower it or add quests", rules.key(), rules.Size, count)
	}
	switch name {
	case Random:
		d.policy = random{}
	case Adaptive:
		d.policy = adaptive{}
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

// Name returns the director's name.
func (d *Director) Name() string { return d.name }

// Rules returns the director's rules, with their defaults filled in.
func (d *Director) Rules() Rules { return d.rules }

// begin finds the quests that are allowed. The caller must release the choice.
func (d *Director) begin(p *Player, m *Model, request Request) *choice {
	c := d.choices.Get().(*choice)
	c.player, c.model, c.request, c.exploreShare = p, m.orEmpty(), request, 0
	c.allow(d.onBoard)
	return c
}

// Allowed reports, for each of the catalog's Quests, whether the rules and the request let it be shown.
func (d *Director) Allowed(p *Player, request Request) []bool {
	c := d.begin(p, nil, request)
	defer d.release(c)
	allowed := make([]bool, len(c.weights))
	for i, w := range c.weights {
		allowed[i] = w > 0
	}
	return allowed
}

// plan works out the odds of every board. Unless it fails, the caller must release the choice.
func (d *Director) plan(p *Player, m *Model, request Request) (*choice, error) {
	c := d.begin(p, m, request)
	switch allowed := sum(c.available); {
	case allowed == 0:
		d.release(c)
		return nil, ErrNoQuests
	case allowed <= d.rules.Size:
		random{}.plan(c)
	default:
		d.policy.plan(c)
	}
	return c, nil
}

func (d *Director) release(c *choice) {
	c.appraisal.release()
	c.player, c.model, c.request = nil, nil, Request{}
	d.choices.Put(c)
}

// Propose draws a board. The player learns of it only through its Event.
func (d *Director) Propose(p *Player, m *Model, request Request, rng *rand.Rand) (Board, error) {
	c, err := d.plan(p, m, request)
	if err != nil {
		return Board{}, err
	}
	defer d.release(c)
	from, explores := &c.exploit, c.exploreShare > 0 && rng.Float64() < c.exploreShare
	if explores {
		from = &c.explore
	}
	positions := from.draw(c.mix, rng)
	// No type is to have the first place every time.
	rng.Shuffle(len(positions), func(i, j int) { positions[i], positions[j] = positions[j], positions[i] })

	board := Board{Propensity: c.mixChance(), Available: c.availability(), Picks: make([]Pick, len(positions))}
	chances := c.chances(func(t int) bool { return c.mix[t] > 0 })
	for i, position := range positions {
		pick := Pick{Quest: &d.catalog.quests[position], Propensity: min(chances[position], 1)}
		switch {
		case sum(c.available) <= d.rules.Size:
			pick.Reason.Cause = CauseOnly
		case explores:
			pick.Reason.Cause = CauseExplore
		default:
			pick.Reason = d.policy.explain(c, position)
		}
		board.Picks[i] = pick
	}
	return board, nil
}

// Odds is all that a director might do with a request.
type Odds struct {
	// Shown and Accepted have, for each of the catalog's Quests, its chance of being on the board, and of being
	// accepted if it is. The second is the model's, whoever the director, and 0 for a quest that is not allowed.
	Shown, Accepted []float64
	Available       map[quest.Type]int
}

// Odds returns the chances with which Propose would draw.
func (d *Director) Odds(p *Player, m *Model, request Request) (Odds, error) {
	c, err := d.plan(p, m, request)
	if err != nil {
		return Odds{}, err
	}
	defer d.release(c)
	odds := Odds{Available: c.availability(), Accepted: make([]float64, len(c.weights))}
	odds.Shown = slices.Clone(c.chances(func(int) bool { return true }))
	a := c.appraise()
	for i, w := range c.weights {
		if w > 0 {
			odds.Accepted[i] = a.quest(i).logOdds(accept).chance()
		}
	}
	return odds, nil
}
