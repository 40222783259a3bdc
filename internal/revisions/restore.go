package revisions

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Restore gives a log that has no revisions those among the stored events, as after the loss of Kafka or an import into a new folder.
func (s *Service) Restore(ctx context.Context) error {
	if h, err := s.Latest(ctx); err != nil || h.Number() > 0 {
		return err
	}
	stored, err := s.store.Journal(ctx, events.Revision)
	if err != nil || len(stored) == 0 {
		return err
	}
	// The store may hold another deployment's too, so only those that lead to the newest are taken.
	var chain []pipeline.JournalEntry
	wanted := stored[len(stored)-1].ID
	for _, entry := range slices.Backward(stored) {
		if entry.ID == wanted {
			chain, wanted = append(chain, entry), gjson.GetBytes(entry.Data, "after").Str
		}
	}
	if wanted != "" {
		s.logger.Warn("the stored events lack some of the config's revisions, so none is restored: apply a config file")
		return nil
	}
	slices.Reverse(chain)
	if err := s.log.PostJournal(ctx, chain...); err != nil {
		return err
	}
	s.follow()
	return nil
}

// storePatience is how long the first start of all waits for ClickHouse, which games can do without.
const storePatience = 3 * time.Second

func (s *Service) restoreIfQuick(ctx context.Context) error {
	if s.History().Number() > 0 {
		return nil
	}
	quick, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	var made bool
	if s.store.QueryRow(quick, "SELECT toBool(count()) FROM system.tables WHERE database = currentDatabase() AND name = 'write_probes'").Scan(&made) != nil || !made {
		return ctx.Err()
	}
	return s.Restore(ctx)
}

// KeepStored sees to it, once ClickHouse answers, that the stored events have every revision so far.
func (s *Service) KeepStored(ctx context.Context) error {
	if err := s.store.Migrate(ctx); err != nil {
		return err
	}
	return pipeline.Retry(ctx, s.logger, "ClickHouse", func() error {
		return warehouse.KeepJournalStored(ctx, s.log, s.store, events.Revision, s.History().standing)
	})
}

// Reassert declares the config in force again if a later one is stored, as it is after importing another deployment's export.
func (s *Service) Reassert(ctx context.Context) error {
	c := *s.Live.Current()
	var latest time.Time
	if err := s.store.QueryRow(ctx, "SELECT max(logged_at) FROM configs").Scan(&latest); err != nil || c.Revision.Number == 0 || !latest.After(c.Revision.At) {
		return err
	}
	s.logger.Info("the import has a later config than the one in force, which stays", zap.Time("imported", latest))
	c.Revision = config.Revision{At: latest.Add(time.Millisecond)}
	return s.Declare(ctx, &c)
}

// Logged returns the config in force. Where no service has logged a revision or has a file, as
// just after an upgrade, it has the staff and the settings of reports that were last declared.
func (s *Service) Logged(ctx context.Context) (*config.Config, error) {
	if err := s.Restore(ctx); err != nil || s.History().Number() > 0 {
		return s.Live.Current(), err
	}
	settings, err := s.store.LatestSettings(ctx)
	if err != nil || settings == "" {
		return s.Live.Current(), err
	}
	var declared config.Declaration
	if err := json.Unmarshal([]byte(settings), &declared); err != nil {
		return nil, err
	}
	c := *s.Live.Current()
	c.Staff, c.Analysis = declared.Staff, declared.Analysis
	return &c, nil
}
