package embedded

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline"
)

// purgeRequest gives the offsets of the records to remove, by partition, as "topic-number".
type purgeRequest map[string][]int64

// servePurge removes from the broker's files the records of every player who has been
// forgotten, those that have expired, and the snapshots that have been replaced. It conceals those players in the configs.
// It answers warehouse.PurgeBroker.
func (f *Folder) servePurge(w http.ResponseWriter, r *http.Request) {
	log, err := f.openLog(r.Context(), r.URL.Query().Get("prefix"))
	if log == nil && err == nil {
		http.NotFound(w, r)
		return
	}
	if err == nil {
		defer log.Close()
		expired, _ := time.Parse(time.RFC3339, r.URL.Query().Get("expired")) // or else none has
		err = f.purge(r.Context(), log, expired)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// openLog connects to the folder's own broker. It returns nil if that has no such topics.
func (f *Folder) openLog(ctx context.Context, prefix string) (*pipeline.Log, error) {
	if len(f.glob("kafka/partitions/"+prefix+"-events-0")) == 0 {
		return nil, nil
	}
	kafka := f.KafkaConfig()
	kafka.Prefix = prefix
	return pipeline.OpenLog(ctx, kafka, f.logger)
}

func (f *Folder) purge(ctx context.Context, log *pipeline.Log, expired time.Time) error {
	request, err := unwantedRecords(ctx, log, expired)
	if err == nil {
		err = request.addDeleted(ctx, log.Snapshots)
	}
	var concealed map[pipeline.Place][]byte
	if err == nil {
		concealed, err = log.ConcealedRecords(ctx)
	}
	if err == nil {
		err = f.broker.purge(request, concealed)
	}
	if damaged := f.damagedFiles(); err == nil && len(damaged) > 0 {
		return fmt.Errorf("damaged files cannot be rewritten, and may hold what was to be erased: delete %s", strings.Join(damaged, " and "))
	}
	return err
}

func unwantedRecords(ctx context.Context, log *pipeline.Log, expired time.Time) (purgeRequest, error) {
	partitions, err := log.Events.Partitions(ctx)
	if err != nil {
		return nil, err
	}
	finished := slices.Repeat([]int64{math.MaxInt64}, partitions)
	for _, group := range eventReaders {
		positions, err := log.Events.Positions(ctx, group)
		if err != nil {
			return nil, err
		}
		for partition := range finished {
			finished[partition] = min(finished[partition], positions[partition].Offset)
		}
	}
	var e events.Event
	erased := purgeRequest{}
	for partition := range partitions {
		name := fmt.Sprint(log.Events.Name, "-", partition)
		err := log.Events.Scan(ctx, partition, func(batch *pipeline.Batch) error {
			for i := range batch.Records {
				record := &batch.Records[i]
				record.Condition = pipeline.Unconditional // a void record is theirs too
				var unwanted bool
				switch verdict, reject := log.Classify(&e, partition, record); {
				case verdict == pipeline.Erased: // the marker of an erasure is empty, and stays
					unwanted = len(record.Key)+len(record.Value) > 0
				case record.Offset >= finished[partition]:
				case verdict == pipeline.Invalid:
					unwanted = reject.ReceivedAt.Before(expired)
				default:
					unwanted = e.Time.Before(expired) && e.Type != events.Alias && e.Player != events.SystemPlayer
				}
				if unwanted {
					erased[name] = append(erased[name], record.Offset)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return erased, nil
}

// addDeleted lists the records of a compacted topic that a later one with no value has deleted.
func (request purgeRequest) addDeleted(ctx context.Context, topic *pipeline.Topic) error {
	partitions, err := topic.Partitions(ctx)
	for partition := 0; partition < partitions && err == nil; partition++ {
		name, live := fmt.Sprint(topic.Name, "-", partition), map[string][]int64{}
		err = topic.Scan(ctx, partition, func(batch *pipeline.Batch) error {
			for _, record := range batch.Records {
				if key := string(record.Key); len(record.Value) > 0 {
					live[key] = append(live[key], record.Offset)
				} else {
					request[name] = append(request[name], live[key]...)
					delete(live, key)
				}
			}
			return nil
		})
	}
	return err
}

// purge removes from the files the records listed, and all that has been trimmed. It gives some others new values.
func (b *Broker) purge(request purgeRequest, values map[pipeline.Place][]byte) error {
	if b.unsaved.Load() { // Trim would do nothing
		if err := b.restart(func() error { return nil }); err != nil {
			return err
		}
	}
	b.Trim(pipeline.Reach)
	return b.restart(func() error {
		partitions, err := os.ReadDir(b.partitionsDir())
		if err != nil {
			return err
		}
		for _, partition := range partitions {
			r := removal{offsets: slices.Sorted(slices.Values(request[partition.Name()])), values: map[int64][]byte{}}
			for place, value := range values {
				if fmt.Sprint(place.Topic, "-", place.Partition) == partition.Name() {
					r.values[place.Offset] = value
				}
			}
			if err := rewritePartition(filepath.Join(b.partitionsDir(), partition.Name()), r); err != nil {
				return err
			}
		}
		return nil
	})
}
