package app

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// leastHeap is the size below which the heap is not collected. A service keeps little and makes much garbage,
// so by Go's default it would collect many times a second.
const leastHeap = 256 << 20

// collectSeldom sets that for the whole process, unless GOGC is set. GOMEMLIMIT still holds.
var collectSeldom = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
})

// paceCollector sets the goal of the next collection, and is called again after it.
func paceCollector() {
	const goLeastHeap = 4 << 20 // which Go also scales by the percentage
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(live)
	kept := live[0].Value.Uint64() + live[1].Value.Uint64() + live[2].Value.Uint64()
	debug.SetGCPercent(max(100, int(100*leastHeap/max(kept, goLeastHeap))-100))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
