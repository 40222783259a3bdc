package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/ui"
	"github.com/questlog/questlog/pipeline"
)

const (
	tailLength = 25
	// tailReaders is how many partitions are read at once.
	tailReaders = 8
	// tailDetail is how many characters of an event's fields are kept.
	tailDetail = 1000
)

// tailEntry is a record near the end of the log.
type tailEntry struct {
	at                   time.Time
	offset               int64
	kind, player, detail string
	rejected             bool
}

// latest returns the newest records of the log. It shows events that ClickHouse
// does not have yet, and costs the same however long the log is.
func (s *Site) latest(ctx context.Context) ([]tailEntry, error) {
	ctx, cancel := context.WithTimeout(ctx, backend.KafkaTimeout)
	defer cancel()
	bounds, err := s.Log.Events.Bounds(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the end of the log: %w", err)
	}
	ends := make([][]tailEntry, len(bounds))
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(tailReaders)
	for partition, b := range bounds {
		if b.Start < b.End {
			readers.Go(func() (err error) {
				ends[partition], err = s.readEnd(ctx, partition, b)
				return err
			})
		}
	}
	if err := readers.Wait(); err != nil {
		return nil, fmt.Errorf("read the end of the log: %w", err)
	}
	all := slices.Concat(ends...)
	slices.SortStableFunc(all, func(a, b tailEntry) int { return cmp.Or(b.at.Compare(a.at), cmp.Compare(b.offset, a.offset)) })
	return all[:min(len(all), tailLength)], nil
}

func (s *Site) readEnd(ctx context.Context, partition int, bounds pipeline.Bounds) (found []tailEntry, err error) {
	var e events.Event
	err = s.Log.Events.Follow(ctx, partition, max(bounds.Start, bounds.End-tailLength), func(batch *pipeline.Batch) error {
		for _, record := range batch.Records {
			if record.Offset >= bounds.End {
				break
			}
			a := tailEntry{offset: record.Offset}
			switch verdict, reject := s.Log.Classify(&e, partition, &record); {
			case verdict == pipeline.Invalid:
				a.at, a.rejected = reject.ReceivedAt, true
				a.kind, a.player, a.detail = "rejected", reject.Player, display.Shorten(reject.Reason, tailDetail)
			case verdict == pipeline.Placed && !e.Type.Internal():
				a.at = cmp.Or(record.Time, e.ReceivedAt)
				a.kind, a.player, a.detail = strings.Clone(string(e.Type)), strings.Clone(e.Player), display.Shorten(string(e.Extra), tailDetail)
			default:
				continue
			}
			found = append(found, a)
		}
		if batch.Next >= bounds.End {
			return io.EOF
		}
		return nil
	})
	// A gap means that the log was trimmed under us, and the next poll starts afresh.
	if errors.Is(err, io.EOF) || errors.As(err, new(*pipeline.GapError)) {
		err = nil
	}
	return found, err
}

func (s *Site) tail(ctx context.Context) *ui.Panel {
	p := &ui.Panel{ID: "tail", Title: "Live tail", Note: "The latest events in the log, newest first."}
	arrivals, err := s.latest(ctx)
	if err != nil {
		return s.Fail(ctx, p, err)
	}
	if len(arrivals) == 0 {
		p.Empty = "Waiting for an event…"
		return p
	}
	p.Table = display.NewTable("").With(display.Words, "Received", "Type", "Player", "Fields")
	p.Table.Source = "From the end of the Kafka topic"
	for _, a := range arrivals {
		kind := display.Text(a.kind)
		if a.rejected {
			kind.Tone = display.Bad
		}
		p.Table.Row(display.Moment(a.at), kind, display.Player(a.player), display.Code(a.detail))
	}
	return p
}
