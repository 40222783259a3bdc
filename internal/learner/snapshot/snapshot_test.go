package snapshot_test

import (
	"bytes"
	"fmt"
	"sync"
	"testing"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/learner/snapshot"
	. "github.com/questlog/questlog/internal/learner/state/statetest"
	"github.com/questlog/questlog/internal/learner/store"
	"github.com/questlog/questlog/internal/learner/store/storetest"
	"github.com/questlog/questlog/pipeline"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

const players, size = 2000, 16_000

var logOnce struct {
	sync.Once
	events []*events.Event
}

func played(t *testing.T) []*events.Event {
	logOnce.Do(func() { logOnce.events = Log(t, 1, players, size) })
	return logOnce.events
}

func openTopic(t *testing.T) *pipeline.Topic {
	log, err := pipeline.OpenLog(t.Context(), embeddedtest.Kafka(t), embeddedtest.Logger(t))
	Must(t, err)
	t.Cleanup(log.Close)
	return log.Snapshots
}

// owner is one learner's hold on the partition.
type owner struct {
	*store.Partition
	t     *testing.T
	topic *pipeline.Topic
	last  *snapshot.Manifest
}

func newOwner(t *testing.T, topic *pipeline.Topic) *owner {
	p, _ := storetest.Open(t, t.TempDir())
	return &owner{Partition: p, t: t, topic: topic}
}

// save folds so many events in all, writes a snapshot, and returns the bytes that took.
func (o *owner) save(next int) int {
	storetest.Fold(o.t, o.Partition, played(o.t)[:next])
	before, _ := contents(o.t, o.topic)
	var err error
	o.last, err = snapshot.Replace(o.t.Context(), o.topic, o.Partition, o.last)
	Must(o.t, err)
	after, _ := contents(o.t, o.topic)
	return after - before
}

// contents returns the bytes ever written to the topic, and the values that compaction would leave.
func contents(t *testing.T, topic *pipeline.Topic) (written int, live []byte) {
	values := map[string][]byte{}
	Must(t, topic.Scan(t.Context(), 0, func(batch *pipeline.Batch) error {
		for _, r := range batch.Records {
			written, values[string(r.Key)] = written+len(r.Key)+len(r.Value), bytes.Clone(r.Value)
		}
		return nil
	}))
	for _, value := range values {
		live = append(live, value...)
	}
	return written, live
}

// restored returns a new owner with the best snapshot, and whether the topic holds more than that.
func restored(t *testing.T, topic *pipeline.Topic) (o *owner, more bool) {
	t.Helper()
	listing, err := snapshot.List(t.Context(), topic, 0)
	Must(t, err)
	best := listing.Best(storetest.Lineage, pipeline.Bounds{End: size})
	if best == nil {
		t.Fatal("no snapshot is whole")
	}
	o = newOwner(t, topic)
	Must(t, snapshot.Restore(t.Context(), topic, best, o.Partition))
	o.last = snapshot.Last(o.Partition)
	return o, listing.HoldsMore(best, 0)
}

func TestASnapshotHoldsOneOffsetWhileTheFoldGoesOn(t *testing.T) {
	t.Parallel()
	o, log := newOwner(t, openTopic(t)), played(t)
	storetest.Fold(t, o.Partition, log[:size/2])
	var folding sync.WaitGroup
	folding.Go(func() {
		for next := size / 2; next <= size; next += 10 {
			storetest.Fold(t, o.Partition, log[:next])
		}
	})
	_, err := snapshot.Replace(t.Context(), o.topic, o.Partition, nil)
	folding.Wait()
	Must(t, err)
	next, _ := restored(t, o.topic)
	storetest.Want(t, next.Partition, Fold(log[:next.Progress().Next]))
}

func TestLaterSnapshotsWriteWhatChangedAndAnyOwnerGoesOnFromThem(t *testing.T) {
	t.Parallel()
	o := newOwner(t, openTopic(t))
	whole := o.save(size - 1000)
	for next := size - 800; next <= size; next += 200 {
		if written := o.save(next); written > whole/10 {
			t.Errorf("200 more events took %d bytes, and all the players %d", written, whole)
		}
		successor, more := restored(t, o.topic)
		if storetest.Want(t, successor.Partition, Fold(played(t)[:next])); more {
			t.Error("records that were replaced are still there")
		}
		if next%400 == 0 {
			o = successor
		}
	}
}

func TestAnErasureRewritesOneRange(t *testing.T) {
	t.Parallel()
	const gone = "p1234"
	o := newOwner(t, openTopic(t))
	whole := o.save(size - 200)
	o.save(size)
	if _, live := contents(t, o.topic); !bytes.Contains(live, []byte(gone)) {
		t.Fatal("the player is in no snapshot to begin with")
	}
	storetest.Erase(t, o.Partition, gone)
	if written := o.save(size); written > whole/20 {
		t.Errorf("the erasure took %d bytes, and all the players %d", written, whole)
	}
	if _, live := contents(t, o.topic); bytes.Contains(live, []byte(gone)) || len(o.Progress().Purge) > 0 {
		t.Error("the player is still in a snapshot")
	}
	want := Fold(played(t))
	delete(want, gone)
	successor, _ := restored(t, o.topic)
	storetest.Want(t, successor.Partition, want)
}

func TestUnfinishedAndStaleSnapshotsArePassedOverAndThenDeleted(t *testing.T) {
	t.Parallel()
	topic := openTopic(t)
	stale, current := newOwner(t, topic), newOwner(t, topic)
	current.save(300)
	current.save(600)
	storetest.Fold(t, stale.Partition, played(t)[:100])
	Must(t, snapshot.Add(t.Context(), topic, stale.Partition))
	_, err := topic.Produce(t.Context(), 0, pipeline.Record{Key: []byte("v3/0/abc/0"), Value: []byte("of a learner that was killed")})
	Must(t, err)
	Must(t, snapshot.Roll(t.Context(), topic, 0))
	successor, more := restored(t, topic)
	if storetest.Want(t, successor.Partition, Fold(played(t)[:600])); !more {
		t.Error("the others were not noticed")
	}
	successor.save(700)
	if _, more := restored(t, topic); more {
		t.Error("the others were not deleted")
	}
}

func TestTwoWritersWhoEachBuildOnOneSnapshotLeaveAWholeOne(t *testing.T) {
	t.Parallel()
	replaced := newOwner(t, openTopic(t))
	replaced.save(size - 1000)
	successor, _ := restored(t, replaced.topic)
	for round, o := range []*owner{successor, replaced, successor, successor, replaced} {
		storetest.Erase(t, o.Partition, fmt.Sprint("p", round)) // so that each deletes a range that the other shares
		o.save(size - 1000)
		if next, _ := restored(t, o.topic); next.Progress().Players != o.Progress().Players {
			t.Fatalf("round %d: %+v, want %+v", round, next.Progress(), o.Progress())
		}
	}
}
