package app

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// leastHeap is the size below which the heap is not collected. A service keeps little and makes much garbage,
// so by Go's default it would collect many times a second.
const leastHeap = 256 << 20

// CollectSeldom sets that for the whole process, unless GOGC is set. GOMEMLIMIT still holds.
var CollectSeldom = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
})

// paceEvery is less than the time that it takes to allocate half of leastHeap.
const paceEvery = 50 * time.Millisecond

// paceCollector keeps Go's percentage in step with what the last collection kept. It goes by the clock, because a
// cleanup runs late on busy cores, and until then the high percentage for a small heap would apply to a large one.
func paceCollector() {
	read := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(read)
	percent := percentFor(read[1].Value.Uint64() + read[2].Value.Uint64() + read[3].Value.Uint64())
	if uint64(percent) != read[0].Value.Uint64() {
		debug.SetGCPercent(percent)
	}
	time.AfterFunc(paceEvery, paceCollector)
}

// percentFor returns by how much a heap may grow after a collection that kept so many bytes.
func percentFor(kept uint64) int {
	const goLeastHeap = 4 << 20 // which Go also scales by the percentage
	return max(100, int(100*leastHeap/max(kept, goLeastHeap))-100)
}
