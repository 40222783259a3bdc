package app

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

func TestTheHeapsGoalIsSetAgainWithoutWaitingForACollection(t *testing.T) {
	paceCollector()
	kept := make([]byte, leastHeap/2)
	runtime.GC()
	goal := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}, {Name: "/gc/heap/live:bytes"}}
	debug.SetGCPercent(2000) // as is right for a small heap
	for range 1000 {
		time.Sleep(10 * time.Millisecond)
		metrics.Read(goal)
		if bytes := goal[0].Value.Uint64(); bytes > leastHeap*9/10 && bytes < 3*goal[1].Value.Uint64() {
			return
		}
	}
	t.Errorf("the goal is %d bytes, with %d kept", goal[0].Value.Uint64(), len(kept))
	runtime.KeepAlive(kept)
}
