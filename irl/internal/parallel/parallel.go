// Package parallel shares numbered jobs between workers.
package parallel

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
)

// Do calls do for each of n jobs on up to workers goroutines, one of
// them the caller's, and returns the error of the lowest worker that had one.
func Do(ctx context.Context, workers, n int, do func(worker, job int) error) error {
	var next atomic.Int64
	errs := make([]error, max(1, min(workers, n)))
	work := func(worker int) {
		for job := int(next.Add(1)) - 1; job < n; job = int(next.Add(1)) - 1 {
			if errs[worker] = ctx.Err(); errs[worker] == nil {
				errs[worker] = do(worker, job)
			}
			if errs[worker] != nil {
				next.Store(int64(n))
			}
		}
	}
	var wg sync.WaitGroup
	for worker := 1; worker < len(errs); worker++ {
		wg.Go(func() { work(worker) })
	}
	work(0)
	wg.Wait()
	return cmp.Or(errs...)
}
