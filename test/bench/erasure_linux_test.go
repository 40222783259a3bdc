package bench

import (
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/learner/snapshot"
	"github.com/questlog/questlog/internal/learner/state/statetest"
	"github.com/questlog/questlog/internal/learner/store"
	"github.com/questlog/questlog/internal/learner/store/storetest"
	"github.com/questlog/questlog/pipeline"
)

// BenchmarkErasure forgets players of a partition that has a quarter of a million, as each of the default four has of a million.
// It sets the bytes that one erasure writes, to the learner's disk and to Kafka, against those of a whole snapshot of that partition.
func BenchmarkErasure(b *testing.B) {
	const players = 250_000
	log, err := pipeline.OpenLog(b.Context(), embeddedtest.Kafka(b), embeddedtest.Logger(b))
	statetest.Must(b, err)
	defer log.Close()
	p, _ := storetest.Open(b, b.TempDir())
	var (
		e      events.Event
		offset int64
		ids    []string
	)
	for player, data := range QuestRounds(players, 0, 1) {
		statetest.Must(b, e.Decode(data, time.Now()))
		statetest.Must(b, p.Fold(offset+1, statetest.Erasures{}, statetest.MaxActive, func(batch *store.Batch) error { return batch.Apply(player, &e, offset) }))
		if offset++; offset%50_000 == 0 {
			statetest.Must(b, p.Save())
			ids = append(ids, player)
		}
	}
	var last *snapshot.Manifest
	save := func() {
		last, err = snapshot.Replace(b.Context(), log.Snapshots, p, last)
		statetest.Must(b, err)
	}
	statetest.Must(b, p.Persist())
	whole := written(b, save)
	for b.Loop() {
		var erasures []float64
		for _, id := range ids[:5] {
			erasures = append(erasures, written(b, func() {
				storetest.Erase(b, p, id)
				save()
			}))
		}
		b.ReportMetric(median(erasures)/whole, "x-snapshot")
		b.ReportMetric(median(erasures)/1e6, "MB")
	}
}

// written returns the bytes that this process writes for some work, and for the compactions that follow it.
func written(b *testing.B, work func()) float64 {
	self, err := procfs.Self()
	statetest.Must(b, err)
	onceQuiet := func() uint64 {
		for before := uint64(0); ; time.Sleep(300 * time.Millisecond) {
			now, err := self.IO()
			if statetest.Must(b, err); now.WChar-before < 10_000 {
				return now.WChar
			}
			before = now.WChar
		}
	}
	before := onceQuiet()
	work()
	return float64(onceQuiet() - before)
}
