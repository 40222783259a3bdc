package embedded

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/questlog/questlog/pipeline"
)

const trimEvery = 2 * time.Second

// Trim bounds the log, which the broker reads whole when it starts. It deletes the
// snapshots that have been replaced, and the events that are in ClickHouse and in a
// snapshot, except the last keep of those in each partition, which a reader may look
// back over. Unlike retention by time it never takes one that has not been read.
func (b *Broker) Trim(keep int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// Commits that are not on disk could be forgotten, and their consumers would then find a gap.
	if b.cluster == nil || b.unsaved.Load() {
		return
	}
	for _, prefix := range prefixesIn(b.partitionsDir()) {
		b.trim(prefix, "snapshots", 0, pipeline.SnapshotGroup)
		b.trim(prefix, "events", keep, eventReaders...)
	}
}

const noticesSuffix = "-notices-0"

// Prefixes returns the --topic-prefix of each log in a data folder.
func Prefixes(dir string) []string { return prefixesIn(filepath.Join(dir, "kafka", "partitions")) }

func prefixesIn(partitionsDir string) []string {
	names, _ := fs.Glob(os.DirFS(partitionsDir), "*"+noticesSuffix) // the pattern is valid
	for i := range names {
		names[i] = strings.TrimSuffix(names[i], noticesSuffix)
	}
	return names
}

// trim deletes what every group has finished with, less the last keep.
func (b *Broker) trim(prefix, topic string, keep int64, groups ...pipeline.Group) {
	topic = prefix + "-" + topic
	for _, partition := range b.cluster.PartitionInfos(topic) {
		below := partition.HighWatermark - 1 // an empty partition would restart at offset 0
		for _, group := range groups {
			info := b.cluster.GroupInfo(prefix + "-" + string(group))
			if info == nil {
				return
			}
			below = min(below, info.Commits[topic][partition.Partition].Offset-keep)
		}
		if below > partition.LogStartOffset {
			_ = b.cluster.DeleteRecords(topic, partition.Partition, below) // the next round tries again
		}
	}
}

// DeleteRecords deletes a partition's records below an offset, as retention would, read or not.
func (b *Broker) DeleteRecords(topic string, partition int, below int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cluster == nil {
		return errors.New("the embedded broker is not running")
	}
	return b.cluster.DeleteRecords(topic, int32(partition), below)
}

// eventReaders must all have finished with an event before it is deleted.
var eventReaders = append([]pipeline.Group{pipeline.SnapshotGroup}, pipeline.EventGroups...)
