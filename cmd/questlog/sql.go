package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"go.uber.org/zap"
	"golang.org/x/term"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/schemas"
)

type sqlCommand struct {
	Query  string            `arg:"" help:"The query, or - to read it from standard input."`
	Format string            `short:"f" placeholder:"NAME" help:"Any ClickHouse output format, such as CSVWithNames, JSONEachRow, Parquet or Arrow (a table on a terminal, else TabSeparated)."`
	Param  map[string]string `placeholder:"NAME=VALUE" mapsep:"none" help:"The value of a {NAME:Type} in the query."`
}

func (s *sqlCommand) Run(ctx context.Context, c *cli) error {
	if s.Query == "-" {
		query, err := io.ReadAll(os.Stdin)
		if err != nil {
			return err
		}
		s.Query = string(query)
	}
	if strings.TrimSpace(s.Query) == "" {
		return errors.New(`the query is empty: try questlog sql "SHOW TABLES"`)
	}
	var out io.Writer = os.Stdout
	format := "TabSeparated"
	if term.IsTerminal(int(os.Stdout.Fd())) {
		// Players write some of what a query returns, and a terminal would obey its escapes.
		out, format = plaintext.NewWriter(os.Stdout), "PrettyCompactNoEscapes"
	}
	query, named := cutFormat(s.Query)
	format = cmp.Or(s.Format, named, format)
	return c.with(ctx, reading, func(ctx context.Context, w *workspace) error {
		if err := w.checkLoggedConfig(ctx); err != nil {
			return err
		}
		if schemas.Reads(query, facts.PlayerTable, report.LatestTable) {
			if err := w.Reports().Refresh(ctx); err != nil {
				return err
			}
		}
		id := rand.Text()
		defer w.killIfAbandoned(ctx, id)
		result, err := w.Store.QueryFormat(clickhouse.Context(ctx, clickhouse.WithParameters(s.Param), clickhouse.WithQueryID(id)), format, query)
		if err == nil {
			defer result.Close()
			_, err = io.Copy(out, result)
		}
		if exception := new(*clickhouse.Exception); errors.As(err, exception) {
			return fmt.Errorf("the query failed: %s", plaintext.Line((*exception).Message))
		}
		return err
	})
}

// killIfAbandoned ends a query if ctx has ended. ClickHouse would not notice that we have hung up until it had a result to send.
func (w *workspace) killIfAbandoned(ctx context.Context, id string) {
	if ctx.Err() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	if err := w.Store.Exec(ctx, "KILL QUERY WHERE query_id = {id:String}", clickhouse.Named("id", id)); err != nil {
		w.Logger.Warn("the query may still be running", zap.String("query_id", id), zap.Error(err))
	}
}

// shieldComments puts a space before any argument of sql that starts with a comment, which would be taken for a flag.
// Such a query has a line break, and of the flags only --param can.
func shieldComments(args []string) {
	for i, arg := range args {
		if strings.HasPrefix(arg, "--") && strings.Contains(arg, "\n") && !strings.HasPrefix(arg, "--param=") && slices.Contains(args[:i], "sql") {
			args[i] = " " + arg
		}
	}
}

var formatClause = regexp.MustCompile(`(?is)^(.*)\sFORMAT\s+([a-z][a-z0-9]*)[\s;]*$`)

// cutFormat takes a closing FORMAT clause off a query, since the driver wants the two apart.
func cutFormat(sql string) (query, format string) {
	found := formatClause.FindStringSubmatch(sql)
	if found == nil || strings.EqualFold(found[2], "ASC") || strings.EqualFold(found[2], "DESC") { // ORDER BY format DESC
		return sql, ""
	}
	return found[1], found[2]
}

// checkLoggedConfig warns if the config file differs from the logged config, which is the one that views
// use. It logs the file only if none has been, since replacing one would end or reopen experiments.
func (w *workspace) checkLoggedConfig(ctx context.Context) error {
	cfg := w.Config.Current()
	if cfg.Path == "" {
		return nil
	}
	logged, err := w.Store.LatestSettings(ctx)
	if err != nil {
		return err
	}
	if logged == "" && w.folder != nil && w.folder.Held {
		return errors.Join(app.Declare(w.Process), w.catchUp(ctx))
	}
	if !cfg.Declared().Matches(logged) {
		w.Logger.Warn("the views follow the logged config, which differs from " + cfg.Path + ": `questlog config apply` logs it")
	}
	return nil
}
