package facts

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// InRanges calls read with runs of some people, who are in order, side by side. Each run is few enough for one query.
func InRanges(ctx context.Context, people []string, read func(ctx context.Context, first int, people []string) error) error {
	return inRanges(ctx, people, func(string) int { return 0 }, read)
}

// InRanges makes runs for ReadHistories, which tells each shard of its own people. So the runs are longer, and each shard has fewer queries.
func (s *State) InRanges(ctx context.Context, people []string, read func(ctx context.Context, first int, people []string) error) error {
	const mostLists = 4 // which bounds the memory that a run takes
	return inRanges(ctx, people, func(id string) int { return s.store.ShardOf(id) % mostLists }, read)
}

// inRanges deals people into numbered lists, and ends a run when any of those is full.
func inRanges(ctx context.Context, people []string, listOf func(id string) int, read func(ctx context.Context, first int, people []string) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	for end := 0; end < len(people); {
		first, filled := end, map[int]float64{}
		for ; end < len(people); end++ {
			list := listOf(people[end])
			if filled[list] += shareOfList(people[end]); filled[list] > 1 && end > first {
				break
			}
		}
		run := people[first:end]
		group.Go(func() error { return read(ctx, first, run) })
	}
	return group.Wait()
}
