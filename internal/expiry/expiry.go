// Package expiry deletes the events that are older than keep_events, once what was learned from them is sealed.
package expiry

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/learner"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/internal/revisions"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

const (
	// Group elects the one service that deletes.
	Group pipeline.Group = "expiry"
	// runEvery is how often old events are looked for, as an import may have brought some.
	runEvery  = 24 * time.Hour
	lookEvery = 250 * time.Millisecond
)

// Service expires one log's events. Any number can run.
type Service struct {
	Log       *pipeline.Log
	Store     *warehouse.Store
	Revisions *revisions.Service
	Reports   *report.Service
	Logger    *zap.Logger
}

// A Plan is what a run would delete.
type Plan struct {
	facts.Old
	// HeldBy names the running experiment for which more is kept, if there is one.
	HeldBy string
}

// Plan says what would go if events were kept for some time.
func (s *Service) Plan(ctx context.Context, keep time.Duration) (plan Plan, err error) {
	before := time.Now().Add(-keep)
	needed, by, err := s.Reports.RawNeededFrom(ctx)
	if err != nil {
		return plan, err
	}
	if by != "" && needed.Before(before) {
		before, plan.HeldBy = needed, by
	}
	plan.Old, err = facts.CountOld(s.Store.Consistent(ctx), s.Store, before)
	return plan, err
}

// entry is a request for a run, or the record of one, in the log's journal.
type entry struct {
	Version int `json:"version"`
	// Revision is the one whose keep_events a request agrees to.
	Revision int `json:"revision,omitempty"`
	// Ran says when a run began, and Keep for how long it kept events.
	Ran  time.Time     `json:"ran,omitzero"`
	Keep time.Duration `json:"keep,omitempty"`
	// Answers counts the entries that were there when it began.
	Answers int `json:"answers,omitempty"`
}

const entryKind events.Type = "questlog.expiry"

const entryVersion = 1

func (s *Service) post(ctx context.Context, e entry) error {
	e.Version = entryVersion
	posted, err := pipeline.NewJournalEntry(entryKind, time.Now(), e)
	if err != nil {
		return err
	}
	return s.Log.PostJournal(ctx, posted)
}

// journal is what the entries add up to.
type journal struct {
	entries int
	lastRun entry
	// agreed is the revision of the last request, and asked says that no run has answered it.
	agreed int
	asked  bool
}

func (s *Service) journal() (j journal) {
	lastRequest := -1
	for i, posted := range s.Log.Notices().JournalOf(entryKind) {
		var e entry
		if j.entries++; json.Unmarshal(posted.Data, &e) != nil {
			continue
		}
		if e.Ran.IsZero() {
			lastRequest, j.agreed = i, e.Revision
		} else {
			j.lastRun = e
		}
	}
	j.asked = lastRequest >= j.lastRun.Answers
	return j
}

// Now has the elected service expire events by the config in force, without the usual wait, and returns once it has.
func (s *Service) Now(ctx context.Context) error {
	if err := s.post(ctx, entry{Revision: s.Revisions.History().Number()}); err != nil {
		return err
	}
	for s.journal().asked {
		if err := pipeline.Sleep(ctx, lookEvery); err != nil {
			return err
		}
	}
	return nil
}

