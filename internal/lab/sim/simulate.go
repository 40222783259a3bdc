package sim

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/abtest"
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
	// Goal is adaptive's: see Game.
	Goal    string
	Players int // for each director and population
	Boards  int // for each player
	Seed    uint64
	// Start is when each player sees their first board, which the catalog's seasons are held against.
	Start time.Time
	// Warnings are passed on in the result.
	Warnings []string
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
	// Warnings says why any director was left out, and what in the catalog has no effect.
	Warnings []string `json:"warnings"`
}

// PopulationResult is how each director did with one population.
type PopulationResult struct {
	Population string           `json:"population"`
	About      string           `json:"about"`
	Directors  []DirectorResult `json:"directors"`
	// Oracle knows each player's tastes, and keeps to adaptive's rules.
	Oracle DirectorResult `json:"oracle"`
	Power  []Power        `json:"power,omitempty"`
}

// DirectorResult is how one director did.
type DirectorResult struct {
	Director string `json:"director"`
	// Stay is how many boards a player saw, and Spent what they paid, among the later half of the players, who met a director that had learned.
	Stay  *Estimate `json:"stay"`
	Spent *Estimate `json:"spent"`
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
	// OfTheWay is how far the share of quests finished is from random's, at 0, towards the oracle's, at 1.
	// It is nil if random was not run, or if the oracle is not clearly ahead of it.
	OfTheWay *float64 `json:"of_the_way"`
	// playerRate is the mean of each player's own acceptance rate: what a report compares.
	playerRate abtest.Ratio
}

// Figures describe the boards up to, or at, one board number. One that does not exist is nil.
type Figures struct {
	Board int `json:"board"`
	// Acceptance is the share of the quests shown that were accepted.
	Acceptance *Estimate `json:"acceptance"`
	// Finished is the share of the quests shown that were finished.
	Finished *Estimate `json:"finished"`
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
	result := &Simulation{Players: plan.Players, Boards: plan.Boards, Seed: plan.Seed, Warnings: append([]string{}, plan.Warnings...)}
	result.Populations = make([]PopulationResult, len(plan.Populations))
	games := map[*DirectorResult]Game{}
	for i, pop := range plan.Populations {
		world := pop.World(plan.Catalog, plan.Seed)
		directors, err := plan.directors(world.Catalog, result)
		if err != nil {
			return nil, err
		}
		random, err := bandit.NewDirector(bandit.Random, plan.Rules, world.Catalog)
		if err != nil {
			return nil, err
		}
		r := &result.Populations[i]
		*r = PopulationResult{Population: pop.Name, About: pop.About, Directors: make([]DirectorResult, len(directors))}
		games[&r.Oracle] = Game{World: world, Director: random, Oracle: true, Start: plan.Start}
		for j, director := range directors {
			games[&r.Directors[j]] = Game{World: world, Director: director, Goal: plan.Goal, Start: plan.Start}
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for into, game := range games {
		group.Go(func() (err error) {
			*into, err = plan.play(ctx, game)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i := range result.Populations {
		result.Populations[i].measureAgainstOracle()
	}
	return result, nil
}

// directors returns those to run with a catalog, and notes in result any that is left out.
func (plan Plan) directors(catalog *bandit.Catalog, result *Simulation) ([]*bandit.Director, error) {
	names := plan.Directors
	if len(names) == 0 {
		names = bandit.Names()
	}
	var directors []*bandit.Director
	for _, name := range names {
		switch director, err := bandit.NewDirector(name, plan.Rules, catalog); {
		case err == nil:
			directors = append(directors, director)
		case len(plan.Directors) > 0 || len(directors) == 0:
			return nil, err
		case !slices.Contains(result.Warnings, err.Error()):
			result.Warnings = append(result.Warnings, err.Error())
		}
	}
	return directors, nil
}

// play runs one game. Every game in a World meets the same players.
func (plan Plan) play(ctx context.Context, game Game) (DirectorResult, error) {
	name, card := game.Director.Name(), newScorecard(plan.Players, plan.Boards)
	if game.Oracle {
		name = "oracle"
	}
	err := game.Play(ctx, plan.Players, plan.Boards, card.add, func(player int) {
		card.finish(player)
		if plan.Progress != nil {
			plan.Progress()
		}
	})
	if err != nil {
		return DirectorResult{}, fmt.Errorf("simulate %s with %s players: %w", name, game.World.population.Name, err)
	}
	return card.result(name), nil
}

func (r *PopulationResult) measureAgainstOracle() {
	random := slices.IndexFunc(r.Directors, func(d DirectorResult) bool { return d.Director == bandit.Random })
	if random < 0 {
		return
	}
	for i, best := range r.Oracle.First {
		from, to := r.Directors[random].First[i].Finished, best.Finished
		if from == nil || to == nil || to.CI[0] <= from.CI[1] {
			continue
		}
		for _, d := range r.Directors {
			if span := &d.First[i]; span.Finished != nil {
				span.OfTheWay = new((span.Finished.Value - from.Value) / (to.Value - from.Value))
			}
		}
	}
}

// spanEnds returns the board numbers at which to sum up: 1, 3, 10, 30, 100 and so on, and the last.
func spanEnds(boards int) []int {
	var ends []int
	for power := 1; power < boards; power *= 10 {
		ends = append(ends, power, 3*power)
	}
	return append(slices.DeleteFunc(ends, func(end int) bool { return end >= boards }), boards)
}
