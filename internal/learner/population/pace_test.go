package population

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTeachingGivesWayOnlyWhenItMayAndOthersWait(t *testing.T) {
	for _, c := range []struct {
		givesWay, othersWait bool
		visits               int
	}{{true, true, 3}, {true, false, 100}, {false, true, 100}} {
		synctest.Test(t, func(t *testing.T) {
			p, visits := newPace(), 0
			p.othersWait = func() bool { return c.othersWait }
			p.begin(c.givesWay)
			for more := true; more && visits < 100; more = p.allowVisit(0) {
				time.Sleep(shortTurn / 2)
				visits++
			}
			p.merged, p.mergeTook = time.Now(), 10*time.Millisecond
			time.Sleep(300 * time.Millisecond)
			if visits != c.visits || p.allowMerge() != (visits == 100) {
				t.Errorf("%+v: %d visits, and a merge is allowed: %v", c, visits, p.allowMerge())
			}
		})
	}
}
