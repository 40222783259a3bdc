package revisions

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/config"
)

func fileOf(c *config.Config) file {
	host, _ := os.Hostname()        // without it, the path alone tells files apart
	path, _ := filepath.Abs(c.Path) // it has been read
	return file{source: host + ":" + path, document: c.Document}
}

// hasSeen reports whether a file is as it was when its machine last read it.
func (h *History) hasSeen(f file) bool {
	for _, seen := range slices.Backward(h.fileVersions) {
		if seen.Source == f.source {
			return seen.Digest == f.digest()
		}
	}
	return false
}

// hasNothingNew is hasSeen, and is also true if another machine has since applied the file as it now is.
func (h *History) hasNothingNew(f file) bool {
	_, applied := h.baseOf(f)
	return applied && slices.ContainsFunc(h.fileVersions, func(seen fileVersion) bool { return seen.Source == f.source })
}

// withFile returns the config in force, with what has changed in a file since it was last applied.
func (h *History) withFile(f file) config.Document {
	base, applied := h.baseOf(f)
	if applied {
		return h.Document
	}
	return h.Document.Merge(h.fileAt(base), h.conceal(f.document))
}

// Merging says what becomes of the edits that a file lacks.
type Merging uint8

const (
	// ReplaceEdits makes the config what the file says, but refuses to serve again a variant that was stopped elsewhere.
	ReplaceEdits Merging = iota
	// ReplaceStops does that too.
	ReplaceStops
	// KeepEdits applies only what has changed in the file, as a service does with the one that it watches.
	KeepEdits
)

// FromFile returns the edit that applies a file.
func FromFile(c *config.Config, author, reason string, merging Merging) Edit {
	f := fileOf(c)
	return Edit{Author: author, Reason: reason, file: &f, Revise: func(h *History) (config.Document, error) {
		switch {
		case c.Blank && h.Document.Len() > 0: // a failed copy or a full disk leaves such a file, and it would end every experiment
			return h.Document, RefusedError{fmt.Errorf("%s is empty: to go back to the defaults, write {} in it", c.Path)}
		case merging == KeepEdits:
			return h.withFile(f), nil
		case merging == ReplaceStops:
			return f.document, nil
		}
		return f.document, h.checkStops(c, f)
	}}
}

// checkStops refuses a file that would serve a stopped variant, unless the stop was the file's own.
func (h *History) checkStops(c *config.Config, f file) error {
	base, _ := h.baseOf(f)
	inForce, earlier := stoppedIn(h.Document), stoppedIn(h.fileAt(base))
	for _, d := range c.Serving.All() {
		for _, v := range d.Variants {
			if key := [2]string{d.ID, v.Name}; !v.Stopped && inForce[key] && !earlier[key] {
				return RefusedError{fmt.Errorf("the variant %q of %q has been stopped, and %s would serve it again: give it stopped: true there, or pass --keep-edits or --resume", v.Name, d.ID, c.Path)}
			}
		}
	}
	return nil
}

// stoppedIn has the experiment and the name of each variant that a document stops.
func stoppedIn(document config.Document) map[[2]string]bool {
	stopped := map[[2]string]bool{}
	if c, err := document.Build(nil); err == nil { // only what was built has been logged
		for _, d := range c.Serving.All() {
			for _, v := range d.Variants {
				stopped[[2]string{d.ID, v.Name}] = v.Stopped
			}
		}
	}
	return stopped
}

// ApplyFile makes the process an author, and applies what has changed in its file. If that cannot go with
// the edits that were made elsewhere, the log's config stays in force and Refused says why.
func (s *Service) ApplyFile(ctx context.Context) error {
	s.author.Store(true)
	if err := s.restoreIfQuick(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	local := s.local
	s.mu.Unlock()
	if local.Path == "" { // starting in the wrong folder ends no experiment
		return nil
	}
	err := s.apply(ctx, local)
	if errors.As(err, new(RefusedError)) {
		s.noteFile(err)
		return nil
	}
	return err
}

func (s *Service) apply(ctx context.Context, c *config.Config) error {
	plan, revision, err := s.Save(ctx, FromFile(c, "file "+filepath.Base(c.Path), "", KeepEdits))
	if err != nil {
		return err
	}
	if len(plan.Changes) > 0 && revision > 1 {
		s.logger.Info("reloaded the config", zap.String("file", c.Path), zap.Int("revision", revision))
	}
	if differing := plan.Config.Document.ChangesTo(plan.Base.conceal(c.Document)); len(differing) > 0 {
		s.logger.Info("the config in force has changes that the file lacks: `questlog config show` prints it, and `questlog config apply` puts a whole file in force",
			zap.String("file", c.Path), zap.Int("items", len(differing)))
	}
	return nil
}

// WatchFile takes up each change to the process's file, until ctx ends.
func (s *Service) WatchFile(ctx context.Context, loaded *config.Config) error {
	s.warnOf(loaded)
	loaded.WatchFiles(ctx, func() { _ = s.Reload(ctx) }) // which logs a refusal
	return nil
}

// Reload reads the process's file again. If it is refused, the config in force stays.
func (s *Service) Reload(ctx context.Context) error {
	c, err := config.Load(s.Live.Current().Path)
	if err == nil && s.author.Load() {
		err = s.apply(ctx, c)
	}
	if err == nil {
		s.warnOf(c)
		s.mu.Lock()
		s.local = c
		err = s.putInForce(s.History()) // for its stories
		s.mu.Unlock()
	}
	s.noteFile(err)
	return err
}

func (s *Service) warnOf(c *config.Config) {
	for _, warning := range c.Warnings {
		s.logger.Warn(warning)
	}
}

func (s *Service) noteFile(refusal error) {
	if refusal == nil {
		s.fileRefused.Store(nil)
		return
	}
	s.fileRefused.Store(&refusal)
	s.logger.Error("the changed config was refused, and the old one stays in force", zap.Error(refusal))
}

// Private returns the config in force with the changes in the process's file, which nobody else is told of.
func (s *Service) Private() (*config.Config, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h, f := s.History(), fileOf(s.local)
	if s.local.Path == "" || h.Number() == 0 || h.hasNothingNew(f) {
		return s.Live.Current(), nil
	}
	base, _ := h.baseOf(f)
	c, err := h.Document.Merge(h.fileAt(base), h.conceal(f.document)).Build(s.local)
	if err != nil {
		return nil, fmt.Errorf("the changes in %s do not go with the config in force: %w", s.local.Path, err)
	}
	return c, nil
}
