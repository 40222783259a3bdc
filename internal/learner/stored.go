package learner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/pipeline"
)

// storedSnapshots is the chunks that a partition of the snapshots topic holds.
type storedSnapshots map[snapshotID]map[int][]byte

// readSnapshots keeps only the numbers of chunks from before an epoch, which is enough to delete them.
func readSnapshots(ctx context.Context, log *pipeline.Log, partition int, epoch int64) (storedSnapshots, error) {
	stored := storedSnapshots{}
	err := log.Snapshots.Scan(ctx, partition, func(batch *pipeline.Batch) error {
		for _, r := range batch.Records {
			id, chunk, ok := parseKey(r.Key)
			if ok && stored[id] == nil {
				stored[id] = map[int][]byte{}
			}
			switch {
			case !ok:
			case len(r.Value) == 0:
				delete(stored[id], chunk)
			case id.epoch < epoch:
				stored[id][chunk] = nil
			default:
				stored[id][chunk] = bytes.Clone(r.Value)
			}
		}
		return nil
	})
	return stored, err
}

func (stored storedSnapshots) complete(id snapshotID) bool {
	chunks := stored[id]
	for chunk := range len(chunks) {
		if chunks[chunk] == nil {
			return false
		}
	}
	return len(chunks) > 0 && chunks[len(chunks)-1][0] == lastChunk
}

// best returns the highest complete snapshot that is of use under these rules.
func (stored storedSnapshots) best(rules bandit.Rules) (best snapshotID, found bool) {
	for id := range stored {
		if id.rules == rules.Fingerprint() && stored.complete(id) && (!found || id.compare(best) > 0) {
			best, found = id, true
		}
	}
	return best, found
}

// keys lists the records up to an epoch. Later ones are of a rebuild in progress.
func (stored storedSnapshots) keys(epoch int64) (keys [][]byte) {
	for id, chunks := range stored {
		for chunk := range maps.Keys(chunks) {
			if id.epoch <= epoch {
				keys = append(keys, id.key(chunk))
			}
		}
	}
	return keys
}

// load decodes a complete snapshot, and lets go of each chunk as it does.
func (stored storedSnapshots) load(id snapshotID, rules bandit.Rules) (*state, error) {
	s := newState(id.partition, id.epoch, rules)
	s.next, s.snapshots.offset = id.offset, id.offset
	var rest []byte
	for chunks, chunk := stored[id], 0; chunk < len(chunks); chunk++ {
		rest, chunks[chunk] = append(rest, chunks[chunk][1:]...), nil
		for len(rest) > 0 {
			d := decoder{data: rest}
			p, err := d.player()
			if errors.Is(err, errDamaged) && chunk+1 < len(chunks) {
				break // the player goes on in the next chunk
			}
			if err != nil {
				return nil, fmt.Errorf("load snapshot %s: %w", id.key(0), err)
			}
			s.add(p)
			rest = d.data
		}
	}
	return s, nil
}
