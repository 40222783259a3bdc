package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/bandit"
)

const (
	fewestToSimulate = 20     // players
	mostBoards       = 10_000 // for one player
)

// Plan says what to simulate: every director against every population.
type Plan struct {
	Catalog *bandit.Catalog
	Rules   bandit.Rules
	// Directors has the control first. If it is empty, all that can follow the rules are run.
	Directors   []string
	Populations []Population
	Players     int // for each director and population
	Boards      int // for each player
	Seed        uint64
	// Progress, if set, is called from any goroutine as each player finishes.
	Progress func()
}

// Simulation is the result of a Plan. The same Plan always gives the same one.
type Simulation struct {
	Players     int                `json:"players"`
	Boards      int                `json:"boards"`
	Seed        uint64             `json:"seed"`
	Populations []PopulationResult `json:"populations"`
	// Fit describes the population that was fitted to telemetry, if one was.
	Fit *Fit `json:"fit,omitempty"`
	// Warnings says why any director was left out.
	Warnings []string `json:"warnings"`
}

// PopulationResult is how each director did with one population.
type PopulationResult struct {
	Population string           `json:"population"`
	About      string           `json:"about"`
	Directors  []DirectorResult `json:"directors"`
	Power      []Power          `json:"power,omitempty"`
}

// DirectorResult is how one director did.
type DirectorResult struct {
	Director string `json:"director"`
	// First covers each player's first so many boards, for a few round numbers.
	First []Span `json:"first"`
	// ByBoard covers each board number alone.
	ByBoard []Figures `json:"by_board"`
}

// Span is the figures for players' first boards.
type Span struct {
	Figures
	// Seen is how many of those boards a player stayed for.
	Seen *Estimate `json:"boards_seen"`
	// playerRate is the mean of each player's own acceptance rate: what a report compares.
	playerRate Ratio
}

// Figures describe the boards up to, or at, one board number. One that does not exist is nil.
type Figures struct {
	Board int `json:"board"`
	// Acceptance is the share of the quests shown that were accepted.
	Acceptance *Estimate `json:"acceptance"`
	// Variety is the number of different types on a board.
	Variety *Estimate `json:"variety"`
	// Completion is the share of the quests accepted that were finished.
	Completion *Estimate `json:"completion"`
	// Regret is how many more quests a board would have had finished, on average,
	// had it been the best one for that player at that moment.
	Regret *Estimate `json:"regret"`
}

// Run carries out the plan, on every core.
func (plan Plan) Run(ctx context.Context) (*Simulation, error) {
	switch {
	case plan.Players < fewestToSimulate:
		return nil, fmt.Errorf("cannot simulate %d players: an interval needs at least %d", plan.Players, fewestToSimulate)
	case plan.Boards < 1 || plan.Boards > mostBoards:
		return nil, fmt.Errorf("cannot simulate %d boards a player: use 1 to %d", plan.Boards, mostBoards)
	}
	result := &Simulation{Players: plan.Players, Boards: plan.Boards, Seed: plan.Seed, Warnings: []string{}}
	names := plan.Directors
	if len(names) == 0 {
		names = bandit.Names()
	}
	var directors []bandit.Director
	for _, name := range names {
		switch director, err := bandit.NewDirector(name, plan.Rules, plan.Catalog); {
		case err == nil:
			directors = append(directors, director)
		case len(plan.Directors) == 0 && len(directors) > 0:
			result.Warnings = append(result.Warnings, err.Error())
		default:
			return nil, err
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, pop := range plan.Populations {
		results := make([]DirectorResult, len(directors))
		result.Populations = append(result.Populations, PopulationResult{Population: pop.Name, About: pop.About, Directors: results})
		for i, director := range directors {
			group.Go(func() (err error) {
				results[i], err = plan.runOne(ctx, director, pop)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return result, nil
}

// runOne plays one director against one population. Every director meets the same players.
func (plan Plan) runOne(ctx context.Context, director bandit.Director, pop Population) (DirectorResult, error) {
	game := Game{Rules: plan.Rules, Director: director}
	card := newScorecard(plan.Boards)
	types, rng := plan.Catalog.Types(), rand.New(rand.NewPCG(plan.Seed, 0))
	var turns []Turn
	for i := range plan.Players {
		if err := ctx.Err(); err != nil {
			return DirectorResult{}, err
		}
		player := pop.NewPlayer(types, rand.New(rand.NewPCG(plan.Seed, uint64(i)+1)))
		turns = turns[:0]
		if err := game.Play(player, plan.Boards, rng, func(t Turn) { turns = append(turns, t) }); err != nil {
			return DirectorResult{}, fmt.Errorf("simulate %s with %s players: %w", director.Name(), pop.Name, err)
		}
		card.add(turns)
		if plan.Progress != nil {
			plan.Progress()
		}
	}
	return card.result(director.Name()), nil
}

// spanEnds returns the board numbers at which to sum up: 1, 3, 10, 30, 100 and so on, and the last.
func spanEnds(boards int) []int {
	var ends []int
	for power := 1; power < boards; power *= 10 {
		ends = append(ends, power, 3*power)
	}
	return append(slices.DeleteFunc(ends, func(end int) bool { return end >= boards }), boards)
}
