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
	for _, seen := range slices.Backward(h.sightings) {
		if seen.Source == f.source {
			return seen.Digest == f.digest()
		}
	}
	return false
}

// withFile returns the config in force, with what has changed in a file since it was last applied.
func (h *History) withFile(f file) config.Document {
	base, applied := h.baseOf(f)
	if applied {
		return h.Document
	}
	return h.Document.Merge(h.fileAt(base), f.document)
}

// FromFile returns the edit that makes the config what a file says. With keepEdits it
// applies only what has changed in the file, as a service does with the one that it watches.
func FromFile(c *config.Config, author, reason string, keepEdits bool) Edit {
	f := fileOf(c)
	return Edit{Author: author, Reason: reason, file: &f, Revise: func(h *History) (config.Document, error) {
		switch {
		case c.Blank && h.Document.Len() > 0: // a failed copy or a full disk leaves such a file, and it would end every experiment
			return h.Document, RefusedError{fmt.Errorf("%s is empty: to go back to the defaults, write {} in it", c.Path)}
		case keepEdits:
			return h.withFile(f), nil
		}
		return f.document, nil
	}}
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
	plan, revision, err := s.Save(ctx, FromFile(c, "file "+filepath.Base(c.Path), "", true))
	if err != nil {
		return err
	}
	if len(plan.Changes) > 0 && revision > 1 {
		s.logger.Info("reloaded the config", zap.String("file", c.Path), zap.Int("revision", revision))
	}
	if differing := plan.Config.Document.ChangesTo(c.Document); len(differing) > 0 {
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
	if s.local.Path == "" || h.Number() == 0 || h.hasSeen(f) {
		return s.Live.Current(), nil
	}
	base, _ := h.baseOf(f)
	c, err := h.Document.Merge(h.fileAt(base), f.document).Build(s.local)
	if err != nil {
		return nil, fmt.Errorf("the changes in %s do not go with the config in force: %w", s.local.Path, err)
	}
	return c, nil
}
