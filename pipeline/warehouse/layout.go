package warehouse

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/schemas"
)

// On several shards each table is two. Its rows are in a local table on each shard, such as event_log_local1,
// and its own name belongs to a Distributed table over those, so that every query and view reads as on one node.
// Each change in the number of shards begins a generation, with local tables of its own. So a process
// that has not heard of the change finds its tables gone, and can store nothing in the wrong place.

// layout is where the rows are. The zero layout is one node, whose tables are plain.
type layout struct {
	Generation uint32 `ch:"generation"`
	Cluster    string `ch:"cluster"`
	Shards     uint32 `ch:"shards"`
	// Position is that of the shard which gave the row, from 0.
	Position uint32 `ch:"position"`
	// Settled is false until all the rows of the generation before have been moved.
	Settled bool `ch:"settled"`

	shards []*shard
}

// layoutTable has, on each shard, a row for each generation that the shard belongs to.
const layoutTable = `CREATE TABLE IF NOT EXISTS shard_layouts
(
    generation UInt32 COMMENT 'The number that ends the names of the local tables',
    cluster    String COMMENT 'The cluster in system.clusters',
    shards     UInt32 COMMENT 'How many shards it had',
    position   UInt32 COMMENT 'Which of them this is, from 0',
    settled    Bool COMMENT 'Whether every row has reached its shard'
)
ENGINE = MergeTree ORDER BY generation SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1`

func (l *layout) sharded() bool { return l.Generation > 0 }

func (l *layout) moving() bool { return l.sharded() && !l.Settled }

// local is the name of the table that holds one shard's rows.
func (l *layout) local(table string) string {
	if !l.sharded() {
		return table
	}
	return fmt.Sprint(table, "_local", l.Generation)
}

