// Command kafka starts Apache Kafka on loopback, and runs a command on it or waits to be interrupted.
//
//	go run ./test/kafka --nodes 3 go test ./pipeline ./internal/app
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/questlog/questlog/test/kafka/apache"
)

type cli struct {
	Version string   `default:"${version}" help:"Kafka's version on Maven Central."`
	Nodes   int      `default:"1" enum:"1,3" help:"How many nodes: ${enum}."`
	Command []string `arg:"" optional:"" passthrough:"partial" help:"Run this with QUESTLOG_TEST_KAFKA set, then stop."`
}

func main() {
	command := kong.Parse(new(cli), kong.Name("kafka"), kong.Vars{"version": apache.DefaultVersion})
	command.FatalIfErrorf(command.Run())
}

func (c *cli) Run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cluster, err := apache.Start(ctx, c.Version, c.Nodes)
	if err != nil {
		return err
	}
	defer cluster.Close()
	env := []string{"QUESTLOG_TEST_KAFKA=" + strings.Join(cluster.Brokers(), ","), "QUESTLOG_TEST_KAFKA_GUARDED=" + cluster.Nodes[0].Guarded}
	if len(c.Command) == 0 {
		fmt.Println("export", strings.Join(env, " "))
		<-ctx.Done()
		return nil
	}
	cmd := exec.CommandContext(ctx, c.Command[0], c.Command[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
