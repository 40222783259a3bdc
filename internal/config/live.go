package config

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

// Live is the config in force in a running process.
type Live struct {
	path    string
	current atomic.Pointer[revision]
	broken  atomic.Bool
}

type revision struct {
	config   *Config
	since    time.Time
	replaced chan struct{}
}

// NewLive starts from a loaded config.
func NewLive(c *Config) *Live {
	l := &Live{path: c.Path}
	l.current.Store(&revision{c, time.Now(), make(chan struct{})})
	return l
}

// Current returns the config in force.
func (l *Live) Current() *Config { return l.current.Load().config }

// Since returns when the config in force took its place.
func (l *Live) Since() time.Time { return l.current.Load().since }

// Watch returns the config in force, and a channel that is closed when another replaces it.
func (l *Live) Watch() (*Config, <-chan struct{}) {
	r := l.current.Load()
	return r.config, r.replaced
}

// Broken reports whether the files have changed to something that was refused.
func (l *Live) Broken() bool { return l.broken.Load() }

// Reload reads the files again. If they are refused, the config in force stays.
func (l *Live) Reload() error {
	c, err := Load(l.path)
	if err == nil && c.blank && !l.Current().blank {
		// A failed copy or a full disk leaves such a file, and it would end every experiment.
		err = fmt.Errorf("%s is empty: to go back to the defaults, write {} in it", l.path)
	}
	if l.broken.Store(err != nil); err != nil {
		return err
	}
	close(l.current.Swap(&revision{c, time.Now(), make(chan struct{})}).replaced)
	return nil
}

const pollEvery = 500 * time.Millisecond

// Follow reloads whenever the config or its catalog changes, until ctx ends.
//
// It compares contents, which works for the swapped links of a Kubernetes
// ConfigMap as well as for an editor, and waits until they have held still for
// one poll: half a file may be valid, and would end the experiments that it lacks.
func (l *Live) Follow(ctx context.Context, logger *zap.Logger) {
	if l.path == "" {
		return
	}
	warn := func() {
		for _, warning := range l.Current().Warnings {
			logger.Warn(warning)
		}
	}
	warn()
	loaded := l.Current().digest
	for seen, ticks := loaded, time.Tick(pollEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		now := digest(l.path)
		if now == seen && now != loaded {
			loaded = now
			if err := l.Reload(); err != nil {
				logger.Error("the changed config was refused, and the old one stays in force", zap.Error(err))
			} else {
				logger.Info("reloaded the config", zap.String("file", l.path))
				warn()
			}
		}
		seen = now
	}
}

// digest hashes a config file and the catalog that it names. A file that cannot be read counts as empty.
func digest(path string) [sha256.Size]byte {
	data, _ := readFile(path)
	var named Config
	if settings, _ := parseYAML(data); settings != nil {
		_ = decodeYAML(settings, &named) // Load will say what is wrong
	}
	catalog, _ := os.ReadFile(resolve(path, named.Quests))
	return sha256.Sum256(append(data, catalog...))
}
