package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/questlog/questlog/bandit"
)

type backtestCommand struct {
	Director   string `arg:"" enum:"random,cmab,adaptive" help:"The director to judge, under the config's rules: ${enum}."`
	Predict    bool   `help:"Measure instead how well adaptive foretells each board's accepts. It needs no catalog or propensities."`
	textOrJSON `embed:""`
}

func (b *backtestCommand) Run(ctx context.Context, c *cli) error {
	if b.Predict && b.Director != bandit.Adaptive {
		return fmt.Errorf("%s predicts nothing: use backtest %s --predict", b.Director, bandit.Adaptive)
	}
	return c.with(ctx, reading, func(ctx context.Context, w *workspace) error {
		if b.Predict {
			prediction, err := w.telemetry().Predict(ctx)
			if err != nil {
				return err
			}
			return b.print(prediction)
		}
		result, err := w.telemetry().Backtest(ctx, b.Director)
		if err != nil {
			return err
		}
		return cmp.Or(b.print(result), result.Err())
	})
}
