package config

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"time"
)

const pollEvery = 400 * time.Millisecond

// WatchFiles calls changed whenever the file of a loaded config or its catalog has changed, until ctx ends.
//
// It compares contents, which works for the swapped links of a Kubernetes ConfigMap as well as for an editor. Half a
// file may be valid, and would end the experiments that it lacks. So it waits until they have held still for one poll
// and, on Linux, until their writers have closed them.
func (c *Config) WatchFiles(ctx context.Context, changed func()) {
	writers := watchWriters()
	defer writers.close()
	loaded, watched := c.digest, files{path: c.Path}
	for seen, ticks := loaded, time.Tick(pollEvery); ; {
		now, paths := watched.digest()
		if !slices.ContainsFunc(paths, writers.hasOne) && now == seen && now != loaded {
			loaded = now
			changed()
		}
		seen = now
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// writerPatience is how long loading waits for a file's writer.
const writerPatience = 30 * time.Second

// awaitWriters waits until nobody has a config file or its catalog open for writing, as far as that can be known.
func awaitWriters(path string) error {
	watched := files{path: path}
	for started := time.Now(); ; time.Sleep(pollEvery / 4) {
		_, paths := watched.digest()
		i := slices.IndexFunc(paths, func(path string) bool {
			open, _ := isOpenForWriting(path)
			return open
		})
		if i < 0 {
			return nil
		}
		if time.Since(started) > writerPatience {
			return fmt.Errorf("%s is still being written: close it in the program that has it open", paths[i])
		}
	}
}

// files are a config file and the catalog that it names.
type files struct {
	path string
	// catalog is the one that the config names, if any, while its text is this.
	text    []byte
	catalog string
}

// digest hashes them, and returns their paths. A file that cannot be read counts as empty.
func (f *files) digest() (sum [sha256.Size]byte, paths []string) {
	if text, _ := readFile(f.path); !bytes.Equal(text, f.text) {
		var named Config
		if settings, _ := parseYAML(text); settings != nil {
			_ = decodeYAML(settings, &named) // Load will say what is wrong
		}
		f.text, f.catalog = text, named.Quests.Path
	}
	if f.catalog == "" {
		return sha256.Sum256(f.text), []string{f.path}
	}
	paths = []string{f.path, resolve(f.path, f.catalog)}
	catalog, _ := os.ReadFile(paths[1])
	return sha256.Sum256(slices.Concat(f.text, catalog)), paths
}
