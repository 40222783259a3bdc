// Command clickhouse starts a sharded ClickHouse on loopback, and runs a command on it or waits to be interrupted.
//
//	go run ./test/clickhouse --shards 2 go test ./pipeline ./internal/report
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/questlog/questlog/internal/embedded"
	"github.com/questlog/questlog/test/clickhouse/shards"
)

type cli struct {
	Shards  int      `default:"2" help:"How many shards, from 1 to 8."`
	Command []string `arg:"" optional:"" passthrough:"partial" help:"Run this with QUESTLOG_TEST_CLICKHOUSE set, then stop."`
}

func main() {
	embedded.RunEngineIfAsked()
	command := kong.Parse(new(cli), kong.Name("clickhouse"))
	command.FatalIfErrorf(command.Run())
}

func (c *cli) Run() error {
	if c.Shards < 1 || c.Shards > 8 {
		return errors.New("--shards must be from 1 to 8")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cluster, err := shards.Start(ctx, c.Shards)
	if err != nil {
		return err
	}
	defer cluster.Close()
	env := "QUESTLOG_TEST_CLICKHOUSE=" + cluster.Nodes[0].DSN()
	if len(c.Command) == 0 {
		fmt.Println("export", env)
		<-ctx.Done()
		return nil
	}
	cmd := exec.CommandContext(ctx, c.Command[0], c.Command[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), env), os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
