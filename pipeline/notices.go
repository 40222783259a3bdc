package pipeline

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/events"
)

const noticeVersion = 1

// notice is one record of the notices topic. One field besides Version is set.
type notice struct {
	Version    int      `json:"version"`
	Partitions int      `json:"partitions,omitempty"`
	Epoch      int64    `json:"epoch,omitempty"`
	Erasure    *Erasure `json:"erasure,omitempty"`
}

// Erasure records that a player was forgotten, without holding their id.
type Erasure struct {
	// Player is the SHA-256 of the id, in hex.
	Player string    `json:"player"`
	At     time.Time `json:"at"`
	// Partition is the player's home, and Offset is where it ended at that time.
	Partition int   `json:"partition"`
	Offset    int64 `json:"offset"`
}

// Notices is what had been posted at some moment. It does not change.
type Notices struct {
	// Epoch rises with each rebuild. State from an earlier epoch is out of date.
	Epoch int64
	// Changed is closed when there are newer Notices.
	Changed chan struct{}

	homes    int
	erasures map[[sha256.Size]byte]Erasure
	counts   map[int]int
	next     int64
}

type noticeBoard struct {
	writing sync.Mutex
	current atomic.Pointer[Notices]
}

// Notices returns the latest that this process has read.
func (l *Log) Notices() *Notices { return l.board.current.Load() }

// Erasure returns the latest erasure of a player, if there was one.
func (n *Notices) Erasure(player string) (Erasure, bool) {
	if len(n.erasures) == 0 {
		return Erasure{}, false
	}
	erasure, ok := n.erasures[sha256.Sum256([]byte(player))]
	return erasure, ok
}

// Erasures counts the erasures that have been posted for a partition.
func (n *Notices) Erasures(partition int) int { return n.counts[partition] }

// Erased reports whether an event at an offset of its player's home dates from
// before the player was forgotten, by its place in the log, its receipt or its
// own time. So neither a replay nor an old file brings them back, while a player
// who returns starts afresh.
func (n *Notices) Erased(e *events.Event, offset int64) bool {
	erasure, ok := n.Erasure(e.Player)
	return ok && (offset < erasure.Offset || !e.ReceivedAt.After(erasure.At) || !e.Time.After(erasure.At))
}

// PostErasure tells every service, now and on any replay, to drop what a player has done so far.
func (l *Log) PostErasure(ctx context.Context, player string) (Erasure, error) {
	home := l.Home(player)
	bounds, err := l.Events.PartitionBounds(ctx, home)
	if err != nil {
		return Erasure{}, err
	}
	erasure := Erasure{Player: hashID(player), At: time.Now().UTC(), Partition: home, Offset: bounds.End}
	return erasure, l.post(ctx, notice{Erasure: &erasure})
}

func hashID(id string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(id))) }

// PostEpoch tells learners to drop their state and load the snapshots of a new epoch.
func (l *Log) PostEpoch(ctx context.Context, epoch int64) error {
	return l.post(ctx, notice{Epoch: epoch})
}

func (l *Log) post(ctx context.Context, n notice) error {
	n.Version = noticeVersion
	value, err := json.Marshal(n)
	if err != nil {
		return err
	}
	if _, err := l.notices.Produce(ctx, 0, Record{Value: value}); err != nil {
		return err
	}
	return l.ReadNotices(ctx)
}

// ReadNotices brings Notices up to date with all that has been posted. They also
// arrive by themselves, a moment later.
func (l *Log) ReadNotices(ctx context.Context) error { return l.notices.Scan(ctx, 0, l.applyNotices) }

func (l *Log) followNotices() {
	err := l.notices.Follow(l.closing, 0, l.Notices().next, l.applyNotices)
	if l.closing.Err() == nil {
		l.logger.Error("stopped following notices: restart this service", zap.Error(err))
	}
}

func (l *Log) applyNotices(batch *Batch) error {
	l.board.writing.Lock()
	defer l.board.writing.Unlock()
	old := l.Notices()
	if batch.Next <= old.next {
		return nil
	}
	fresh := &Notices{Epoch: old.Epoch, Changed: make(chan struct{}), homes: old.homes, erasures: maps.Clone(old.erasures), counts: maps.Clone(old.counts), next: batch.Next}
	for _, r := range batch.Records {
		var n notice
		if err := json.Unmarshal(r.Value, &n); err != nil || n.Version != noticeVersion {
			return Permanent(fmt.Errorf("record %d of %s is not a notice that this version of Questlog reads: upgrade it", r.Offset, l.notices.Name))
		}
		fresh.homes, fresh.Epoch = cmp.Or(fresh.homes, n.Partitions), max(fresh.Epoch, n.Epoch)
		if n.Erasure != nil && r.Offset >= old.next {
			var sum [sha256.Size]byte
			if _, err := hex.Decode(sum[:], []byte(n.Erasure.Player)); err != nil {
				return Permanent(fmt.Errorf("record %d of %s: %w", r.Offset, l.notices.Name, err))
			}
			fresh.erasures[sum] = *n.Erasure
			fresh.counts[n.Erasure.Partition]++
		}
	}
	l.board.current.Store(fresh)
	close(old.Changed)
	return nil
}
