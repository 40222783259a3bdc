package warehouse

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing/fstest"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"

	"github.com/questlog/questlog/pipeline"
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
	err := pipeline.Retry(ctx, s.logger, where, func() error {
		err := s.migrate(ctx)
		if refused(err) {
			return pipeline.Permanent(err)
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
	return hasCode(err, unknownIdentifier, syntaxError, requiredPassword, accessDenied, authenticationFailed) ||
		errors.As(err, new(*tls.CertificateVerificationError))
}

func (s *Store) migrate(caller context.Context) error {
	ctx, cancel := bare(caller)
	defer cancel()
	met, err := s.meetServer(atDSNAddress(ctx))
	if err != nil {
		return err
	}
	l, err := s.storedLayout(atDSNAddress(ctx))
	if err == nil && (!l.sharded() || l.moving() && l.Generation == 1) {
		if err = s.firstLayout(ctx, met, l); err == nil {
			l, err = s.storedLayout(atDSNAddress(ctx))
		}
	}
	if err == nil {
		err = s.takeUp(ctx, l)
	}
	if err != nil {
		return err
	}
	if err := s.migrateTables(ctx, l); err != nil || l.moving() {
		return err
	}
	return s.applyViews(ctx, l)
}

// migrateTables applies the migrations on each shard, which has its own record of them.
func (s *Store) migrateTables(ctx context.Context, l *layout) error {
	files := fstest.MapFS{}
	for name, sql := range schemas.Migrations() {
		files[name] = &fstest.MapFile{Data: []byte(s.withEngines(l.localize(sql)))}
	}
	versions, err := database.NewStore(database.DialectClickHouse, l.local("schema_versions"))
	if err != nil {
		return pipeline.Permanent(err)
	}
	options := *s.options
	options.MaxOpenConns, options.MaxIdleConns = 0, 0 // database/sql has a pool of its own
	db := clickhouse.OpenDB(&options)
	defer db.Close()
	for _, there := range l.everyShard(ctx) {
		provider, err := goose.NewProvider("", db, files, goose.WithStore(versionTable{versions, s}), goose.WithAllowOutofOrder(true), goose.WithIsolateDDL(true))
		if err != nil {
			return pipeline.Permanent(err)
		}
		if _, err = provider.Up(there); err != nil {
			return err
		}
	}
	return nil
}

// versionTable is goose's own, but replicated where the other tables are, so that no replica runs the migrations again.
type versionTable struct {
	database.Store
	owner *Store
}

func (v versionTable) CreateVersionTable(ctx context.Context, db database.DBTxConn) error {
	_, err := db.ExecContext(ctx, v.owner.withEngines("CREATE TABLE IF NOT EXISTS "+v.Tablename()+
		" (version_id Int64, is_applied UInt8, date Date DEFAULT now(), tstamp DateTime DEFAULT now()) ENGINE = MergeTree ORDER BY version_id SETTINGS fsync_after_insert = 1"))
	return err
}

// applyViews replaces the views, and on shards the Distributed tables, unless they are this release's already.
// Their digest is stored last, so a process that is killed on the way leaves the work to the next.
func (s *Store) applyViews(ctx context.Context, l *layout) error {
	views, basis := schemas.Views(), []byte(nil)
	if l.sharded() {
		views, basis = append(l.distributed(), views...), fmt.Append(nil, schemas.Migrations())
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(basis, views)))
	// A view may ask every shard about its columns, so none is made until all have the tables under it.
	var stale []context.Context
	for _, there := range l.everyShard(ctx) {
		var applied string
		if err := s.QueryRow(there, "SELECT argMax(digest, applied_at) FROM view_versions").Scan(&applied); err != nil {
			return err
		} else if applied != digest {
			stale = append(stale, there)
		}
	}
	for _, view := range views {
		for _, there := range stale {
			if err := s.Exec(there, view.SQL); err != nil {
				return fmt.Errorf("make %s: %w", view.Name, err)
			}
		}
	}
	return onEach(stale, func(_ int, there context.Context) error {
		return s.Exec(there, "INSERT INTO view_versions SELECT {digest:String}, now64(6)", clickhouse.Named("digest", digest))
	})
}

var mergeTree = regexp.MustCompile(`(?s)ENGINE = (\w*MergeTree.*?)SETTINGS`)

// withEngines makes tables replicated in a replicated database, which runs each statement on every replica.
func (s *Store) withEngines(sql string) string {
	if !s.schema.replicated.Load() {
		return sql
	}
	// Newer servers deduplicate inserts into replicated tables whatever insert_deduplicate says.
	return mergeTree.ReplaceAllString(sql, "ENGINE = Replicated${1}SETTINGS replicated_deduplication_window = 0,")
}
