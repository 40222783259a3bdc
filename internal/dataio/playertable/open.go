package playertable

import (
	"context"
	"errors"
	"fmt"

	"github.com/questlog/questlog/internal/dataio/source"
)

// withTable calls read with the table in a file, a zip archive or a folder. It returns the names of the documents beside it.
func withTable(ctx context.Context, file *source.File, encoding string, read func(*source.File) error) (passedOver []string, err error) {
	members, isCollection, err := file.Members()
	if err != nil {
		return nil, err
	}
	if !isCollection {
		return nil, withText(ctx, file, encoding, read)
	}
	var tables []source.Member
	for _, member := range members {
		if member.IsDocument() {
			passedOver = append(passedOver, member.Name)
		} else {
			tables = append(tables, member)
		}
	}
	switch len(tables) {
	case 0:
		return passedOver, errors.New("it holds no table")
	case 1:
		return passedOver, tables[0].Read(func(file *source.File) error { return withText(ctx, file, encoding, read) })
	}
	return passedOver, withParquet(ctx, read, func(add func(*source.File) error) error {
		for _, part := range tables {
			err := part.Read(func(file *source.File) error {
				if kind, err := file.Kind(encoding); err != nil || kind != source.Parquet {
					return fmt.Errorf("it holds %d files, such as %q and %q: name the one that is the table, unpacked if this is an archive", len(tables), tables[0].Name, tables[1].Name)
				}
				if err := add(file); err != nil {
					return fmt.Errorf("%s: %w", part.Name, err)
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// withText calls read with a file, in a form that the table's reader takes.
func withText(ctx context.Context, file *source.File, encoding string, read func(*source.File) error) error {
	switch kind, err := file.Kind(encoding); {
	case err != nil:
		return err
	case kind == source.JSON:
		return errors.New("--experiment is for a table of players in CSV, TSV, xlsx or Parquet, and this file is JSON: leave it out to import events")
	case kind == source.Parquet:
		return withParquet(ctx, read, func(add func(*source.File) error) error { return add(file) })
	}
	return read(file)
}

// withParquet calls read with one temporary table of the Parquet files that parts adds.
func withParquet(ctx context.Context, read func(*source.File) error, parts func(add func(*source.File) error) error) error {
	text, err := source.TemporaryFile()
	if err != nil {
		return err
	}
	defer text.Close()
	if err := parts(func(part *source.File) error { return part.WriteParquetAsCSV(text) }); err != nil {
		return err
	}
	return read(source.Open(ctx, text, nil))
}
