package facts

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/pipeline/warehouse"
)

// A Run is some people, by the ids of their accounts, who are few enough for one query.
type Run struct {
	People []string
	// First is the place of the first among all who are being read.
	First int
	// dense says that few others have ids that lie among theirs.
	dense bool
	// visitors, if it is set, has each of them, so that their own rows need not be fetched again.
	visitors []Visitor
}

// isMost reports whether it is cheaper to read all of some people's rows than to list some of them, which costs about a third as much as their rows do.
func isMost(some, all int) bool { return all <= some*4/3 }

// Part returns the run of some of its people.
func (r Run) Part(people []string) Run {
	return Run{People: people, dense: r.dense && isMost(len(people), len(r.People))}
}

// condition returns SQL that holds of the run's rows, and perhaps of a few others, and its parameter.
func (r Run) condition() (string, any) {
	if r.dense {
		return "player BETWEEN {ends:Array(String)}[1] AND {ends:Array(String)}[2]", clickhouse.Named("ends", []string{slices.Min(r.People), slices.Max(r.People)})
	}
	return "player IN {people:Array(String)}", warehouse.Players{Name: "people", IDs: r.People}
}

// InRuns calls read with runs of some people, who are in order, side by side.
func InRuns(ctx context.Context, people []string, read func(context.Context, Run) error) error {
	return inRuns(ctx, Run{People: people}, func(string) int { return 0 }, read)
}

// InRuns makes runs for ReadHistories, which tells each shard of its own people. So the runs are longer, and each shard has fewer queries.
func (s *State) InRuns(ctx context.Context, people []string, read func(context.Context, Run) error) error {
	const longList = 1000 // ids, which cost more than a count
	all := Run{People: people}
	if len(people) >= longList {
		var everyone uint64 // the table's key alone gives this
		if err := s.store.QueryRow(ctx, fmt.Sprintf("SELECT count() FROM %s WHERE type = '' AND day = %d", weekTable, personDay)).Scan(&everyone); err != nil {
			return fmt.Errorf("count the players: %w", err)
		}
		all.dense = isMost(len(people), int(everyone))
	}
	return inRuns(ctx, all, s.listOf, read)
}

// InRunsOf is InRuns for some Visitors. It is told at most how many people have facts in the weeks that will be read.
func (s *State) InRunsOf(ctx context.Context, people []Visitor, among int, read func(context.Context, Run) error) error {
	return inRuns(ctx, Run{People: AccountsOf(people), dense: isMost(len(people), among), visitors: people}, s.listOf, read)
}

func (s *State) listOf(id string) int {
	const mostLists = 4 // which bounds the memory that a run takes
	return s.store.ShardOf(id) % mostLists
}

// inRuns deals people into numbered lists, and ends a run when any of those is full.
func inRuns(ctx context.Context, all Run, listOf func(id string) int, read func(context.Context, Run) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	for people, end := all.People, 0; end < len(people); {
		first, filled := end, map[int]float64{}
		for ; end < len(people); end++ {
			list := listOf(people[end])
			if filled[list] += shareOfList(people[end]); filled[list] > 1 && end > first {
				break
			}
		}
		run := Run{People: people[first:end], First: first, dense: all.dense}
		if all.visitors != nil {
			run.visitors = all.visitors[first:end]
		}
		group.Go(func() error { return read(ctx, run) })
	}
	return group.Wait()
}
