package main

import (
	"github.com/questlog/questlog/internal/lab/backtest"
)

type directorCommands struct {
	Simulate simulateCommand `cmd:"" help:"Compare directors on simulated players, and size a playtest."`
	Backtest backtestCommand `cmd:"" help:"Estimate from logged boards how another director would have done."`
}

func (w *workspace) telemetry() backtest.Telemetry {
	return backtest.Telemetry{Log: w.Log, Store: w.Store, Config: w.Config.Current()}
}
