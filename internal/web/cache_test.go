package web

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlySlowResultsAreKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c cache[int]
		computed := 0
		for _, step := range []struct {
			after, takes time.Duration
			err          error
			want         int
		}{
			{0, slow / 2, nil, 1},
			{0, 2 * slow, errors.New("down"), 2},
			{0, 2 * slow, nil, 3},
			{37 * slow, 0, nil, 3},
			{2 * slow, 0, nil, 4},
		} {
			time.Sleep(step.after)
			got, _ := c.get(t.Context(), "", func() (int, error) {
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
		var c cache[int]
		leaving, leave := context.WithCancel(t.Context())
		go func() {
			_, _ = c.get(leaving, "", func() (int, error) {
				<-leaving.Done()
				return 0, leaving.Err()
			})
		}()
		synctest.Wait()
		results, computed := make(chan int), 0
		for range 2 {
			go func() {
				got, _ := c.get(t.Context(), "", func() (int, error) {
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
