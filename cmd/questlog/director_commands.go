package main

import (
	"github.com/questlog/questlog/internal/lab/backtest"
	"github.com/questlog/questlog/internal/replay"
)

type directorCommands struct {
	Simulate simulateCommand `cmd:"" help:"Compare directors on simulated players, and size a playtest."`
	Backtest backtestCommand `cmd:"" help:"Estimate from logged boards how another director would have done."`
}

func (w *workspace) telemetry() backtest.Telemetry {
	return backtest.Telemetry{Source: replay.Source{Store: w.Store, Config: w.Config.Current(), Notices: w.Log.Notices()}}
}
