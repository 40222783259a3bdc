package privacy

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/questlog/questlog/internal/dataio/exporter"
	"github.com/questlog/questlog/pipeline"
)

// Exported counts the lines of an export.
type Exported struct{ Events, Rejects int }

// rejectLine is a reject in an export. No event lacks a type, so that tells the two apart.
type rejectLine struct {
	Player     string    `json:"player"`
	Rejected   string    `json:"rejected"`
	ReceivedAt time.Time `json:"received_at"`
	Source     string    `json:"source"`
	Raw        string    `json:"raw"`
}

// Export writes the events of the filter's people as JSON Lines, and then their rejects.
// With no players it writes everyone's events. It first waits for all that was acknowledged to be stored.
func (s *Service) Export(ctx context.Context, filter exporter.Filter, w io.Writer) (count Exported, err error) {
	if err := s.log.Settle(ctx, pipeline.IngestGroup); err != nil {
		return count, err
	}
	if len(filter.Players) > 0 {
		if _, filter.Players, err = s.people(ctx, filter.Players); err != nil {
			return count, err
		}
	}
	if count.Events, err = exporter.Export(ctx, s.store, filter, w); err != nil || len(filter.Players) == 0 {
		return count, err
	}
	lines := json.NewEncoder(w)
	lines.SetEscapeHTML(false)
	err = s.store.RejectsOf(ctx, filter.Players, func(r *pipeline.Reject) error {
		if r.ReceivedAt.Before(filter.From) || !filter.To.IsZero() && !r.ReceivedAt.Before(filter.To) {
			return nil
		}
		count.Rejects++
		return lines.Encode(rejectLine{Player: r.Player, Rejected: r.Reason, ReceivedAt: r.ReceivedAt.UTC(), Source: r.Source, Raw: r.Raw})
	})
	return count, err
}
