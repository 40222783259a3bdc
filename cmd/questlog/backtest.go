package main

import (
	"cmp"
	"context"
)

type backtestCommand struct {
	Director   string `arg:"" enum:"random,cmab,adaptive" help:"The director to judge, under the config's rules: ${enum}."`
	textOrJSON `embed:""`
}

func (b *backtestCommand) Run(ctx context.Context, c *cli) error {
	return c.with(ctx, reading, func(ctx context.Context, w *workspace) error {
		result, err := w.telemetry().Backtest(ctx, b.Director)
		if err != nil {
			return err
		}
		return cmp.Or(b.print(result), result.Err())
	})
}
