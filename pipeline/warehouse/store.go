// Package warehouse is Questlog's only contact with ClickHouse. It keeps the log for queries, and alone knows of shards and replicas.
package warehouse

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/apache/arrow/go/v15/arrow"
	"go.uber.org/zap"

	"github.com/questlog/questlog/events/columnar"
	"github.com/questlog/questlog/pipeline"
)

// ClickHouseConfig says how to reach ClickHouse.
type ClickHouseConfig struct {
	// DSN is http[s]://user:password@host:port/database, with any of clickhouse-go's parameters.
	// Replicas are listed as host:port,host:port.
	DSN string
	// TLS replaces the system's roots for an https DSN.
	TLS *tls.Config
	// Cluster names the one to shard on, if the server is in several.
	Cluster string
}

// Store is Questlog's database in ClickHouse. It is safe for concurrent use.
//
// Pass a query's values as server-side parameters, {name:Type} with clickhouse.Named, never inside the SQL.
type Store struct {
	conn    driver.Conn
	options *clickhouse.Options
	logger  *zap.Logger
	schema  schemaState

	cluster   string
	layout    atomic.Pointer[layout]
	following sync.Mutex
}

// OpenStore checks the DSN without connecting. Call Migrate before the first query.
func OpenStore(config ClickHouseConfig, logger *zap.Logger) (*Store, error) {
	// The parsers' own errors would quote the password.
	badDSN := errors.New("the ClickHouse DSN must look like http://user:password@host:8123/database, with special characters percent-encoded")
	dsn := config.DSN
	if !strings.HasPrefix(dsn, "http://") && !strings.HasPrefix(dsn, "https://") {
		return nil, badDSN
	}
	if address, query, _ := strings.Cut(dsn, "?"); strings.HasPrefix(dsn, "https") && !strings.Contains("&"+query, "&secure") {
		dsn = address + "?secure=true&" + query
	}
	options, err := clickhouse.ParseDSN(dsn)
	if err != nil {
		return nil, badDSN
	}
	if config.TLS != nil && options.TLS != nil {
		options.TLS = config.TLS
	}
	options.MaxOpenConns = max(options.MaxOpenConns, 128) // a consistent read needs a second while it begins
	options.MaxIdleConns = max(options.MaxIdleConns, 8)
	if options.ReadTimeout == 0 {
		options.ReadTimeout = time.Hour // a rebuild sorts a whole partition before its first row
	}
	if options.Settings == nil {
		options.Settings = clickhouse.Settings{}
	}
	// Results must not depend on where the server stands.
	options.Settings["session_timezone"] = "UTC"
	s := &Store{options: options, logger: logger, schema: schemaState{turn: make(chan struct{}, 1)}, cluster: config.Cluster}
	s.layout.Store(new(layout))
	options.TransportFunc = func(t *http.Transport) (http.RoundTripper, error) {
		t.MaxIdleConns, t.MaxIdleConnsPerHost = 0, 1
		return transport{t, s}, nil
	}
	if s.conn, err = clickhouse.Open(options); err != nil {
		return nil, fmt.Errorf("open ClickHouse at %s: %w", strings.Join(options.Addr, ","), err)
	}
	return s, nil
}

// Close disconnects.
func (s *Store) Close() error { return s.conn.Close() }

// Ping reports whether ClickHouse answers, on every shard.
func (s *Store) Ping(ctx context.Context) error {
	return onEach(s.layout.Load().everyShard(ctx), func(_ int, there context.Context) error { return s.conn.Ping(there) })
}

// Select reads a query's rows into a pointer to a slice of structs, by their `ch` tags.
func (s *Store) Select(ctx context.Context, into any, query string, args ...any) error {
	return s.conn.Select(ctx, into, query, args...)
}

// Query streams a query's rows. The caller closes them.
func (s *Store) Query(ctx context.Context, query string, args ...any) (driver.Rows, error) {
	return s.conn.Query(ctx, query, args...)
}

// QueryRow runs a query that gives one row.
func (s *Store) QueryRow(ctx context.Context, query string, args ...any) driver.Row {
	return s.conn.QueryRow(ctx, query, args...)
}

