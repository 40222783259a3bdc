package store

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"
	"github.com/maypok86/otter/v2"
	"go.uber.org/zap"
)

// All partitions share blockCacheSize for what they read from disk, and cachedBytes for the players who were asked about lately.
const blockCacheSize, cachedBytes = 64 << 20, 128 << 20

// Disk is the folder in which a learner keeps its partitions, a Pebble store for each.
// All of it can be made again, so no write waits for the disk.
type Disk struct {
	dir string
	// lock is nil for a temporary folder.
	lock    *flock.Flock
	cache   *pebble.Cache
	logger  *zap.Logger
	players *otter.Cache[cacheKey, *cachedPlayer]
	closing chan struct{}
	// StopWaiting ends the wait of writes that found the disk full. It goes before closing the stores.
	StopWaiting func()
}

// OpenDisk takes dir, or makes a temporary folder if dir is empty or another learner has it.
func OpenDisk(dir string, logger *zap.Logger) (d *Disk, err error) {
	d = &Disk{dir: dir, logger: logger, closing: make(chan struct{})}
	var locked bool
	if dir != "" {
		lock := flock.New(filepath.Join(dir, "lock"))
		if err = os.MkdirAll(dir, 0o700); err == nil {
			locked, err = lock.TryLock()
		}
		if locked {
			d.lock = lock
		} else if err == nil {
			logger.Warn("another learner keeps its players in this folder, so this one uses a temporary folder", zap.String("folder", dir))
		}
	}
	if !locked && err == nil {
		d.dir, err = os.MkdirTemp("", "questlog-players-")
	}
	if err != nil {
		return nil, fmt.Errorf("make a folder for players' state (%w): name a writable one with --state", err)
	}
	d.cache, d.StopWaiting = pebble.NewCache(blockCacheSize), sync.OnceFunc(func() { close(d.closing) })
	d.players = newCache()
	return d, nil
}

// Lasts reports whether the folder will outlast the process.
func (d *Disk) Lasts() bool { return d.lock != nil }

// Close follows the closing of every store.
func (d *Disk) Close() error {
	d.cache.Unref()
	if d.lock == nil {
		return os.RemoveAll(d.dir)
	}
	return d.lock.Unlock()
}

// File returns the path of one that the learner keeps beside its partitions.
func (d *Disk) File(name string) string { return filepath.Join(d.dir, name) }

const partitionPrefix = "partition-"

func (d *Disk) path(partition int) string {
	return filepath.Join(d.dir, partitionPrefix+strconv.Itoa(partition))
}

// Partitions lists those that have a store here.
func (d *Disk) Partitions() (partitions []int) {
	entries, _ := os.ReadDir(d.dir) // what cannot be listed cannot be used
	for _, entry := range entries {
		var partition int
		if _, err := fmt.Sscanf(entry.Name(), partitionPrefix+"%d", &partition); err == nil {
			partitions = append(partitions, partition)
		}
	}
	return partitions
}

// Remove deletes a partition's store, which must not be open.
func (d *Disk) Remove(partition int) error { return os.RemoveAll(d.path(partition)) }

func (d *Disk) openPebble(partition int) (*pebble.DB, error) {
	options := &pebble.Options{
		Cache: d.cache, FormatMajorVersion: pebble.FormatTableFormatV6, MaxManifestFileSize: 1 << 20,
		// The events topic is the write-ahead log. A crash leaves the store as it was after some earlier batch.
		DisableWAL: true,
		FS:         vfs.OnDiskFull(vfs.Default, d.awaitSpace),
		Logger:     quietLogger{d.logger.Sugar()},
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) {
				d.logger.Warn("players' state could not be written to disk, and will be tried again", zap.Error(err))
				time.Sleep(100 * time.Millisecond) // Pebble would try again at once
			},
			// The read that met it fails, and the partition is then restored. By default Pebble ends the process.
			DataCorruption: func(pebble.DataCorruptionInfo) {},
		},
	}
	// An erasure rewrites a file of each level. So files are small, and smallest in a store that has few levels.
	for level := range options.TargetFileSizes {
		options.TargetFileSizes[level] = 2 << 20
	}
	options.TargetFileSizes[1] = 512 << 10
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	return pebble.Open(d.path(partition), options)
}

// awaitSpace holds up a write that found the disk full, since Pebble ends the process over some of those.
func (d *Disk) awaitSpace() {
	for IsFull(d.dir) {
		select {
		case <-d.closing:
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// IsFull reports whether a folder's disk has no room to speak of.
func IsFull(dir string) bool {
	const enough = 4 << 20
	usage, err := vfs.Default.GetDiskUsage(dir)
	return err == nil && usage.AvailBytes < enough
}

// quietLogger drops Pebble's account of its routine work.
type quietLogger struct{ *zap.SugaredLogger }

func (quietLogger) Infof(string, ...any) {}