// Run expires events until ctx ends, whenever this service is the one elected.
func (s *Service) Run(ctx context.Context) error {
	// A log that keeps everything has no need of the consumer group.
	for cfg, replaced := s.Revisions.Live.Watch(); cfg.KeepEvents == 0; cfg, replaced = s.Revisions.Live.Watch() {
		select {
		case <-replaced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return s.Log.Jobs.Consume(ctx, Group, func(ctx context.Context, claim *pipeline.Claim) error {
		_, elected := claim.Offsets[0]
		for warned := time.Duration(0); pipeline.Sleep(ctx, lookEvery) == nil; {
			if elected {
				_ = pipeline.Retry(ctx, s.Logger, "the expiry of old events", func() error { return s.look(ctx, &warned) }) // it ends only with ctx
			}
		}
		return nil
	})
}

// look runs an expiry if one is due. warned is the keep_events whose wait has been announced.
func (s *Service) look(ctx context.Context, warned *time.Duration) error {
	j, now := s.journal(), time.Now()
	history := s.Revisions.History()
	keep, wanted := history.KeepEvents(now, j.agreed), history.KeepEvents(now, history.Number())
	due := j.asked || keep > 0 && (now.Sub(j.lastRun.Ran) >= runEvery || keep != j.lastRun.Keep)
	if !due && (keep == wanted || wanted == *warned) {
		return nil
	}
	if err := s.Store.Migrate(ctx); err != nil {
		return err
	}
	if !due {
		plan, err := s.Plan(ctx, wanted)
		if err == nil && plan.Events+plan.Rejects > 0 {
			s.Logger.Warn(fmt.Sprintf("keep_events will delete %s, a day after it was set: raise it to keep them", plan))
		}
		if err == nil {
			*warned = wanted
		}
		return err
	}
	if keep > 0 {
		if err := s.expire(ctx, keep); err != nil {
			return err
		}
	}
	return s.post(ctx, entry{Ran: now, Keep: keep, Answers: j.entries})
}

// expire may be cut short at any point, and repeated.
func (s *Service) expire(ctx context.Context, keep time.Duration) error {
	// What has been imported is first folded, and reported on.
	if err := s.Log.Settle(ctx, pipeline.FactsGroup); err != nil {
		return err
	}
	plan, err := s.Plan(ctx, keep)
	if err != nil {
		return err
	}
	if plan.Events > 0 {
		if plan, err = s.storeAnswers(ctx, plan); err != nil {
			return err
		}
	}
	if plan.Events > 0 {
		if err := s.expireEvents(ctx, plan.Before); err != nil {
			return err
		}
	}
	if plan.Rejects > 0 {
		if err := s.delete(ctx, "reject_log", fmt.Sprint("toUnixTimestamp64Milli(received_at) < ", plan.Before.UnixMilli())); err != nil {
			return err
		}
	}
	if plan.Events+plan.Rejects > 0 {
		if err := s.Store.AwaitOldParts(s.Store.Consistent(ctx), append([]string{"event_log", "reject_log"}, facts.PersonalTables...)); err != nil {
			return fmt.Errorf("wait for the old files to go: %w", err)
		}
		s.Logger.Info("deleted " + plan.String())
	}
	_, err = warehouse.PurgeBroker(ctx, s.Log, s.Store, plan.Before)
	return err
}

// storeAnswers keeps what metrics in SQL make of the events that a plan deletes, and returns the plan without any that they fail on.
func (s *Service) storeAnswers(ctx context.Context, plan Plan) (Plan, error) {
	keepFrom, refused, err := s.Reports.StoreAnswers(ctx, plan.Before)
	if err != nil || refused == "" {
		return plan, err
	}
	s.Logger.Warn("a metric in sql fails on an ended experiment, whose events are kept until that is mended: its report gives the cause", zap.String("experiment", refused))
	plan.Old, err = facts.CountOld(s.Store.Consistent(ctx), s.Store, keepFrom)
	return plan, err
}

func (s *Service) expireEvents(ctx context.Context, before time.Time) error {
	needs, err := s.Reports.Needs(ctx)
	if err != nil {
		return err
	}
	sealed, err := facts.New(s.Log, s.Store, s.Logger).Seal(ctx, before, needs)
	if err != nil {
		return err
	}
	sealed += " AND " + facts.OlderSQL(before) // more may be sealed, if keep_events was once shorter
	if err := learner.Seal(ctx, s.Log, s.Store, s.Revisions.Live.Current(), sealed); err != nil {
		return err
	}
	return s.delete(ctx, "event_log", sealed)
}

func (s *Service) delete(ctx context.Context, table, condition string) error {
	if err := s.Store.Exec(ctx, "ALTER TABLE "+table+" DELETE WHERE "+condition+" SETTINGS mutations_sync = 2"); err != nil {
		return fmt.Errorf("delete from %s: %w", table, err)
	}
	return nil
}
