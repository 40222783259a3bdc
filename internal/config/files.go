package config

import (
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
	loaded := c.digest
	for seen, ticks := loaded, time.Tick(pollEvery); ; {
		now, paths := digest(c.Path)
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
	for started := time.Now(); ; time.Sleep(pollEvery / 4) {
		_, paths := digest(path)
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

// digest hashes a config file and the catalog that it names, and returns their paths. A file that cannot be read counts as empty.
func digest(path string) (sum [sha256.Size]byte, paths []string) {
	data, _ := readFile(path)
	var named Config
	if settings, _ := parseYAML(data); settings != nil {
		_ = decodeYAML(settings, &named) // Load will say what is wrong
	}
	if named.Quests.Path == "" {
		return sha256.Sum256(data), []string{path}
	}
	paths = []string{path, resolve(path, named.Quests.Path)}
	catalog, _ := os.ReadFile(paths[1])
	return sha256.Sum256(append(data, catalog...)), paths
}
