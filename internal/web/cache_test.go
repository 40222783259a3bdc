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
		c := cache[int]{erasures: func() int { return 0 }}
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
		c := cache[int]{erasures: func() int { return 0 }}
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

func TestNothingIsShownFromBeforeAnErasure(t *testing.T) {
	erasures, computed := 0, 0
	c := cache[int]{atLeast: time.Hour, erasures: func() int { return erasures }}
	get := func(meanwhile int) int {
		got, _ := c.get(t.Context(), "", func() (int, error) {
			erasures += meanwhile
			computed++
			return computed, nil
		})
		return got
	}
	if during, after, again := get(1), get(0), get(0); during != 1 || after != 2 || again != 2 {
		t.Errorf("got results %d, %d and %d", during, after, again)
	}
	if erasures++; get(0) != 3 {
		t.Error("a kept result outlived an erasure")
	}
}
