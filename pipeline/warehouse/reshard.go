package warehouse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/schemas"
)

const unknownDatabase = 81

// Moved is the progress of Reshard.
type Moved struct {
	Table string
	// Shard is the one that the rows are leaving, from 1.
	Shard    int
	Rows, Of uint64
}

// Reshard spreads the rows over all the shards that the cluster now has, and reports whether there was anything to do.
// Events are stored meanwhile, and reads are refused. If it is cut short, calling it again goes on from there.
func (s *Store) Reshard(ctx context.Context, progress func(Moved)) (bool, error) {
	ctx, cancel := bare(ctx)
	defer cancel()
	met, err := s.meetServer(atDSNAddress(ctx))
	if err != nil {
		return false, err
	}
	next, err := s.storedLayout(atDSNAddress(ctx))
	if err != nil {
		return false, err
	}
	if !next.moving() {
		if err := s.Migrate(ctx); err != nil {
			return false, err
		}
		if next, err = s.nextLayout(ctx, met); next == nil {
			return false, err
		}
	}
	if err := s.announce(ctx, next); err != nil {
		return false, err
	}
	if err := (&move{Store: s, next: next, progress: progress}).run(ctx); err != nil {
		return false, err
	}
	return true, s.finishLayout(ctx, next)
}

// nextLayout returns nil if the rows are where they should be.
func (s *Store) nextLayout(ctx context.Context, met server) (*layout, error) {
	now, cluster := s.layout.Load(), s.layout.Load().Cluster
	if now.moving() { // it was cut short while telling the shards that it had finished
		return now, nil
	}
	if cluster == "" || s.cluster != "" {
		var err error
		if cluster, err = s.chooseCluster(ctx, met); err != nil {
			return nil, err
		}
	}
	shards, err := s.findShards(ctx, cluster)
	switch {
	case err != nil, len(shards) == int(now.Shards) && cluster == now.Cluster:
		return nil, err
	case len(shards) < int(now.Shards):
		return nil, fmt.Errorf("the data is on %d shards, and cannot be moved to fewer", now.Shards)
	}
	for _, old := range now.shards {
		if !slices.ContainsFunc(shards, func(s *shard) bool { return slices.Contains(s.hosts, old.hosts[0]) }) {
			return nil, fmt.Errorf("the cluster %s must include every server that holds data, and lacks %s", cluster, old.hosts[0])
		}
	}
	return &layout{Generation: now.Generation + 1, Cluster: cluster, Shards: uint32(len(shards))}, nil
}

// firstLayout shards an empty database, if the server is in a cluster. Several processes may do so at once.
// It leaves a database that has rows to Reshard.
func (s *Store) firstLayout(ctx context.Context, met server, begun *layout) error {
	l := begun
	if !begun.sharded() {
		made, err := s.existing(atDSNAddress(ctx), "event_log")
		if len(made) > 0 || err != nil {
			return err
		}
		if l, err = s.nextLayout(ctx, met); l == nil {
			return err
		}
	}
	if err := s.locate(ctx, l); err != nil {
		return err
	}
	for i, there := range l.everyShard(ctx) {
		var rows uint64
		err := s.QueryRow(there, `SELECT count() FROM system.tables WHERE database = currentDatabase()
			AND (name = 'event_log' AND engine != 'Distributed' OR endsWith(name, '_before1'))`).Scan(&rows)
		switch {
		case err != nil && !hasCode(err, unknownDatabase):
			return err
		case rows > 0 && begun.sharded():
			return nil
		case rows > 0:
			return fmt.Errorf("the data is on shard %d alone: name that server in --clickhouse, and run `questlog reshard`", i+1)
		}
	}
	if err := s.announce(ctx, l); err != nil {
		return err
	}
	return s.finishLayout(ctx, l)
}

// announce tells each shard of a layout, and makes its tables. Every step can be repeated.
func (s *Store) announce(ctx context.Context, l *layout) error {
	if err := s.locate(ctx, l); err != nil {
		return err
	}
	if !s.schema.replicated.Load() {
		for _, shard := range l.shards {
			if err := s.createDatabase(ctx, shard); err != nil {
				return err
			}
		}
	}
	// Running services store rows in a layout as soon as it is recorded, so its tables must be whole by then.
	if err := s.migrateTables(ctx, l); err != nil {
		return err
	}
	return s.record(ctx, l)
}

func (s *Store) createDatabase(ctx context.Context, on *shard) error {
	if _, err := s.existing(on.route(ctx)); !hasCode(err, unknownDatabase) {
		return err
	}
	options := *s.options
	options.Addr, options.Auth.Database, options.TransportFunc = on.hosts, "system", nil
	conn, err := clickhouse.Open(&options)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Exec(ctx, "CREATE DATABASE IF NOT EXISTS {name:Identifier}", clickhouse.Named("name", s.options.Auth.Database))
}

func (s *Store) record(ctx context.Context, l *layout) error {
	for i, there := range l.everyShard(ctx) {
		row := *l
		row.Position = uint32(i)
		if err := s.Exec(there, s.withEngines(layoutTable)); err != nil {
			return err
		}
		own, err := s.storedLayout(there)
		if err == nil && own.Generation == l.Generation && (own.Position != row.Position || own.Cluster != l.Cluster) {
			return pipeline.Permanent(fmt.Errorf("shard %d of the cluster %s is already shard %d of %s", i+1, l.Cluster, own.Position+1, own.Cluster))
		}
		if err := errors.Join(err, Insert(there, s, "shard_layouts", []*layout{&row})); err != nil {
			return err
		}
	}
	return nil
}

