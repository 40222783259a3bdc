// Package importer sends files to the log: events, and tables with a row for each
// player. It streams, and importing a file again changes nothing.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/questlog/questlog/internal/dataio/eventfile"
	"github.com/questlog/questlog/internal/dataio/mapping"
	"github.com/questlog/questlog/internal/dataio/playertable"
	"github.com/questlog/questlog/internal/dataio/source"
	"github.com/questlog/questlog/internal/dataio/table"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Importer imports files one after another.
type Importer struct {
	Log   *pipeline.Log
	Store *warehouse.Store
	// Events says how to read them, unless Players is set: each file is then a table of players.
	Events  eventfile.Options
	Players *playertable.Options

	// OnReject, if set, is told of each refused record.
	OnReject func(source, reason string)
	// OnRead may be nil.
	OnRead source.Progress
}

// Summary counts what became of a file's records.
type Summary struct {
	// Sent were acknowledged by Kafka, and Rejected went to rejects.
	Sent, Rejected int
	// Switches are the rows among Sent that put a player in a further variant.
	Switches int
	// Unchanged rows of a player table equal what is stored already.
	Unchanged int
	// Overlapping events have no id, and are left out because an earlier import stored them with more or fewer fields.
	Overlapping int
	// Numbered is set if any event had no id. Another file is compared with those only once they are stored.
	Numbered bool
	// Forgotten records belong to a player who was erased, and are left out.
	Forgotten int
	// Notes tell what was assumed or passed over.
	Notes []string
}

// Import sends what src holds, under a name that rejects will show. It may be an opened folder.
// A bad record is counted, and is no error, except in a table of players, of which nothing is then sent.
// After an error the Summary counts what was sent all the same.
// Call Log.Settle to wait until all is stored and learned from.
func (im *Importer) Import(ctx context.Context, name string, src io.Reader) (Summary, error) {
	if err := im.Log.ReadNotices(ctx); err != nil {
		return Summary{}, err
	}
	file := source.Open(ctx, src, im.OnRead)
	defer file.Close()
	out := newSender(ctx, im, name)
	var err error
	if im.Players != nil {
		err = im.importPlayers(ctx, file, out)
	} else {
		fresh := &overlap{sender: out}
		err = eventfile.NewReader(im.Events, fresh).ReadAll(file, func(member string) { fresh.startFile(name + "/" + member) })
		err = cmp.Or(err, fresh.finish())
	}
	err = cmp.Or(err, out.close())
	if err == nil && out.Sent+out.Rejected+out.Unchanged+out.Overlapping+out.Forgotten == 0 {
		err = errors.New("the file has no records")
	}
	if err != nil {
		return out.Summary, fmt.Errorf("%s: %w", name, im.withAdvice(err))
	}
	return out.Summary, nil
}

func (im *Importer) importPlayers(ctx context.Context, file *source.File, out *sender) error {
	var stored *changes
	notes, err := playertable.Read(ctx, file, *im.Players, func(rows []playertable.Row) (err error) {
		if stored == nil {
			if stored, err = newChanges(ctx, im, out); err != nil {
				return err
			}
		}
		return stored.add(rows)
	})
	if out.Note(notes...); err != nil || stored == nil {
		return err
	}
	return stored.close()
}

// withAdvice adds the flag that would settle err, if there is one.
func (im *Importer) withAdvice(err error) error {
	var (
		number  *table.AmbiguousNumberError
		date    *table.AmbiguousDateError
		sheets  *table.SheetChoiceError
		columns *table.MissingColumnsError
		fields  *eventfile.MissingFieldsError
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
	case errors.As(err, &columns) && im.Players != nil:
		return fmt.Errorf("%w. Name two of them with --player and --variant", err)
	case errors.As(err, &columns):
		return im.withMappingAdvice(err, columns.Found)
	case errors.As(err, &fields):
		return im.withMappingAdvice(err, fields.Found)
	}
	return err
}

func (im *Importer) withMappingAdvice(err error, found []string) error {
	if format := mapping.FormatOf(found); format != "" {
		return fmt.Errorf("%w. It looks like an export that --from-format %s reads", err, format)
	}
	if im.Events.Format != nil {
		return err
	}
	return fmt.Errorf("%w. Events need a type, a time and a player: say where they are with --map FIELD=NAME, or give one with --set. "+
		"For a table with a row per player, pass --experiment, --player and --variant", err)
}
