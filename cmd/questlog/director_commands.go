package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/questlog/questlog/internal/backtest"
)

type directorCommands struct {
	Simulate simulateCommand `cmd:"" help:"Compare directors on simulated players, and size a playtest."`
	Backtest backtestCommand `cmd:"" help:"Estimate from logged boards how another director would have done."`
}

// textOrJSON is the flag of a command whose result has those two forms.
type textOrJSON struct {
	Format string `enum:"text,json" default:"text" help:"How to print the result: ${enum}."`
}

func (f textOrJSON) print(result interface{ Text() string }) error {
	if f.Format == "json" {
		return json.NewEncoder(os.Stdout).Encode(result)
	}
	_, err := fmt.Print(result.Text())
	return err
}

func (w *workspace) telemetry() backtest.Telemetry {
	return backtest.Telemetry{Log: w.Log, Store: w.Store, Config: w.Config.Current()}
}
