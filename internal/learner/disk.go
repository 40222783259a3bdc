package learner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"
	"go.uber.org/zap"
)

// blockCacheSize is the memory that all partitions share for what they read from disk.
const blockCacheSize = 64 << 20

// disk is the folder in which a learner keeps its partitions, a Pebble store for each.
// All of it can be made again, so no write waits for the disk.
type disk struct {
	dir string
	// lock is nil for a temporary folder.
	lock    *flock.Flock
	cache   *pebble.Cache
	logger  *zap.Logger
	closing chan struct{}
}

// openDisk takes dir, or makes a temporary folder if dir is empty or another learner has it.
func openDisk(dir string, logger *zap.Logger) (d *disk, err error) {
	d = &disk{dir: dir, logger: logger, closing: make(chan struct{})}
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
	d.cache = pebble.NewCache(blockCacheSize)
	return d, nil
}

// close follows the closing of every store.
func (d *disk) close() error {
	d.cache.Unref()
	if d.lock == nil {
		return os.RemoveAll(d.dir)
	}
	return d.lock.Unlock()
}

const partitionPrefix = "partition-"

func (d *disk) path(partition int) string {
	return filepath.Join(d.dir, partitionPrefix+strconv.Itoa(partition))
}

// partitions lists those that have a store here.
func (d *disk) partitions() (partitions []int) {
	entries, _ := os.ReadDir(d.dir) // what cannot be listed cannot be used
	for _, entry := range entries {
		var partition int
		if _, err := fmt.Sscanf(entry.Name(), partitionPrefix+"%d", &partition); err == nil {
			partitions = append(partitions, partition)
		}
	}
	return partitions
}

func (d *disk) remove(partition int) error { return os.RemoveAll(d.path(partition)) }

func (d *disk) open(partition int) (*pebble.DB, error) {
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
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	return pebble.Open(d.path(partition), options)
}

// awaitSpace holds up a write that found the disk full, since Pebble ends the process over some of those.
func (d *disk) awaitSpace() {
	for isFull(d.dir) {
		select {
		case <-d.closing:
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func isFull(dir string) bool {
	const enough = 4 << 20
	usage, err := vfs.Default.GetDiskUsage(dir)
	return err == nil && usage.AvailBytes < enough
}

// quietLogger drops Pebble's account of its routine work.
type quietLogger struct{ *zap.SugaredLogger }

func (quietLogger) Infof(string, ...any) {}

// read passes use the value of a key, which is valid until it returns. It does not call it if there is none.
func read(db *pebble.DB, key []byte, use func([]byte) error) error {
	value, closer, err := db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	defer closer.Close()
	return use(value)
}
