package warehouse

import (
	"context"
	"io"
	"iter"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"
)

// InsertArrow durably stores records of one schema, whose fields are named after a table's columns.
func (s *Store) InsertArrow(ctx context.Context, table string, records ...arrow.Record) error {
	l := s.layout.Load()
	split, err := l.split(table, records)
	if err != nil {
		return err
	}
	return onEach(l.everyShard(ctx), func(shard int, there context.Context) error {
		return s.insertArrow(there, l.local(table), split[shard])
	})
}

func (s *Store) insertArrow(ctx context.Context, table string, records []arrow.Record) error {
	if len(records) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, insertTimeout)
	defer cancel()
	reader, writer := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		writer.CloseWithError(writeArrow(writer, records))
	}()
	err := s.InsertFormat(ctx, "ArrowStream", "INSERT INTO "+table, reader)
	_ = reader.Close()
	<-written
	return err
}

func writeArrow(w io.Writer, records []arrow.Record) error {
	stream := ipc.NewWriter(w, ipc.WithSchema(records[0].Schema()))
	for _, record := range records {
		if err := stream.Write(record); err != nil {
			return err
		}
	}
	return stream.Close()
}

// QueryArrow streams a query's result to visit. A record is valid only during the call, unless it is retained.
func (s *Store) QueryArrow(ctx context.Context, visit func(arrow.Record) error, query string, args ...any) error {
	return s.queryArrow(ctx, memory.DefaultAllocator, visit, query, args...)
}

func (s *Store) queryArrow(ctx context.Context, room memory.Allocator, visit func(arrow.Record) error, query string, args ...any) error {
	result, err := s.QueryFormat(ctx, "ArrowStream", query, args...)
	if err != nil {
		return err
	}
	defer result.Close()
	records, err := ipc.NewReader(result, ipc.WithAllocator(room))
	if err != nil {
		return err
	}
	defer records.Release()
	for records.Next() {
		if err := visit(records.Record()); err != nil {
			return err
		}
	}
	return records.Err()
}

// QueryShards is QueryArrow of each shard's own rows in turn, with the records in some memory. That spares one shard from
// gathering the rest. It suits a query of tables, not views, whose rows need no order and no sum across shards.
func (s *Store) QueryShards(ctx context.Context, room memory.Allocator, visit func(arrow.Record) error, query string, args ...any) error {
	return s.askShards(ctx, query, args, func(there context.Context, query string, args []any) error {
		return s.queryArrow(there, room, visit, query, args...)
	})
}

// Column returns a record's column. It panics if the query does not give one of that name and type.
func Column[A arrow.Array](r arrow.Record, name string) A {
	return r.Column(r.Schema().FieldIndices(name)[0]).(A)
}

// Elements returns the elements of all the arrays in a column.
func Elements[A arrow.Array](r arrow.Record, name string) A {
	return Column[*array.List](r, name).ListValues().(A)
}

// Span yields the positions of row i's elements.
func Span(list *array.List, i int) iter.Seq[int] {
	return func(yield func(int) bool) {
		start, end := list.ValueOffsets(i)
		for j := start; j < end && yield(int(j)); j++ {
		}
	}
}
