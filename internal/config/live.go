package config

import (
	"cmp"
	"sync/atomic"
	"time"
)

// Live is the config in force in a running process.
type Live struct {
	current atomic.Pointer[inForce]
}

type inForce struct {
	config   *Config
	since    time.Time
	replaced chan struct{}
}

// NewLive starts from a loaded config.
func NewLive(c *Config) *Live {
	l := new(Live)
	l.Set(c)
	return l
}

// Set puts another config in force.
func (l *Live) Set(c *Config) {
	if old := l.current.Swap(&inForce{c, cmp.Or(c.Revision.At, time.Now()), make(chan struct{})}); old != nil {
		close(old.replaced)
	}
}

// Current returns the config in force.
func (l *Live) Current() *Config { return l.current.Load().config }

// Since returns when the config in force was made.
func (l *Live) Since() time.Time { return l.current.Load().since }

// Watch returns the config in force, and a channel that is closed when another replaces it.
func (l *Live) Watch() (*Config, <-chan struct{}) {
	r := l.current.Load()
	return r.config, r.replaced
}
