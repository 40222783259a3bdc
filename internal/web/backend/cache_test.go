package backend

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func get(ctx context.Context, c *cache, compute func() (int, error)) int {
	got, _, _ := Cached(ctx, c, "", compute)
	return got
}

func TestResultsAreKeptForPollsAndSlowOnesForVisitors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cache{erasures: func() int { return 0 }}
		computed := 0
		for _, step := range []struct {
			as           freshness
			after, takes time.Duration
			err          error
			want         int
		}{
			{opened, 0, slow / 2, nil, 1},
			{polled, 9 * slow, 0, nil, 1},
			{opened, 0, 2 * slow, errors.New("down"), 2},
			{polled, 0, 2 * slow, nil, 3},
			{opened, 37 * slow, 0, nil, 3},
			{polled, 2 * slow, 2 * slow, nil, 4},
			{reloaded, 0, 0, nil, 5},
		} {
			time.Sleep(step.after)
			got := get(context.WithValue(t.Context(), freshnessKey{}, step.as), c, func() (int, error) {
				time.Sleep(step.takes)
				computed++
				return computed, step.err
			})
			if got != step.want {
				t.Errorf("%+v gave result %d", step, got)
			}
		}
	})
}

func TestVisitorWhoLeavesFailsNoOneElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cache{erasures: func() int { return 0 }}
		leaving, leave := context.WithCancel(t.Context())
		go func() {
			get(leaving, c, func() (int, error) {
				<-leaving.Done()
				return 0, leaving.Err()
			})
		}()
		synctest.Wait()
		results, computed := make(chan int), 0
		for range 2 {
			go func() {
				got := get(t.Context(), c, func() (int, error) {
					time.Sleep(slow / 2)
					computed++
					return computed, nil
				})
				results <- got
			}()
		}
		synctest.Wait()
		leave()
		if first, second := <-results, <-results; first != 1 || second != 1 {
			t.Errorf("those who stayed got %d and %d, want one shared result", first, second)
		}
	})
}

func TestNothingIsShownFromBeforeAnErasure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		erasures, computed := 0, 0
		c := &cache{erasures: func() int { return erasures }}
		open := func(meanwhile int) int {
			return get(t.Context(), c, func() (int, error) {
				time.Sleep(2 * slow)
				erasures += meanwhile
				computed++
				return computed, nil
			})
		}
		if during, after, again := open(1), open(0), open(0); during != 1 || after != 2 || again != 2 {
			t.Errorf("got results %d, %d and %d", during, after, again)
		}
		if erasures++; open(0) != 3 {
			t.Error("a kept result outlived an erasure")
		}
	})
}
