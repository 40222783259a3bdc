package warehouse

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/schemas"
)

// shardKey is SQL for the number whose remainder is a row's shard.
func shardKey(table string) string {
	switch schemas.ShardedBy[table] {
	case "partition":
		return "toUInt32(partition)"
	case "player":
		return "xxHash64(player)"
	}
	return "toUInt32(0)"
}

// shardOf is that remainder, for each row of a record.
func (l *layout) shardOf(table string, record arrow.Record) func(row int) int {
	switch schemas.ShardedBy[table] {
	case "partition":
		partitions := Column[*array.Int32](record, "partition")
		return func(row int) int { return l.shardOfPartition(partitions.Value(row)) }
	case "player":
		players := Column[*array.String](record, "player")
		return func(row int) int { return l.shardOfPlayer(players.Value(row)) }
	}
	return func(int) int { return 0 }
}

// ShardOf returns the shard, from 0, that has a player's facts.
func (s *Store) ShardOf(player string) int { return s.layout.Load().shardOfPlayer(player) }

func (l *layout) shardOfPlayer(id string) int {
	return int(xxhash.Sum64String(id) % uint64(max(l.Shards, 1)))
}

func (l *layout) shardOfPartition(partition int32) int {
	return int(uint32(partition) % max(l.Shards, 1))
}

// Players is a parameter of QueryShards or SelectShards that lists the only players wanted from a table that is sharded by them.
// Each shard is told of its own.
type Players struct {
	Name string
	IDs  []string
}

// argsFor returns a query's parameters for one shard, and whether that can have any row that is wanted.
func (l *layout) argsFor(shard int, args []any) (own []any, wanted bool) {
	own = slices.Clone(args)
	for i, arg := range args {
		if players, ok := arg.(Players); ok {
			if l.sharded() {
				players.IDs = slices.DeleteFunc(slices.Clone(players.IDs), func(id string) bool { return l.shardOfPlayer(id) != shard })
			}
			if own[i] = clickhouse.Named(players.Name, players.IDs); len(players.IDs) == 0 {
				return nil, false
			}
		}
	}
	return own, true
}

// SelectShards is to Select as QueryShards is to QueryArrow. It returns the rows of each shard that was asked.
func SelectShards[Row any](ctx context.Context, s *Store, query string, args ...any) (found [][]Row, err error) {
	err = s.askShards(ctx, query, args, func(there context.Context, query string, args []any) error {
		found = append(found, nil)
		return s.Select(there, &found[len(found)-1], query, args...)
	})
	return found, err
}

// askShards calls ask for each shard that can have rows for a query, with the query and the parameters as that shard needs them.
func (s *Store) askShards(ctx context.Context, query string, args []any, ask func(there context.Context, query string, args []any) error) error {
	l, err := s.settledLayout(ctx)
	if err != nil {
		return err
	}
	shards := l.everyShard(ctx)
	if l.sharded() && !slices.ContainsFunc(tableNames().FindAllString(query, -1), func(table string) bool { return schemas.ShardedBy[table] != "" }) {
		shards = shards[:1]
	}
	query = l.localize(query)
	for shard, there := range shards {
		if own, wanted := l.argsFor(shard, args); wanted {
			if err := ask(there, query, own); err != nil {
				return err
			}
		}
	}
	return nil
}

// split sorts the rows of some records by their shard.
func (l *layout) split(table string, records []arrow.Record) ([][]arrow.Record, error) {
	if !l.sharded() {
		return [][]arrow.Record{records}, nil
	}
	split := make([][]arrow.Record, l.Shards)
	for _, record := range records {
		shardOf, runs, rows := l.shardOf(table, record), make([][]arrow.Record, l.Shards), int(record.NumRows())
		for from, to := 0, 0; from < rows; from = to {
			shard := shardOf(from)
			for to < rows && shardOf(to) == shard {
				to++
			}
			runs[shard] = append(runs[shard], record.NewSlice(int64(from), int64(to)))
		}
		for shard, own := range runs {
			if len(own) > 1 {
				joined, err := concatenate(own)
				if err != nil {
					return nil, err
				}
				own = []arrow.Record{joined}
			}
			split[shard] = append(split[shard], own...)
		}
	}
	return split, nil
}

func concatenate(records []arrow.Record) (arrow.Record, error) {
	columns, pieces := make([]arrow.Array, records[0].NumCols()), make([]arrow.Array, len(records))
	for c := range columns {
		for i, record := range records {
			pieces[i] = record.Column(c)
		}
		var err error
		if columns[c], err = array.Concatenate(pieces, memory.DefaultAllocator); err != nil {
			return nil, fmt.Errorf("gather the column %s by shard: %w", records[0].ColumnName(c), err)
		}
	}
	return array.NewRecord(records[0].Schema(), columns, -1), nil
}

// onEach calls do with each item at once, and returns the first error.
func onEach[T any](items []T, do func(i int, item T) error) error {
	if len(items) == 1 {
		return do(0, items[0])
	}
	var all errgroup.Group
	for i, item := range items {
		all.Go(func() error { return do(i, item) })
	}
	return all.Wait()
}

// changesTable matches a statement that a Distributed table would not pass on, up to the table's name.
var changesTable = regexp.MustCompile(`^\s*(?:ALTER TABLE|TRUNCATE(?: TABLE)?|OPTIMIZE TABLE|DELETE FROM|SYSTEM (?:STOP|START) MERGES) \w+`)

// exec runs a statement where it has to run.
func (s *Store) exec(ctx context.Context, statement string, args ...any) error {
	head := changesTable.FindString(statement)
	if head == "" || ctx.Value(routeKey{}) != nil {
		return s.conn.Exec(ctx, statement, args...)
	}
	l, err := s.settledLayout(ctx)
	if err != nil {
		return err
	}
	return onEach(l.everyShard(ctx), func(_ int, ctx context.Context) error {
		err := s.conn.Exec(ctx, l.localize(head)+statement[len(head):], args...)
		if isQueuedForAbsentReplica(err) {
			return nil
		}
		return err
	})
}

// isQueuedForAbsentReplica reports whether a mutation is done on the replicas that are up. The others do it when they return.
func isQueuedForAbsentReplica(err error) bool {
	const unfinished = 341
	return hasCode(err, unfinished) && strings.Contains(err.Error(), "replicas are inactive")
}
