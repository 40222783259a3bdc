package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // --time-zone works on a machine with no zone files

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/internal/dataio/importer"
	"github.com/questlog/questlog/internal/dataio/mapping"
	"github.com/questlog/questlog/internal/dataio/playertable"
	"github.com/questlog/questlog/internal/dataio/source"
	"github.com/questlog/questlog/internal/dataio/table"
	"github.com/questlog/questlog/pipeline"
)

type importCommand struct {
	Files []string `arg:"" name:"file" help:"JSON, CSV, TSV, xlsx or Parquet: plain, gzipped, zipped or in a folder; - is standard input."`

	FromFormat string   `placeholder:"NAME" help:"Read the export of another tool: ga4, firebase, gameanalytics, playfab, unity, amplitude, or a YAML file that maps one."`
	Include    []string `placeholder:"VALUE" help:"Keep records that the format leaves out, such as those of the environment development."`

	Map    map[string]string `placeholder:"FIELD=COLUMN" mapsep:"," help:"Take an event's field from a column or a JSON path, as in player=user_id or context.platform=device.os."`
	Set    map[string]string `placeholder:"FIELD=VALUE" mapsep:"none" help:"Give a field to the events that lack it, as in type=survey_response."`
	Ignore []string          `placeholder:"COLUMN" help:"Leave out a column, or a JSON field or path such as properties.email."`

	Experiment string   `and:"players" placeholder:"ID" help:"Read a table with a row per player of this experiment. Its other number and boolean columns are metrics."`
	Player     string   `and:"players" placeholder:"COLUMN" help:"That table's column of players."`
	Variant    string   `and:"players" placeholder:"COLUMN" help:"That table's column of variants."`
	Combine    []string `placeholder:"[COLUMN=]RULE" help:"Join a player's rows in that table by sum, mean, max, min, first or last, as in sum,level=max."`

	Decimal  string `enum:"auto,point,comma" default:"auto" help:"A table's decimal mark: ${enum}."`
	Dates    string `enum:"auto,day-first,month-first,serial" default:"auto" help:"How the file writes dates that do not start with the year: ${enum}."`
	TimeZone string `default:"UTC" placeholder:"ZONE" help:"The zone of times that have no offset, such as Europe/Berlin (UTC)."`
	Sheet    string `placeholder:"NAME" help:"The sheet of a workbook (the one that has the columns)."`
	Encoding string `placeholder:"NAME" help:"The file's encoding, such as windows-1252 (UTF-8, or what a byte-order mark shows)."`
}

func (i *importCommand) spelling() (source.Spelling, error) {
	zone, err := time.LoadLocation(i.TimeZone)
	if err != nil {
		return source.Spelling{}, fmt.Errorf("--time-zone must be a name such as Europe/Berlin, not %q", i.TimeZone)
	}
	if zone == time.UTC {
		zone = nil
	}
	return source.Spelling{
		Sheet: i.Sheet, Encoding: i.Encoding, Zone: zone,
		Decimal: map[string]table.Mark{"point": table.Point, "comma": table.Comma}[i.Decimal],
		Dates:   map[string]table.DateStyle{"day-first": table.DayFirst, "month-first": table.MonthFirst, "serial": table.Serial}[i.Dates],
	}, nil
}

func (i *importCommand) mapping() (opts mapping.Options, err error) {
	opts = mapping.Options{Ignore: i.Ignore, Include: i.Include}
	if i.FromFormat != "" {
		if opts.Format, err = mapping.LoadFormat(i.FromFormat); err != nil {
			return opts, fmt.Errorf("--from-format: %w", err)
		}
	}
	fields := func(flag map[string]string) map[string]string {
		named := make(map[string]string, len(flag))
		for field, value := range flag {
			if named[mapping.FieldName(field)] = value; value == "" || table.Name(field) == "" {
				err = fmt.Errorf("%q lacks a side: write it as player=user_id", field+"="+value)
			}
		}
		return named
	}
	opts.Map, opts.Set = fields(i.Map), fields(i.Set)
	return opts, err
}

// importer returns one that lacks only the log and the store.
func (i *importCommand) importer() (im importer.Importer, err error) {
	switch {
	case i.Experiment != "" && len(i.Map)+len(i.Set)+len(i.FromFormat) > 0:
		return im, errors.New("--map, --set and --from-format are for events, not for a table of players")
	case i.Experiment == "" && len(i.Combine) > 0:
		return im, errors.New("--combine is for a table of players: pass --experiment, --player and --variant too")
	case i.FromFormat == "" && len(i.Include) > 0:
		return im, errors.New("--include is for the records that --from-format leaves out")
	}
	if im.Events.Spelling, err = i.spelling(); err != nil {
		return im, err
	}
	if i.Experiment == "" {
		im.Events.Options, err = i.mapping()
		return im, err
	}
	im.Players = &playertable.Options{Experiment: i.Experiment, Player: i.Player, Variant: i.Variant, Ignore: i.Ignore, Spelling: im.Events.Spelling}
	im.Players.Combine, err = playertable.ParseRules(i.Combine)
	return im, err
}

