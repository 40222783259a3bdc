package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/questlog/questlog/internal/app/version"
	"github.com/questlog/questlog/internal/config"
)

// Common is the flags of every program.
type Common struct {
	Config    string           `placeholder:"FILE" help:"The config file (questlog.yaml, if there is one)."`
	LogLevel  zapcore.Level    `default:"info" placeholder:"LEVEL" help:"debug, info, warn or error."`
	LogFormat string           `enum:"text,json" default:"${log_format}" help:"How to log: ${enum}."`
	Version   kong.VersionFlag `env:"-" help:"Print the version."`
	Cluster   `embed:"" group:"Kafka and ClickHouse"`
}

// Logger returns a logger that writes to standard error.
func (c *Common) Logger() *zap.Logger {
	layout := zap.NewProductionEncoderConfig()
	layout.EncodeTime, layout.EncodeDuration = zapcore.RFC3339TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(layout)
	if c.LogFormat == "text" {
		layout.EncodeTime = zapcore.TimeEncoderOfLayout("15:04:05")
		encoder = zapcore.NewConsoleEncoder(layout)
	}
	// In an outage every partition's reader says the same thing at once.
	return zap.New(zapcore.NewSamplerWithOptions(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), c.LogLevel), time.Second, 4, 100))
}

// Options returns the options of a process on the cluster that the flags name.
func (c *Common) Options() (Options, error) {
	cfg, err := config.Load(c.Config)
	if err != nil {
		return Options{}, err
	}
	kafka, clickHouse, err := c.Configs()
	return Options{Kafka: kafka, ClickHouse: clickHouse, Config: cfg, Logger: c.Logger()}, err
}

// Serve runs parts as a production service until ctx ends.
func (c *Common) Serve(ctx context.Context, flags HTTP, parts ...Part) error {
	options, err := c.Options()
	if err != nil {
		return err
	}
	if options.Server, err = Listen(flags); err != nil {
		return err
	}
	process, err := Start(ctx, options, parts...)
	if err == nil {
		options.Logger.Info("serving", zap.String("url", options.Server.URL), zap.String("version", version.String()))
		err = process.Wait(ctx)
	}
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// ExitCode is an error that sets the program's exit status. One that wraps nil prints nothing.
type ExitCode struct {
	Code int
	Err  error
}

func (e *ExitCode) Error() string { return fmt.Sprint(e.Err) }
func (e *ExitCode) Unwrap() error { return e.Err }

// NewParser returns the parser of a program's command line. Every flag is also a QUESTLOG_* variable.
func NewParser[CLI any](cli *CLI, name, description string, options ...kong.Option) *kong.Kong {
	return kong.Must(cli, append([]kong.Option{
		kong.Name(name), kong.Description(description), kong.DefaultEnvars("QUESTLOG"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true, NoExpandSubcommands: true}),
		kong.Vars{"version": name + " " + version.String(), "log_format": "json", "listen": DefaultListen},
	}, options...)...)
}

// Main parses the command line into cli and runs the command chosen, whose Run
// may take a context.Context and a pointer to cli. The first SIGINT or SIGTERM
// ends the context, and a second the program.
func Main[CLI any](name, description string, options ...kong.Option) {
	CollectSeldom()
	cli := new(CLI)
	command, err := NewParser(cli, name, description, options...).Parse(os.Args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v; see %s --help\n", name, err, name)
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	command.BindTo(ctx, (*context.Context)(nil))
	if err = command.Run(cli); err == nil {
		return
	}
	exit := &ExitCode{Code: 1, Err: err}
	if ctx.Err() != nil {
		exit = &ExitCode{Code: 130, Err: errors.New("interrupted")}
	}
	if errors.As(err, &exit); exit.Err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, exit.Err)
	}
	os.Exit(exit.Code)
}
