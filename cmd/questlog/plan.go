package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/config"
)

type planCommand struct {
	Metric     string   `arg:"" optional:"" help:"The metric to raise (the config's primary, or acceptance_rate)."`
	Lift       string   `placeholder:"PERCENT" help:"The gain to show, as a share of the metric's present value (the config's lift, or 5%)."`
	Guardrail  []string `placeholder:"METRIC[=LOSS]" help:"A guardrail in place of the config's, such as revenue=3% or crashed=0.5points, or none."`
	Experiment string   `placeholder:"ID" help:"Take this experiment's goals, weights and traffic, and go by its players once it has some."`
	Variants   int      `placeholder:"N" help:"How many variants share the players equally, with the control (2)."`
	Traffic    string   `placeholder:"PERCENT" help:"The share of players to enrol (100%)."`
	textOrJSON
}

func (p *planCommand) options() (analysis.PlanOptions, error) {
	var mistakes []error
	percent := func(flag, text string) config.Percent {
		share, err := config.ParsePercent(text)
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s: %w", flag, err))
		}
		return share
	}
	o := analysis.PlanOptions{Primary: p.Metric, Variants: p.Variants}
	if p.Lift != "" {
		if o.Lift = float64(percent("--lift", p.Lift)); o.Lift == 0 {
			mistakes = append(mistakes, errors.New("--lift must be above 0%"))
		}
	}
	if p.Traffic != "" {
		if o.Traffic = float64(percent("--traffic", p.Traffic)); o.Traffic == 0 {
			mistakes = append(mistakes, errors.New("--traffic must be above 0%"))
		}
	}
	if p.Guardrail != nil {
		o.Guardrails = []analysis.Guardrail{}
	}
	for _, text := range p.Guardrail {
		switch name, loss, hasLoss := strings.Cut(text, "="); {
		case hasLoss:
			maxLoss, err := config.ParseLoss(loss)
			if err != nil {
				mistakes = append(mistakes, fmt.Errorf("--guardrail %s: %w", name, err))
			}
			o.Guardrails = append(o.Guardrails, analysis.Guardrail{Metric: name, MaxLoss: new(analysis.Loss(maxLoss))})
		case name != "none":
			o.Guardrails = append(o.Guardrails, analysis.Guardrail{Metric: name})
		}
	}
	return o, cmp.Or(mistakes...)
}

func (p *planCommand) Run(ctx context.Context, c *cli) error {
	options, err := p.options()
	if err != nil {
		return err
	}
	return c.with(ctx, reading, func(ctx context.Context, w *workspace) error {
		plan, err := w.Reports().Plan(ctx, w.Config.Current(), p.Experiment, options)
		switch {
		case err != nil:
			return err
		case p.Format == "json":
			return plan.WriteJSON(os.Stdout)
		}
		return plan.WriteText(os.Stdout)
	})
}
