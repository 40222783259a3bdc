package revisions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Service keeps a process's config in step with the log, and adds revisions to it. It is safe for concurrent use.
type Service struct {
	// Live is the config in force. Until the log has a revision, it is that of the process's own file.
	Live *config.Live

	log    *pipeline.Log
	store  *warehouse.Store
	logger *zap.Logger

	history atomic.Pointer[History]
	// fileRefused and revisionRefused say why the process's file, or the latest revision, is not in force.
	fileRefused, revisionRefused atomic.Pointer[error]

	// mu orders the changes of Live.
	mu sync.Mutex
	// local is the process's own file, or the defaults.
	local *config.Config
	// author is set in a process that applies its file to the log.
	author atomic.Bool
}

// New returns a service whose Live has the log's config, as far as the notices have been read.
func New(log *pipeline.Log, store *warehouse.Store, local *config.Config, logger *zap.Logger) *Service {
	s := &Service{Live: config.NewLive(local), log: log, store: store, logger: logger, local: local}
	s.history.Store(&History{forgotten: log.Forgotten})
	s.follow()
	return s
}

// History returns the revisions that this process has read.
func (s *Service) History() *History { return s.history.Load() }

// Latest is History, once it has all that has been posted.
func (s *Service) Latest(ctx context.Context) (*History, error) {
	if err := s.log.ReadNotices(ctx); err != nil {
		return nil, err
	}
	s.follow()
	return s.History(), nil
}

// Refused says why the process's file, or the latest revision, is not in force. It is nil if both are.
func (s *Service) Refused() error {
	if err := cmp.Or(s.revisionRefused.Load(), s.fileRefused.Load()); err != nil {
		return *err
	}
	return nil
}

// Ready fails while the process has none of the log's revisions in force, and would serve the defaults in their place.
func (s *Service) Ready(context.Context) error {
	if s.revisionRefused.Load() != nil && s.Live.Current().Revision.Number == 0 {
		return errors.New("this release cannot use the logged config: the log says why")
	}
	return nil
}

// Run follows the log until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	for {
		changed := s.log.Notices().Changed
		s.follow()
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// follow puts in force the latest revision that the notices have.
func (s *Service) follow() {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.History()
	h, err := old.with(s.log.Notices().JournalOf(events.Revision))
	if err == nil && (h.Number() > old.Number() || h != old && old.listsForgotten()) {
		err = s.putInForce(h)
	}
	s.history.Store(h)
	if err != nil && s.revisionRefused.Swap(&err) == nil {
		s.logger.Error("the config's latest revision cannot be used, so this process keeps the config that it has", zap.Error(err))
	}
}

// putInForce is called with mu held.
func (s *Service) putInForce(h *History) error {
	c := s.local
	if h.Number() > 0 {
		var err error
		if c, err = h.Document.Build(s.local); err != nil {
			return fmt.Errorf("revision %d: %w", h.Number(), err)
		}
		c.Revision = h.inForce()
	}
	s.Live.Set(c)
	s.revisionRefused.Store(nil)
	return nil
}

func (h *History) inForce() config.Revision {
	r := h.Revisions[h.Number()-1]
	return config.Revision{Number: r.Number, ID: r.id, At: r.Time}
}

// Edit is a change that someone wants to make.
type Edit struct {
	Author, Reason string
	// Revise returns the config that is wanted, given the history. It may be called again if another edit gets there first.
	Revise func(*History) (config.Document, error)

	file *file
}

// Plan is what an edit would do.
type Plan struct {
	// Base is the history that it was worked out from.
	Base    *History
	Changes []Change
	// Config is what would be in force.
	Config *config.Config
}

// RefusedError says that an edit would leave a config that is not valid.
type RefusedError struct{ error }

func (e RefusedError) Unwrap() error { return e.error }

// Plan works out an edit and checks it, and changes nothing.
func (s *Service) Plan(ctx context.Context, edit Edit) (*Plan, error) {
	h, err := s.Latest(ctx)
	if err != nil {
		return nil, err
	}
	wanted, err := edit.Revise(h)
	if err != nil {
		return nil, err
	}
	items := h.Document.ChangesTo(h.conceal(wanted))
	c, err := h.Document.With(items...).Build(nil)
	if err != nil {
		return nil, RefusedError{err}
	}
	for _, d := range s.Live.Current().Serving.All() {
		if next := c.Serving.Find(d.ID); next != nil && h.Number() > 0 {
			if err := d.CanBecome(next, time.Now()); err != nil {
				return nil, RefusedError{fmt.Errorf("experiment %q: %w", d.ID, err)}
			}
		}
	}
	return &Plan{Base: h, Changes: changesOf(h.Document, items), Config: c}, nil
}

// Limits on what is said of a revision.
const (
	MaxAuthor = 256
	MaxReason = 2000
)

// maxRaces is how many times an edit is worked out again because another got there first.
const maxRaces = 20