// finishLayout opens a layout for reading.
func (s *Store) finishLayout(ctx context.Context, l *layout) error {
	settled := *l
	settled.Settled = true
	if err := s.applyViews(ctx, &settled); err != nil {
		return err
	}
	if err := s.record(ctx, &settled); err != nil {
		return err
	}
	s.layout.Store(&settled)
	return nil
}

// move takes the rows of one generation to the next.
type move struct {
	*Store
	next     *layout
	progress func(Moved)
}

// leaving is the name of a table whose rows are to be moved. Nothing writes to it.
func (m *move) leaving(table string) string { return fmt.Sprint(table, "_before", m.next.Generation) }

func (m *move) run(ctx context.Context) error {
	shards := m.next.everyShard(ctx)
	for _, there := range shards {
		if err := m.fence(there); err != nil {
			return fmt.Errorf("set the old tables aside: %w", err)
		}
	}
	fenced := time.Now()
	for _, there := range m.next.everyNode(ctx) {
		if err := m.awaitEarlierWork(there, fenced); err != nil {
			return err
		}
	}
	for _, table := range schemas.TableNames() {
		err := onEach(m.next.shards, func(_ int, shard *shard) error { return m.drain(ctx, shard, table) })
		if err != nil {
			return fmt.Errorf("move %s: %w", table, err)
		}
		for _, there := range shards { // only now, as a replicated database drops it on every shard
			if err := m.Exec(there, "DROP TABLE IF EXISTS "+m.leaving(table)+" SYNC SETTINGS max_table_size_to_drop = 0"); err != nil {
				return err
			}
		}
	}
	return nil
}

// fence takes the old tables from those who read and write them.
func (m *move) fence(ctx context.Context) error {
	old := layout{Generation: m.next.Generation - 1}
	for _, counter := range schemas.Counters {
		if err := m.Exec(ctx, "DROP VIEW IF EXISTS "+old.local(counter)); err != nil {
			return err
		}
	}
	for _, table := range schemas.TableNames() {
		var held bool
		err := m.QueryRow(ctx, "SELECT toBool(count()) FROM system.tables WHERE database = currentDatabase() AND name = {name:String} AND engine LIKE '%MergeTree'",
			clickhouse.Named("name", old.local(table))).Scan(&held)
		if err == nil && held {
			err = m.Exec(ctx, "RENAME TABLE "+old.local(table)+" TO "+m.leaving(table))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitEarlierWork waits for the inserts and mutations that found the old tables before they were set aside.
func (m *move) awaitEarlierWork(ctx context.Context, fenced time.Time) error {
	const running = `SELECT
		(SELECT count() FROM system.processes WHERE current_database = currentDatabase() AND query_kind IN ('Insert', 'Alter') AND elapsed > {since:Float64})
		+ (SELECT count() FROM system.mutations WHERE database = currentDatabase() AND endsWith(table, {suffix:String}) AND NOT is_done) AS n`
	for {
		var n *uint64
		err := m.QueryRow(ctx, running, clickhouse.Named("since", time.Since(fenced).Seconds()), clickhouse.Named("suffix", m.leaving(""))).Scan(&n)
		if err != nil || *n == 0 {
			return err
		}
		if err := pipeline.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// drain moves one shard's rows a part at a time, so that it needs little spare disk. A part that is copied
// twice does no harm, as readers collapse copies. All goes through one replica, which is sure to have the part.
func (m *move) drain(ctx context.Context, from *shard, table string) error {
	ctx, leaving := (&shard{number: from.number, hosts: from.hosts[:1]}).route(ctx), m.leaving(table)
	if found, err := m.existing(ctx, leaving); len(found) == 0 || slices.Contains(schemas.Counted, table) {
		return err
	}
	if m.schema.replicated.Load() {
		if err := m.Exec(ctx, "SYSTEM SYNC REPLICA "+leaving); err != nil {
			return err
		}
	}
	for moved := uint64(0); ; {
		var (
			part       string
			rows, left uint64
		)
		err := m.QueryRow(ctx, "SELECT argMax(name, rows), max(rows), sum(rows) FROM system.parts WHERE database = currentDatabase() AND table = {table:String} AND active",
			clickhouse.Named("table", leaving)).Scan(&part, &rows, &left)
		if err != nil || left == 0 {
			return err
		}
		err = m.Exec(ctx, fmt.Sprintf("INSERT INTO FUNCTION cluster({cluster:String}, currentDatabase(), %s, %s) SELECT * FROM %s WHERE _part = {part:String}",
			m.next.local(table), shardKey(table), leaving), clickhouse.Named("cluster", m.next.Cluster), clickhouse.Named("part", part))
		if err != nil {
			return err
		}
		const noSuchPart = 232
		err = m.Exec(ctx, "ALTER TABLE "+leaving+" DROP PART {part:String} SETTINGS max_partition_size_to_drop = 0", clickhouse.Named("part", part))
		if hasCode(err, noSuchPart) { // it has been merged into another
			continue
		} else if err != nil {
			return err
		}
		m.progress(Moved{Table: table, Shard: from.number, Rows: moved + rows, Of: moved + left})
		moved += rows
	}
}
