package embedded

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// kfake keeps a partition in a folder of segments. N.dat holds record batches as Kafka
// sends them, and N.idx an entry of fixed size for each. When it stops it writes
// snapshot.json, and without that it works out the partition's state from the segments.
const (
	indexEntrySize = 15
	// A batch's length counts what follows lengthEnd, and its checksum what follows checksumEnd.
	lengthEnd, checksumEnd = 12, 21

	compressionBits, controlBit = 0x07, 0x20
)

func (b *Broker) partitionsDir() string { return filepath.Join(b.dir, "partitions") }

// removal is what must leave the files of one partition.
type removal struct {
	// start is where the partition starts. kfake deletes only whole segments, so the first may still hold earlier records.
	start int64
	// offsets are in order.
	offsets []int64
	// values replace those of the records at some offsets.
	values map[int64][]byte
}

// rewritePartition takes records out of a stopped cluster's files. Those that stay keep their
// offsets, as in a compacted topic. Each file is replaced whole, or else left as it was.
func rewritePartition(dir string, r removal) error {
	var snapshot struct {
		Start    *int64 `json:"log_start_offset"`
		Segments []struct {
			Base int64 `json:"base_offset"`
		}
	}
	snapshotPath := filepath.Join(dir, "snapshot.json")
	data, err := os.ReadFile(snapshotPath)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &snapshot); err != nil || snapshot.Start == nil {
		return errors.Join(fmt.Errorf("%s does not say where it starts", dir), err)
	}
	// A crash may have left a half-written copy, with the records of someone who was forgotten since.
	work := filepath.Join(dir, "rewriting")
	if err := errors.Join(os.RemoveAll(work), os.Mkdir(work, 0o700), os.Remove(snapshotPath)); err != nil {
		return err
	}
	defer os.RemoveAll(work)
	r.start = *snapshot.Start
	for _, segment := range snapshot.Segments {
		if segment.Base < r.start || len(r.offsets)+len(r.values) > 0 {
			if err := r.rewriteSegment(filepath.Join(dir, fmt.Sprint(segment.Base, ".dat")), work); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r removal) rewriteSegment(path, work string) error {
	old, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) { // the disk refused its first batch
		return nil
	} else if err != nil {
		return err
	}
	fresh, trimmed, err := r.from(old)
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	if slices.Equal(fresh, old) {
		return nil
	}
	if err := replaceFile(path, fresh, work); err != nil || trimmed == 0 {
		return err
	}
	indexPath := strings.TrimSuffix(path, ".dat") + ".idx"
	index, err := os.ReadFile(indexPath)
	if err != nil {
		return err
	}
	return replaceFile(indexPath, index[min(trimmed*indexEntrySize, len(index)):], work)
}

// from returns what is left of a segment, and how many batches have gone from its start.
func (r removal) from(segment []byte) (left []byte, trimmed int, err error) {
	for len(segment) > 0 {
		var batch kmsg.RecordBatch
		if err := batch.ReadFrom(segment); err != nil {
			return nil, 0, err
		}
		segment = segment[lengthEnd+batch.Length:]
		if batch.FirstOffset+int64(batch.LastOffsetDelta) < r.start {
			trimmed++
			continue
		}
		if err := r.apply(&batch); err != nil {
			return nil, 0, err
		}
		left = batch.AppendTo(left)
	}
	return left, trimmed, nil
}

// apply takes records out of a batch, which may be left with none. The batch ends where it did, so that no
// offset is used again. It begins no earlier than the partition, which after a crash starts at its first batch.
func (r removal) apply(batch *kmsg.RecordBatch) error {
	first, last := batch.FirstOffset, batch.FirstOffset+int64(batch.LastOffsetDelta)
	next, _ := slices.BinarySearch(r.offsets, first)
	untouched := first >= r.start && (next == len(r.offsets) || r.offsets[next] > last)
	for offset := range r.values {
		untouched = untouched && (offset < first || offset > last)
	}
	if untouched || batch.Attributes&controlBit != 0 {
		return nil
	}
	records, err := kfake.BatchRecords(*batch)
	if err != nil {
		return err
	}
	batch.FirstOffset = max(first, r.start)
	batch.LastOffsetDelta = int32(last - batch.FirstOffset)
	batch.Attributes &^= compressionBits
	batch.Records, batch.NumRecords = nil, 0
	for _, record := range records {
		offset := first + int64(record.OffsetDelta)
		if _, listed := slices.BinarySearch(r.offsets, offset); listed || offset < r.start {
			continue
		}
		if value, replaced := r.values[offset]; replaced {
			record.Value = value
		}
		record.OffsetDelta, record.Length = int32(offset-batch.FirstOffset), 0
		record.Length = int32(len(record.AppendTo(nil)) - 1) // a length of 0 takes one byte
		batch.Records = record.AppendTo(batch.Records)
		batch.NumRecords++
	}
	encoded := batch.AppendTo(nil)
	batch.Length = int32(len(encoded) - lengthEnd)
	batch.CRC = checksumOf(encoded)
	return nil
}

// readSegment passes visit each record, and returns the length of the batches that are whole. After a crash the last may not be.
func readSegment(segment []byte, visit func(offset int64, value []byte)) (whole int) {
	for batch := new(kmsg.RecordBatch); batch.ReadFrom(segment[whole:]) == nil; whole += lengthEnd + int(batch.Length) {
		records, err := kfake.BatchRecords(*batch)
		if err != nil || batch.CRC != checksumOf(segment[whole:][:lengthEnd+batch.Length]) {
			break
		}
		for _, record := range records {
			visit(batch.FirstOffset+int64(record.OffsetDelta), record.Value)
		}
	}
	return whole
}

func checksumOf(batch []byte) int32 {
	return int32(crc32.Checksum(batch[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
}

// replaceFile is WriteWhole of some bytes.
func replaceFile(path string, data []byte, work string) error {
	return WriteWhole(path, work, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}
