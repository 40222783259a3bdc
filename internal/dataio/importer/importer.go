// Package importer sends files to the log: events as JSON or as a table, and
// tables with a row for each player. It streams, and importing a file again
// changes nothing.
package importer

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/questlog/questlog/internal/dataio/table"
	"github.com/questlog/questlog/pipeline"
)

// Options say how to read files. The zero value reads events, and leaves to
// each file what it can show for itself.
type Options struct {
	// Format, if set, reads the export of another tool. Map overrules it.
	Format *Format
	// Map gives, for a field of an event, the column or JSON path that holds it.
	Map map[string]string
	// Set gives fields that every event gets, unless it has a value of its own.
	Set map[string]string
	// Ignore lists columns, or fields and paths of JSON events, to leave out.
	Ignore []string

	// With an Experiment, a file is a table of players, and Player and Variant name its columns.
	Experiment, Player, Variant string
	// Combine gives, by column, the rule for a player who has several rows; under "" for all others.
	Combine map[string]Rule

	Sheet, Encoding string
	Decimal         table.Mark
	Dates           table.DateStyle
	// Zone applies to times that have no offset. Nil is UTC.
	Zone *time.Location
}

// reshapes reports whether a JSON record is to be stored otherwise than it is written.
func (o Options) reshapes() bool { return o.Format != nil || len(o.Map)+len(o.Set)+len(o.Ignore) > 0 }

// Importer imports files one after another.
type Importer struct {
	Log   *pipeline.Log
	Store *pipeline.Store
	Options

	// OnReject, if set, is told of each refused record.
	OnReject func(source, reason string)
	// OnRead, if set, is told how far a pass over the file has come. A table
	// takes several passes. The size is -1 if it is not known.
	OnRead func(stage string, read, size int64)
}

// Summary counts what became of a file's records.
type Summary struct {
	// Sent were acknowledged by Kafka, and Rejected went to rejects.
	Sent, Rejected int
	// Switches are the rows among Sent that put a player in a further variant.
	Switches int
	// Unchanged rows of a player table equal what is stored already.
	Unchanged int
	// Forgotten records belong to a player who was erased, and are left out.
	Forgotten int
	// Notes tell what was assumed or passed over.
	Notes []string
}

// Import sends what src holds, under a name that rejects will show. A bad record
// is counted, and is no error, except in a table of players, of which nothing is then sent.
// After an error the Summary counts what was sent
// before it. Call Log.Settle to wait until all is stored and learned from.
func (im *Importer) Import(ctx context.Context, name string, src io.Reader) (Summary, error) {
	if err := im.Log.ReadNotices(ctx); err != nil {
		return Summary{}, err
	}
	out := newSender(ctx, im, name)
	err := im.readAll(ctx, newInput(ctx, src, im.OnRead), out)
	if closeErr := out.close(); err == nil {
		err = closeErr
	}
	if err == nil && out.Sent+out.Rejected+out.Unchanged+out.Forgotten == 0 {
		err = errors.New("the file has no records")
	}
	if err != nil {
		return out.Summary, fmt.Errorf("%s: %w", name, im.withAdvice(err))
	}
	return out.Summary, nil
}

// readAll reads a file, or each file in a zip archive.
func (im *Importer) readAll(ctx context.Context, in *input, out *sender) error {
	defer in.close()
	files, err := in.archived()
	switch {
	case err != nil:
		return err
	case files == nil:
		return im.read(ctx, in, out)
	case im.Experiment != "" && len(files) > 1:
		return fmt.Errorf("the archive holds %d files, such as %q and %q: unpack it, and name the table", len(files), files[0].Name, files[1].Name)
	}
	archive := out.name
	for _, file := range files {
		out.startFile(archive + "/" + file.Name)
		if err := im.readMember(ctx, file, out); err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	return nil
}

func (im *Importer) readMember(ctx context.Context, file *zip.File, out *sender) error {
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	in := newInput(ctx, content, im.OnRead)
	defer in.close()
	if err := im.read(ctx, in, out); !errors.Is(err, table.ErrEmpty) {
		return err
	}
	return nil
}

func (im *Importer) read(ctx context.Context, in *input, out *sender) error {
	if im.Experiment == "" {
		return importEvents(in, im.Options, out)
	}
	isJSON, err := in.holdsJSON(im.Encoding)
	switch {
	case err != nil:
		return err
	case isJSON:
		return errors.New("--experiment is for a table of players in CSV, TSV or xlsx, and this file is JSON: leave it out to import events")
	}
	return importPlayers(ctx, in, im, out)
}

func importEvents(in *input, opts Options, to sink) error {
	out := &numberer{sink: to}
	isJSON, err := in.holdsJSON(opts.Encoding)
	switch {
	case err != nil:
		return err
	case isJSON:
		err = importJSON(in, opts, out)
	case opts.Format != nil:
		err = importFormatTable(in, opts, out)
	default:
		err = importEventTable(in, opts, out)
	}
	return cmp.Or(err, out.finish())
}

// withAdvice adds the flag that would settle err, if there is one.
func (o Options) withAdvice(err error) error {
	var (
		number  *table.AmbiguousNumberError
		date    *table.AmbiguousDateError
		sheets  *table.SheetChoiceError
		missing *table.MissingColumnsError
		twice   *table.RepeatedColumnError
	)
	switch {
	case errors.Is(err, table.ErrNotUTF8):
		return fmt.Errorf("%w, or name its encoding, as in --encoding windows-1252", err)
	case errors.As(err, &twice):
		return fmt.Errorf("%w, or leave both out with --ignore", err)
	case errors.As(err, &number):
		return fmt.Errorf("%w: pass --decimal point or --decimal comma", err)
	case errors.As(err, &date):
		return fmt.Errorf("%w: pass --dates day-first, month-first or serial, or write the year first", err)
	case errors.As(err, &sheets):
		return fmt.Errorf("%w: choose one with --sheet", err)
	case errors.As(err, &missing) && o.Experiment != "":
		return fmt.Errorf("%w. Name two of them with --player and --variant", err)
	case errors.As(err, &missing) && o.Format == nil:
		return fmt.Errorf("%w. Events need a type, a time and a player: name their columns with --map FIELD=COLUMN. "+
			"For a table with a row per player, pass --experiment, --player and --variant", err)
	}
	return err
}
