package bench

import (
	"testing"
	"time"

	"github.com/questlog/questlog/events"
)

// BenchmarkDecode validates one event of the mix, which every service does for every record.
func BenchmarkDecode(b *testing.B) {
	var mix [][]byte
	for _, data := range Telemetry(5000, 50) {
		mix = append(mix, data)
	}
	var e events.Event
	now := time.Now()
	for i := 0; b.Loop(); i++ {
		if err := e.Decode(mix[i%len(mix)], now); err != nil {
			b.Fatal(err)
		}
	}
}