// QueryFormat streams a query's result in one of ClickHouse's formats. The caller closes it.
func (s *Store) QueryFormat(ctx context.Context, format, query string, args ...any) (io.ReadCloser, error) {
	return s.conn.QueryFormat(ctx, format, query, args...)
}

// Exec runs a statement that gives no rows. An INSERT ... SELECT is as durable as any other insert, but reads any replica.
// A mutation is made on every shard.
func (s *Store) Exec(ctx context.Context, statement string, args ...any) error {
	ctx, written := forWrite(ctx)
	defer written()
	if strings.HasPrefix(strings.TrimSpace(statement), "INSERT") {
		ctx = s.durably(ctx)
	}
	return s.exec(ctx, statement, args...)
}

// InsertFormat durably stores data that is in one of ClickHouse's formats.
func (s *Store) InsertFormat(ctx context.Context, format, insert string, data io.Reader) error {
	ctx, written := forWrite(ctx)
	defer written()
	return s.conn.InsertFormat(s.durably(ctx), format, insert, data)
}

// insertTimeout bounds one insert, so that a cut connection is noticed.
const insertTimeout = 2 * time.Minute

// durably returns a context under which an insert is acknowledged only once it is safely stored.
// Its settings replace any that ctx carries.
func (s *Store) durably(ctx context.Context) context.Context {
	settings := clickhouse.Settings{
		// After a crash, deduplication can report success for a block that was
		// never written. Readers collapse copies instead.
		"insert_deduplicate":            0,
		"async_insert":                  0,
		"distributed_foreground_insert": 1,
		// Merges collapse copies anyway.
		"optimize_on_insert": 0,
	}
	if s.schema.replicated.Load() {
		settings["insert_quorum"] = "auto"
	}
	return clickhouse.Context(ctx, clickhouse.WithSettings(settings))
}

// InsertEvents stores batches as one Arrow stream. Storing them again is harmless.
func (s *Store) InsertEvents(ctx context.Context, batches ...*columnar.Batch) error {
	var records []arrow.Record
	for _, batch := range batches {
		if batch.Len() > 0 {
			records = append(records, batch.Record())
		}
	}
	if err := s.InsertArrow(ctx, "event_log", records...); err != nil {
		return fmt.Errorf("store events: %w", err)
	}
	return nil
}

// InsertRejects stores rejects. Storing them again is harmless.
func (s *Store) InsertRejects(ctx context.Context, rejects []*pipeline.Reject) error {
	ctx, cancel := context.WithTimeout(ctx, insertTimeout)
	defer cancel()
	l := s.layout.Load()
	for shard, there := range l.everyShard(ctx) {
		own := slices.DeleteFunc(slices.Clone(rejects), func(r *pipeline.Reject) bool { return l.shardOfPartition(r.Partition) != shard })
		if len(own) == 0 {
			continue
		}
		if err := Insert(there, s, l.local("reject_log"), own); err != nil {
			return fmt.Errorf("store rejects: %w", err)
		}
	}
	return nil
}

// Insert durably stores rows, whose `ch` tags name every column of the table.
func Insert[Row any](ctx context.Context, s *Store, table string, rows []*Row) error {
	ctx, written := forWrite(ctx)
	defer written()
	batch, err := s.conn.PrepareBatch(s.durably(ctx), "INSERT INTO "+table)
	if err != nil {
		return err
	}
	defer batch.Close()
	for _, row := range rows {
		if err := batch.AppendStruct(row); err != nil {
			return err
		}
	}
	return batch.Send()
}

// StoredUpTo returns the offset that follows the last event or reject stored from a partition, or 0.
func (s *Store) StoredUpTo(ctx context.Context, partition int) (next int64, err error) {
	err = s.QueryRow(s.Consistent(ctx, "event_log", "reject_log"), `
		SELECT if(count() = 0, 0, max(offset) + 1)
		FROM (SELECT partition, offset FROM event_log UNION ALL SELECT partition, offset FROM reject_log)
		WHERE partition = {partition:Int32}`, clickhouse.Named("partition", partition)).Scan(&next)
	return next, err
}
