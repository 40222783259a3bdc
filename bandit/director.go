package bandit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/bandit/lottery"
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
	// Effects, unless nil, is what finishing each quest does to the goal. Without it, adaptive aims at quests finished.
	Effects *goal.Effects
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
	types   []quest.Type
	starts  []int
	steering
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
	if err := catalog.CheckBoard(rules.Name, rules.Size, rules.key()+".size"); err != nil {
		return nil, err
	}
	d := &Director{name: name, rules: rules, catalog: catalog, types: catalog.Types(), starts: catalog.Layout().Starts, steering: newSteering(catalog, rules)}
	d.choices.New = func() any { return newChoice(d) }
	switch name {
	case Random:
		d.policy = random{}
	case Adaptive:
		d.policy = adaptive{}
	case CMAB:
		policy, err := newCMAB(len(d.types), rules)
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
	c.player, c.model, c.request, c.exploreShare = p, m, request, 0
	c.allow()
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
	allowed := sum(c.available)
	if allowed == 0 {
		d.release(c)
		return nil, ErrNoQuests
	}
	if full := c.pin(); full || allowed <= d.rules.Size {
		random{}.plan(c)
	} else {
		d.policy.plan(c)
	}
	return c, nil
}

func (d *Director) release(c *choice) {
	c.appraisal.Release()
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
	positions := from.Draw(c.mix, rng)
	// No type is to have the first place every time.
	rng.Shuffle(len(positions), func(i, j int) { positions[i], positions[j] = positions[j], positions[i] })

	board := Board{Available: c.availability(), Picks: make([]Pick, len(positions))}
	board.Propensity = c.chance(func(l *lottery.Lottery) float64 { return l.MixChance(c.mix) })
	for i, position := range positions {
		pick := Pick{Quest: d.catalog.At(position), Propensity: c.chance(func(l *lottery.Lottery) float64 { return l.Chance(position) })}
		switch {
		case pick.Pin:
			pick.Reason.Cause = CausePin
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
	// accepted if it is. The second is the model's, whoever the director, and 0 for a quest that cannot be shown.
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
	odds := Odds{Available: c.availability(), Shown: make([]float64, len(c.weights)), Accepted: make([]float64, len(c.weights))}
	if c.exploit.AddChances(odds.Shown, 1-c.exploreShare); c.exploreShare > 0 {
		c.explore.AddChances(odds.Shown, c.exploreShare)
	}
	for i, shown := range odds.Shown {
		if shown > 0 || c.weights[i] > 0 {
			odds.Accepted[i] = c.appraise().Accepts(i)
		}
	}
	return odds, nil
}