var tableNames = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(?:` + strings.Join(append(schemas.TableNames(), schemas.Counters...), "|") + `)\b`)
})

// localize makes a statement of ours about one shard's own rows.
func (l *layout) localize(statement string) string {
	if !l.sharded() {
		return statement
	}
	return tableNames().ReplaceAllStringFunc(statement, l.local)
}

// distributed defines the tables that queries read.
func (l *layout) distributed() (tables []schemas.View) {
	for _, name := range schemas.TableNames() {
		tables = append(tables, schemas.View{Name: name, SQL: fmt.Sprintf("CREATE OR REPLACE TABLE %s AS %s ENGINE = Distributed(%s, currentDatabase(), %[2]s, %[4]s)",
			name, l.local(name), quoted(l.Cluster), shardKey(name))})
	}
	return tables
}

func quoted(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
}

// everyShard returns a context for each shard, under which a request goes to that one.
func (l *layout) everyShard(ctx context.Context) []context.Context {
	if !l.sharded() {
		return []context.Context{ctx}
	}
	all := make([]context.Context, len(l.shards))
	for i, shard := range l.shards {
		all[i] = shard.route(ctx)
	}
	return all
}

// everyNode is everyShard for each replica of each.
func (l *layout) everyNode(ctx context.Context) (all []context.Context) {
	if !l.sharded() {
		return []context.Context{ctx}
	}
	for _, s := range l.shards {
		for _, host := range s.hosts {
			all = append(all, (&shard{number: s.number, hosts: []string{host}}).route(ctx))
		}
	}
	return all
}

// onLiveNodes calls do for each server that is up. It is no matter that a replica is down, for it will do as the others did.
func (s *Store) onLiveNodes(ctx context.Context, do func(context.Context) error) error {
	l := s.layout.Load()
	return onEach(l.everyNode(ctx), func(_ int, there context.Context) error {
		if err := do(there); !l.sharded() || !s.schema.replicated.Load() || !isUnreachable(err) {
			return err
		}
		return nil
	})
}

// Shards counts the shards. The store must be migrated.
func (s *Store) Shards() int { return max(len(s.layout.Load().shards), 1) }

// storedLayout returns the latest layout that the server belongs to, without its shards.
func (s *Store) storedLayout(ctx context.Context) (*layout, error) {
	// Asking for a table that is not there would put an error in the log of every server that has no shards.
	if found, err := s.existing(ctx, "shard_layouts"); len(found) == 0 {
		return new(layout), err
	}
	return s.expectedLayout(ctx)
}

// expectedLayout is storedLayout for a server that should have one.
func (s *Store) expectedLayout(ctx context.Context) (*layout, error) {
	const unknownTable = 60
	var latest []layout
	err := s.Select(ctx, &latest, "SELECT * FROM shard_layouts ORDER BY generation DESC, settled DESC LIMIT 1")
	if len(latest) > 0 {
		return &latest[0], err
	} else if hasCode(err, unknownTable) {
		err = nil
	}
	return new(layout), err
}

// existing returns those of some tables that the server has.
func (s *Store) existing(ctx context.Context, tables ...string) (found []string, err error) {
	err = s.QueryRow(ctx, "SELECT groupArray(name) FROM system.tables WHERE database = currentDatabase() AND name IN {names:Array(String)}",
		clickhouse.Named("names", tables)).Scan(&found)
	return found, err
}

// takeUp finds the shards of a stored layout, checks that each is the one that was given its rows, and makes it the store's.
func (s *Store) takeUp(ctx context.Context, l *layout) error {
	if !l.sharded() {
		s.layout.Store(l)
		return nil
	}
	if err := s.locate(ctx, l); err != nil {
		return err
	}
	for i, there := range l.everyShard(ctx) {
		own, err := s.expectedLayout(there)
		if err != nil {
			return err
		}
		if own.Generation != l.Generation && !l.Settled {
			return errUnfinished
		} else if own.Generation != l.Generation || own.Position != uint32(i) {
			return pipeline.Permanent(fmt.Errorf("shard %d of the cluster %s is not the one that held its data: put the shards back in their order, or restore that one", i+1, l.Cluster))
		}
		l.Settled = l.Settled && own.Settled
	}
	s.layout.Store(l)
	return nil
}

var errUnfinished = errors.New("the data is being moved between shards: wait for `questlog reshard`, or run it again if it has stopped")

// checkSize fails unless the cluster has the shards that the rows are on, and no more.
func (l *layout) checkSize(shards int) error {
	switch {
	case shards < int(l.Shards):
		return fmt.Errorf("the data is on %d shards, and the cluster %s now has %d: put the others back", l.Shards, l.Cluster, shards)
	case shards > int(l.Shards):
		return fmt.Errorf("the data is on %d shards, and the cluster %s now has %d: run `questlog reshard`", l.Shards, l.Cluster, shards)
	}
	return nil
}

// locate finds the shards. The cluster may have gained some, which hold nothing yet.
func (s *Store) locate(ctx context.Context, l *layout) error {
	shards, err := s.findShards(ctx, l.Cluster)
	if err != nil {
		return err
	}
	l.shards = shards[:min(len(shards), int(l.Shards))]
	if err := l.checkSize(len(l.shards)); err != nil {
		return pipeline.Permanent(err)
	}
	return nil
}

// followLayout takes up the latest layout, if it can be read and nobody else is doing so.
func (s *Store) followLayout(caller context.Context) {
	if !s.following.TryLock() {
		return
	}
	defer s.following.Unlock()
	ctx, cancel := bare(caller)
	defer cancel()
	_ = s.adoptLayout(ctx) // the caller has an error of its own
}

func (s *Store) adoptLayout(ctx context.Context) error {
	if _, err := s.meetServer(atDSNAddress(ctx)); err != nil {
		return err
	}
	l, err := s.storedLayout(atDSNAddress(ctx))
	if err != nil {
		return err
	}
	return s.takeUp(ctx, l)
}

// settledLayout returns the layout if it may be read and changed. One that is not settled may only be added to.
func (s *Store) settledLayout(ctx context.Context) (*layout, error) {
	if s.layout.Load().moving() {
		s.followLayout(ctx)
	}
	if l := s.layout.Load(); !l.moving() {
		return l, nil
	}
	return nil, errUnfinished
}

func hasCode(err error, codes ...int32) bool {
	exception, ok := errors.AsType[*clickhouse.Exception](err)
	return ok && slices.Contains(codes, exception.Code)
}

// bare returns a context that ends with the caller's, and has none of its settings, parameters or routes.
func bare(caller context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stop := context.AfterFunc(caller, cancel)
	return ctx, func() { stop(); cancel() }
}
