package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/lab/sim"
)

type simulateCommand struct {
	Director   []string `placeholder:"NAME" help:"The directors to compare, the control first (random, cmab, adaptive)."`
	Population []string `placeholder:"NAME" help:"The players to simulate (all of favourite, nightingale, fickle, indifferent, tiring, restless, one-at-a-time, abandoning, bored, expiring, varied, lasting, spending, playtest)."`
	Fit        bool     `help:"Simulate players fitted to the stored telemetry."`
	Power      bool     `help:"Say how many players a playtest needs to tell each director from the control."`
	Players    int      `default:"1000" help:"Players for each director and population."`
	Boards     int      `default:"30" help:"The most boards that a player sees."`
	Board      string   `placeholder:"NAME" help:"The board whose rules and quests to use (default)."`
	Goal       string   `placeholder:"NAME" help:"Try this in place of the config's goal: stay, finished, or any other name for what the players spend."`
	MaxPerType int      `placeholder:"N" help:"Try this in place of the config's board.max_per_type."`
	Seed       uint64   `default:"1" help:"The same seed gives the same result."`
	textOrJSON `embed:""`
}

func (s *simulateCommand) Run(ctx context.Context, c *cli) error {
	if s.Power && len(s.Director) == 1 {
		return errors.New("--power compares directors: name at least two, the control first")
	}
	plan, fit, err := s.plan(ctx, c)
	if err != nil {
		return err
	}
	bar := progressbar.NewOptions(max(plan.Players, 1)*len(plan.Populations)*(cmp.Or(len(plan.Directors), len(bandit.Names()))+1),
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionSetDescription("simulating players"), progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	// A bar that cannot be drawn is no reason to stop.
	plan.Progress = func() { _ = bar.Add(1) }
	result, err := plan.Run(ctx)
	_ = bar.Finish()
	if err != nil {
		return err
	}
	if result.Fit = fit; s.Power {
		result.AddPower()
	}
	return s.print(result)
}

// plan starts the data folder's servers only for --fit.
func (s *simulateCommand) plan(ctx context.Context, c *cli) (plan sim.Plan, fit *sim.Fit, err error) {
	cfg, err := config.Load(c.Config)
	if err != nil {
		return plan, nil, err
	}
	rules, err := cfg.Rules(s.Board)
	if err != nil {
		return plan, nil, err
	}
	plan = sim.Plan{Catalog: cfg.Catalog, Rules: rules, Warnings: cfg.Warnings, Start: time.Now(), Directors: s.Director, Goal: cmp.Or(s.Goal, cfg.Goal), Players: s.Players, Boards: s.Boards, Seed: s.Seed}
	if s.MaxPerType != 0 {
		plan.Rules.MaxPerType = s.MaxPerType
	}
	for _, name := range s.Population {
		population, err := sim.FindPopulation(name)
		if err != nil {
			return plan, nil, err
		}
		plan.Populations = append(plan.Populations, population)
	}
	if s.Fit {
		err := c.with(ctx, reading, func(ctx context.Context, w *workspace) (err error) {
			if plan.Catalog, err = w.telemetry().Catalog(ctx); err == nil {
				fit, err = w.telemetry().Fit(ctx, plan.Catalog, s.Seed)
			}
			return err
		})
		if err != nil {
			return plan, nil, err
		}
		plan.Populations = append(plan.Populations, fit.Population())
	}
	if plan.Catalog == nil {
		plan.Catalog = sim.NightingaleCatalog()
	}
	if len(plan.Populations) == 0 {
		plan.Populations = sim.Populations()
	}
	return plan, fit, nil
}
