package privacy

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline"
)

// audit records, before it is done, who asked for an export or an erasure. It keeps only a hash of a player's id.
func (s *Service) audit(ctx context.Context, action string, requests ...Request) error {
	entries := make([]pipeline.Entry, len(requests))
	for i, r := range requests {
		record := struct {
			events.Draft
			Version int    `json:"version"`
			Action  string `json:"action"`
			By      string `json:"by"`
			Subject string `json:"subject"`
		}{events.Draft{ID: rand.Text(), Type: events.Audit, Time: time.Now(), Player: events.SystemPlayer}, 1, action, r.By, ""}
		if r.Player != "" {
			record.Subject = fmt.Sprintf("%x", sha256.Sum256([]byte(r.Player)))
		}
		data, _ := json.Marshal(record) // it holds nothing that JSON cannot
		entries[i] = pipeline.Valid(events.SystemPlayer, data)
	}
	return s.log.Deliver(ctx, entries...)
}
