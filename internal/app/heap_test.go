package app

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

func TestTheHeapsGoalIsSetAgainAfterEachCollection(t *testing.T) {
	paceCollector()
	debug.SetGCPercent(1)
	goal := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}}
	for range 1000 {
		runtime.GC()
		time.Sleep(10 * time.Millisecond)
		if metrics.Read(goal); goal[0].Value.Uint64() > leastHeap*9/10 {
			return
		}
	}
	t.Errorf("the goal is %d bytes", goal[0].Value.Uint64())
}