// Save makes an edit, and returns what it did and the revision that is then in force. One that changes nothing makes no revision.
func (s *Service) Save(ctx context.Context, edit Edit) (plan *Plan, revision int, err error) {
	if len(edit.Author) > MaxAuthor || len(edit.Reason) > MaxReason {
		return nil, 0, RefusedError{fmt.Errorf("an author's name may have %d bytes, and a reason %d", MaxAuthor, MaxReason)}
	}
	for range maxRaces {
		if plan, err = s.Plan(ctx, edit); err != nil {
			return nil, 0, err
		}
		h := plan.Base
		e := entry{Version: entryVersion, After: h.lastEntry().ID, Author: edit.Author, Reason: edit.Reason}
		for _, c := range plan.Changes {
			e.Changes = append(e.Changes, config.Item{Key: c.Item, Value: c.After})
		}
		if edit.file != nil && (len(e.Changes) > 0 || !h.hasSeen(*edit.file)) {
			e.File = h.versionOf(*edit.file, e.Changes)
		} else if len(e.Changes) == 0 {
			return plan, h.Number(), nil
		}
		// Revisions are in order of time too, whatever the authors' clocks say.
		at := slices.MaxFunc([]time.Time{time.Now(), h.lastEntry().At.Add(time.Millisecond)}, time.Time.Compare)
		posted, err := pipeline.NewJournalEntry(events.Revision, at, e)
		if err == nil {
			err = s.log.PostJournal(ctx, posted)
		}
		if err != nil {
			return nil, 0, err
		}
		s.follow()
		if now := s.History(); len(now.standing) > len(h.standing) && now.standing[len(h.standing)].ID == posted.ID {
			return plan, s.record(ctx, plan, posted), nil
		}
	}
	return nil, 0, errors.New("the config kept changing while this edit was being saved: try again")
}

// record logs a saved edit as events, and returns the revision that it left in force. If that fails, a learner does it.
func (s *Service) record(ctx context.Context, plan *Plan, posted pipeline.JournalEntry) int {
	number, err := plan.Base.Number(), s.log.LogJournal(ctx, posted)
	if len(plan.Changes) > 0 || number == 0 {
		number++
		plan.Config.Revision = config.Revision{Number: number, ID: posted.ID, At: posted.At}
		err = errors.Join(err, s.Declare(ctx, plan.Config))
	}
	if err != nil {
		s.logger.Warn("the revision is saved, and will reach reports once a learner has read it", zap.Error(err))
	}
	return number
}

// Declare logs, for reports, what a config says. For a revision, doing so again changes nothing.
func (s *Service) Declare(ctx context.Context, c *config.Config) error {
	lines, err := c.Declaration(c.Revision.At)
	if err != nil {
		return err
	}
	entries := make([]pipeline.Entry, len(lines))
	for i, line := range lines {
		entries[i] = pipeline.Valid(events.SystemPlayer, line)
	}
	return s.log.Deliver(ctx, entries...)
}

// KeepDeclaring declares each revision as it comes into force, in case its author could not, until ctx ends.
func (s *Service) KeepDeclaring(ctx context.Context) error {
	for declared := 0; ; {
		c, replaced := s.Live.Watch()
		if c.Revision.Number > declared {
			if err := s.Declare(ctx, c); err != nil {
				return err
			}
			declared = c.Revision.Number
		}
		select {
		case <-replaced:
		case <-ctx.Done():
			return nil
		}
	}
}

// StaleError says that the config has changed since an edit's author looked at it.
type StaleError struct{ Latest Revision }

func (e *StaleError) Error() string {
	return fmt.Sprintf("%s changed the config meanwhile, in revision %d: look at that, and make the edit again", e.Latest.Author, e.Latest.Number)
}

// Expect returns a *StaleError unless a revision is the one in force.
func (h *History) Expect(number int) error {
	switch {
	case number == h.Number():
		return nil
	case h.Number() == 0:
		return &StaleError{Revision{Author: "nobody"}}
	}
	return &StaleError{h.Revisions[h.Number()-1]}
}

// SetItem returns the Revise of an edit that sets one item, or with nil removes it. It
// fails with a *StaleError if anyone has changed that item since the revision seen.
func SetItem(key config.Key, value json.RawMessage, seen int) func(*History) (config.Document, error) {
	return func(h *History) (config.Document, error) {
		if last := h.LastChange(key); last != nil && last.Number > seen && !config.Same(value, h.Document.Get(key)) {
			return config.Document{}, &StaleError{*last}
		}
		return h.Document.With(config.Item{Key: key, Value: value}), nil
	}
}

// RollBack returns the config as it was at a revision.
func (h *History) RollBack(number int) (config.Document, error) {
	if number < 1 || number > h.Number() {
		return config.Document{}, RefusedError{fmt.Errorf("there is no revision %d: the latest is %d", number, h.Number())}
	}
	return h.At(number), nil
}

// Undo returns the config in force less what one revision did, and with all that was done since.
func (h *History) Undo(number int) (config.Document, error) {
	after, err := h.RollBack(number)
	if err != nil {
		return after, err
	}
	return h.Document.Merge(after, h.At(number-1)), nil
}
