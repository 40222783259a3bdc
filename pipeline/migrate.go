package pipeline

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"sync/atomic"
	"testing/fstest"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/pressly/goose/v3"

	"github.com/questlog/questlog/schemas"
)

type schemaState struct {
	turn       chan struct{}
	ready      atomic.Bool
	replicated atomic.Bool
	// embedded is set for the ClickHouse of a data folder.
	embedded atomic.Bool
}

// Migrated reports whether Migrate has succeeded.
func (s *Store) Migrated() bool { return s.schema.ready.Load() }

// Migrate brings the tables and views up to date, once for each Store. It waits
// for a server or a database that is not there yet, and says so. Processes may
// call it at the same time: every statement can be repeated, and each process
// applies them in order, so all end on the latest.
func (s *Store) Migrate(ctx context.Context) error {
	select {
	case s.schema.turn <- struct{}{}:
		defer func() { <-s.schema.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.Migrated() {
		return nil
	}
	where := "ClickHouse at " + strings.Join(s.options.Addr, ",")
	err := Retry(ctx, s.logger, where, func() error {
		err := s.migrate(ctx)
		if refused(err) {
			return Permanent(err)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("prepare %s: %w", where, err)
	}
	s.schema.ready.Store(true)
	return nil
}

// refused reports whether waiting cannot cure an error from ClickHouse.
func refused(err error) bool {
	const unknownIdentifier, syntaxError, requiredPassword, authenticationFailed = 47, 62, 194, 516
	var certificate *tls.CertificateVerificationError
	var exception *clickhouse.Exception
	if errors.As(err, &exception) {
		switch exception.Code {
		case unknownIdentifier, syntaxError, requiredPassword, accessDenied, authenticationFailed:
			return true
		}
	}
	return errors.As(err, &certificate)
}

func (s *Store) migrate(ctx context.Context) error {
	if err := s.meetServer(ctx); err != nil {
		return err
	}
	files, err := migrations(s.schema.replicated.Load())
	if err != nil {
		return Permanent(err)
	}
	options := *s.options
	options.MaxOpenConns, options.MaxIdleConns = 0, 0 // database/sql has a pool of its own
	db := clickhouse.OpenDB(&options)
	defer db.Close()
	provider, err := goose.NewProvider(goose.DialectClickHouse, db, files,
		goose.WithTableName("schema_versions"), goose.WithAllowOutofOrder(true), goose.WithIsolateDDL(true))
	if err != nil {
		return Permanent(err)
	}
	if _, err = provider.Up(ctx); err != nil {
		return err
	}
	return s.applyViews(ctx)
}

// applyViews replaces the views, unless they are this release's already. Their digest is stored
// last, so a process that is killed on the way leaves the work to the next.
func (s *Store) applyViews(ctx context.Context) error {
	views := schemas.Views()
	digest := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, views)))
	var applied string
	if err := s.QueryRow(ctx, "SELECT argMax(digest, applied_at) FROM view_versions").Scan(&applied); err != nil || applied == digest {
		return err
	}
	for _, view := range views {
		if err := s.Exec(ctx, view.SQL); err != nil {
			return fmt.Errorf("make the view %s: %w", view.Name, err)
		}
	}
	return s.Exec(ctx, "INSERT INTO view_versions SELECT {digest:String}, now64(6)", clickhouse.Named("digest", digest))
}

var mergeTree = regexp.MustCompile(`(?s)ENGINE = (\w*MergeTree.*?)SETTINGS`)

// migrations returns the SQL for a database. In a replicated
// one, which runs each statement on every replica, the tables are replicated too.
func migrations(isReplicated bool) (fs.FS, error) {
	files, err := fs.Sub(schemas.Migrations, "migrations")
	if err != nil || !isReplicated {
		return files, err
	}
	names, err := fs.Glob(files, "*.sql")
	if err != nil {
		return nil, err
	}
	replicated := fstest.MapFS{}
	for _, name := range names {
		sql, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, err
		}
		// Newer servers deduplicate inserts into replicated tables whatever insert_deduplicate says.
		replicated[name] = &fstest.MapFile{Data: mergeTree.ReplaceAll(sql, []byte("ENGINE = Replicated${1}SETTINGS replicated_deduplication_window = 0,"))}
	}
	return replicated, nil
}
