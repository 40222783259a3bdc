package embedded

import (
	"context"
	"time"

	"github.com/questlog/questlog/pipeline"
)

const trimEvery = 2 * time.Second

// trimLoop bounds the log, which the broker reads whole when it restarts after a crash.
func (b *Broker) trimLoop(ctx context.Context) {
	for pipeline.Sleep(ctx, trimEvery) == nil {
		b.Trim(pipeline.Reach)
	}
}

// Trim deletes the snapshots that have been replaced, and the events that are in
// ClickHouse and in a snapshot, except the last keep of those in each partition,
// which a reader may look back over. Unlike retention by time it never takes one
// that has not been read.
func (b *Broker) Trim(keep int64) {
	b.trim("snapshots", 0, pipeline.SnapshotGroup)
	b.trim("events", keep, append([]pipeline.Group{pipeline.SnapshotGroup}, pipeline.EventGroups...)...)
}

// trim deletes what every group has finished with, less the last keep.
func (b *Broker) trim(topic string, keep int64, groups ...pipeline.Group) {
	topic = pipeline.DefaultPrefix + "-" + topic
	for _, partition := range b.cluster.PartitionInfos(topic) {
		below := partition.HighWatermark - 1 // an empty partition would restart at offset 0
		for _, group := range groups {
			info := b.cluster.GroupInfo(pipeline.DefaultPrefix + "-" + string(group))
			if info == nil {
				return
			}
			below = min(below, info.Commits[topic][partition.Partition].Offset-keep)
		}
		if below > partition.LogStartOffset {
			_ = b.DeleteRecords(topic, int(partition.Partition), below) // the next round tries again
		}
	}
}

// DeleteRecords deletes a partition's records below an offset, as retention would, read or not.
func (b *Broker) DeleteRecords(topic string, partition int, below int64) error {
	return b.cluster.DeleteRecords(topic, int32(partition), below)
}