func (i *importCommand) Run(ctx context.Context, c *cli) error {
	im, err := i.importer()
	if err != nil {
		return err
	}
	finite := true
	for _, path := range i.Files { // a mistyped name should not leave half an import
		if info, err := os.Stat(path); path != "-" && err != nil {
			return fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
		} else if path == "-" || (!info.Mode().IsRegular() && !info.IsDir()) {
			finite = false
		}
	}
	return c.with(ctx, importing, func(ctx context.Context, w *workspace) error {
		resumeFacts := func() {}
		if finite && w.Facts != nil {
			if resumeFacts, err = w.Facts.Postpone(ctx); err != nil {
				return err
			}
			defer resumeFacts()
		}
		im.Log, im.Store = w.Log, w.Store
		var results []string
		rejected, failed := 0, false
		for n, path := range i.Files {
			name, summary, err := importFile(ctx, im, path)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				fmt.Fprintln(os.Stderr, "questlog:", plaintext.Line(err.Error()))
			}
			if err == nil || summary.Sent+summary.Rejected > 0 {
				results = append(results, plaintext.Line(name)+": "+i.describe(summary))
			}
			rejected, failed = rejected+summary.Rejected, failed || err != nil
			if summary.Numbered && n+1 < len(i.Files) {
				if err := w.Log.Settle(ctx, pipeline.IngestGroup); err != nil {
					return err
				}
			}
		}
		if err := settle(ctx, w, resumeFacts); err != nil {
			return err
		}
		if err := errors.Join(w.Revisions.Restore(ctx), w.Revisions.Reassert(ctx)); err != nil {
			return fmt.Errorf("the events are stored, but the imported config was not taken up: %w", err)
		}
		if err := adoptErasures(ctx, w); err != nil {
			return fmt.Errorf("the events are stored, but the imported erasures are not all in force (%w): run questlog rebuild", err)
		}
		for _, result := range results {
			fmt.Println(result)
		}
		switch {
		case rejected > 0:
			return fmt.Errorf("%s refused: see questlog rejects", counted(rejected, "record was", "records were"))
		case failed:
			return &app.ExitCode{Code: 1}
		}
		return nil
	})
}

// rejectsShown is how many of a file's refusals are printed. All are kept.
const rejectsShown = 20

func importFile(ctx context.Context, im importer.Importer, path string) (name string, summary importer.Summary, err error) {
	name, file := "standard input", os.Stdin
	if !slices.Contains([]string{"-", "/dev/stdin", "/dev/fd/0"}, path) {
		if file, err = os.Open(path); err != nil {
			return path, summary, err
		}
		defer file.Close()
		name = strings.TrimRight(path, "/")
	}
	bar := progressbar.NewOptions64(-1,
		progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))), progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
		progressbar.OptionSetSpinnerChangeInterval(0))
	defer bar.Clear() //nolint:errcheck // only a display
	var last int64
	im.OnRead = func(stage string, read, size int64) {
		if last == 0 || read < last {
			bar.Reset()
			bar.ChangeMax64(size)
			bar.Describe(stage + " " + plaintext.Line(name))
		}
		last = read
		_ = bar.Set64(read)
	}
	shown := 0
	im.OnReject = func(source, reason string) {
		if shown++; shown <= rejectsShown {
			_ = bar.Clear()
			fmt.Fprintln(os.Stderr, plaintext.Line(source+": "+reason))
		}
	}
	summary, err = im.Import(ctx, name, file)
	if more := summary.Rejected - rejectsShown; more > 0 {
		summary.Notes = append(summary.Notes, fmt.Sprintf("%d more were refused", more))
	}
	_ = bar.Clear()
	for _, note := range summary.Notes {
		fmt.Fprintln(os.Stderr, plaintext.Line(name+": "+note))
	}
	return name, summary, err
}

func (i *importCommand) describe(s importer.Summary) string {
	parts := []string{counted(s.Sent, "event", "events") + " sent"}
	if i.Experiment != "" {
		parts[0] = counted(s.Sent-s.Switches, "player", "players") + " stored"
	}
	if s.Unchanged > 0 {
		parts = append(parts, fmt.Sprintf("%d unchanged", s.Unchanged))
	}
	if s.Overlapping > 0 {
		parts = append(parts, fmt.Sprintf("%d left as an earlier import stored them, with more or fewer fields", s.Overlapping))
	}
	if s.Forgotten > 0 {
		parts = append(parts, fmt.Sprintf("%d left out because the player was forgotten", s.Forgotten))
	}
	if s.Rejected > 0 {
		parts = append(parts, fmt.Sprintf("%d refused", s.Rejected))
	}
	return strings.Join(parts, ", ")
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// settle waits until the log is stored, calls stored, and waits until it is reduced and
// folded. On a cluster that takes running services, so it says what it is waiting for.
func settle(ctx context.Context, w *workspace, stored func()) error {
	notice := time.AfterFunc(5*time.Second, func() {
		w.Logger.Info("all is in the log; waiting for ingest, the facts and the learner to finish it")
	})
	defer notice.Stop()
	if err := w.Log.Settle(ctx, pipeline.IngestGroup); err != nil {
		return err
	}
	stored()
	return w.Log.Settle(ctx)
}
