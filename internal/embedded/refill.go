package embedded

import (
	"context"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/events/columnar"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// refill stores again what the broker still has of event_log or reject_log, and says what may yet be missing.
func (f *Folder) refill(ctx context.Context, table brokenTable) (missing string, err error) {
	log, err := f.openLog(ctx, f.options.TopicPrefix)
	if log == nil {
		return table.lacks(0), err
	}
	defer log.Close()
	positions, err := log.Events.Positions(ctx, pipeline.IngestGroup)
	if err != nil {
		return "", err
	}
	r := replay{log: log, store: f.store, table: table.Name}
	for _, position := range positions {
		r.stored = append(r.stored, position.Offset)
	}
	before, err := r.count(ctx)
	if err != nil {
		return "", err
	}
	if err := r.run(ctx); err != nil {
		return "", err
	}
	after, err := r.count(ctx)
	if err != nil {
		return "", err
	}
	lost, known := table.rows()
	restored := max(after, before) - before
	if known && restored >= lost {
		return "", nil
	}
	// The broken parts may have held copies, so fewer rows may come back though none is missing. That is so if
	// nothing has left the log, unless the log is newer than the table: it then has fewer rows than the table had.
	if !r.trimmed && r.rows >= max(after, lost, 1) {
		return "", nil
	}
	return table.lacks(restored), nil
}

// replay stores again, in one table, all that ingest has stored from the records still in the log.
type replay struct {
	log   *pipeline.Log
	store *warehouse.Store
	table string
	// stored is how far ingest had come in each partition. It may go on meanwhile.
	stored []int64

	rows uint64
	// trimmed is true if some records have left the log.
	trimmed bool
}

// count counts the table's rows, less copies and those that ingest stores meanwhile.
func (r *replay) count(ctx context.Context) (rows uint64, err error) {
	err = r.store.QueryRow(ctx, "SELECT count() FROM {table:Identifier} FINAL WHERE offset < {stored:Array(Int64)}[partition + 1]",
		clickhouse.Named("table", r.table), clickhouse.Named("stored", r.stored)).Scan(&rows)
	return rows, err
}

func (r *replay) run(ctx context.Context) error {
	for partition := range r.stored {
		if err := r.log.Events.Scan(ctx, partition, func(batch *pipeline.Batch) error { return r.insert(ctx, batch) }); err != nil {
			return err
		}
		bounds, err := r.log.Events.PartitionBounds(ctx, partition)
		if err != nil {
			return err
		}
		r.trimmed = r.trimmed || bounds.Start > 0
	}
	return nil
}

func (r *replay) insert(ctx context.Context, batch *pipeline.Batch) error {
	var (
		e       events.Event
		valid   columnar.Batch
		rejects []*pipeline.Reject
	)
	for i := range batch.Records {
		record := &batch.Records[i]
		switch verdict, reject := r.log.Classify(&e, batch.Partition, record); {
		case record.Offset >= r.stored[batch.Partition]:
		case verdict == pipeline.Placed && r.table == "event_log":
			valid.Append(&e, batch.Partition, record.Offset)
		case verdict == pipeline.Invalid && r.table == "reject_log":
			rejects = append(rejects, reject)
		}
	}
	r.rows += uint64(valid.Len() + len(rejects))
	switch {
	case valid.Len() > 0:
		return r.store.InsertEvents(ctx, &valid)
	case len(rejects) > 0:
		return r.store.InsertRejects(ctx, rejects)
	}
	return nil
}
