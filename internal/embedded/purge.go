package embedded

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline"
)

// purgePath is where the holder takes a purgeRequest, on ClickHouse's port and with the owner's password.
const purgePath = "/" + databaseName + "/purge"

// purgeRequest gives the offsets of the records to remove, by partition, as "topic-number".
type purgeRequest map[string][]int64

// Purge removes from the broker's files the records of every player who has been forgotten, and the
// snapshots that have been replaced. Call it once every consumer has passed the erasure. It may be repeated.
func (f *Folder) Purge(ctx context.Context, log *pipeline.Log) error {
	request, err := erasedRecords(ctx, log)
	if err == nil {
		err = f.sendPurge(ctx, request)
	}
	if err != nil {
		return fmt.Errorf("erase from the embedded broker's files: %w", err)
	}
	if damaged := f.damagedFiles(); len(damaged) > 0 {
		return fmt.Errorf("damaged files cannot be rewritten, and may hold what was to be erased: delete %s", strings.Join(damaged, " and "))
	}
	return nil
}

func erasedRecords(ctx context.Context, log *pipeline.Log) (purgeRequest, error) {
	partitions, err := log.Events.Partitions(ctx)
	if err != nil {
		return nil, err
	}
	var e events.Event
	erased := purgeRequest{}
	for partition := range partitions {
		name := fmt.Sprint(log.Events.Name, "-", partition)
		err := log.Events.Scan(ctx, partition, func(batch *pipeline.Batch) error {
			for i := range batch.Records {
				record := &batch.Records[i]
				record.Condition = pipeline.Unconditional // a void record is theirs too
				verdict, _ := log.Classify(&e, partition, record)
				// The marker of an erasure is empty, and stays.
				if verdict == pipeline.Erased && len(record.Key)+len(record.Value) > 0 {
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

func (f *Folder) sendPurge(ctx context.Context, purge purgeRequest) error {
	body, err := json.Marshal(purge)
	if err != nil {
		return err
	}
	url := strings.TrimSuffix(f.ClickHouse, "/"+databaseName) + purgePath
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNoContent {
		return nil
	}
	cause, _ := io.ReadAll(response.Body) // the status has said that it failed
	return errors.New(strings.TrimSpace(string(cause)))
}

func (b *Broker) servePurge(w http.ResponseWriter, r *http.Request) {
	var request purgeRequest
	err := json.NewDecoder(r.Body).Decode(&request)
	if err == nil {
		err = b.purge(request)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// purge removes from the files the records listed, and all that has been trimmed.
func (b *Broker) purge(request purgeRequest) error {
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
			offsets := slices.Sorted(slices.Values(request[partition.Name()]))
			if err := rewritePartition(filepath.Join(b.partitionsDir(), partition.Name()), offsets); err != nil {
				return err
			}
		}
		return nil
	})
}
