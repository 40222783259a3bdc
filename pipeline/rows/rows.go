// Package rows gathers Go values into the Arrow records that a store inserts.
package rows

import (
	"context"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/questlog/questlog/pipeline/warehouse"
)

// A Batch is rows on their way to a table.
type Batch[Row any] struct {
	table  string
	fields filling[Row]
	rows   int
}

// NewBatch returns an empty batch.
func NewBatch[Row any](table string, columns []Column[Row]) *Batch[Row] {
	return &Batch[Row]{table: table, fields: tuple("", columns).open()}
}

// Add copies some rows into the batch.
func (b *Batch[Row]) Add(rows ...Row) {
	b.fields.add(rows)
	b.rows += len(rows)
}

// Len counts the rows.
func (b *Batch[Row]) Len() int { return b.rows }

// Store inserts the rows durably, and empties the batch, which keeps its memory.
func (b *Batch[Row]) Store(ctx context.Context, store *warehouse.Store) error {
	if b.rows == 0 {
		return nil
	}
	b.rows = 0
	fields := b.fields.take()
	schema := arrow.NewSchema(fields.DataType().(*arrow.StructType).Fields(), nil)
	return store.InsertArrow(ctx, b.table, array.RecordFromStructArray(array.NewStructData(fields), schema))
}
