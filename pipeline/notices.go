package pipeline

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/questlog/questlog/events"
)

const noticeVersion = 1

// notice is one record of the notices topic. One field besides Version is set.
type notice struct {
	Version    int          `json:"version"`
	Partitions int          `json:"partitions,omitempty"`
	Epoch      int64        `json:"epoch,omitempty"`
	Erasure    *Erasure     `json:"erasure,omitempty"`
	Secret     string       `json:"secret,omitempty"`
	ID         string       `json:"id,omitempty"`
	Journal    *journalPart `json:"journal,omitempty"`
	// Rejects has the fingerprints of erased rejects, where an earlier release posted them apart from their Erasure.
	Rejects []uint64 `json:"rejects,omitempty"`
	// Finished says that the store no longer holds the players of an erasure.
	Finished bool `json:"finished,omitempty"`
	Expired  bool `json:"expired,omitempty"`
}

// Notices is what had been posted at some moment. It does not change.
type Notices struct {
	// Epoch rises with each rebuild. State from an earlier epoch is out of date.
	Epoch int64
	// Finished counts the erasures that are complete. What was read from the store before one is out of date.
	Finished int
	// Adopting is set from when an erasure of another log is adopted until an erasure is next complete.
	Adopting bool
	// Expired is set once expired events may have been taken out of the log, which then lacks them even if it starts at 0.
	Expired bool
	// Secret is random, and empty until EnsureSecret has been called. It shows who can read this log.
	Secret string
	// ID tells this log from any other, once it has had a Secret.
	ID string
	// Changed is closed when there are newer Notices.
	Changed chan struct{}

	homes    int
	erasures map[[sha256.Size]byte]Erasure
	rejects  map[uint64]bool
	counts   map[int]int
	journal  map[events.Type][]JournalEntry
	// assembler is shared with later Notices, and belongs to whoever makes those.
	assembler *assembler
	next      int64
}

type latestNotices struct {
	writing sync.Mutex
	current atomic.Pointer[Notices]
}

// Notices returns the latest that this process has read.
func (l *Log) Notices() *Notices { return l.latest.current.Load() }

// ErasedOn lists the SHA-256 of each forgotten id that lives on a partition.
func (n *Notices) ErasedOn(partition int) iter.Seq[[sha256.Size]byte] {
	return func(yield func([sha256.Size]byte) bool) {
		for hash, erasure := range n.erasures {
			if erasure.Partition == partition && !yield(hash) {
				return
			}
		}
	}
}

// PostEpoch tells learners to drop their state and load the snapshots of a new epoch.
func (l *Log) PostEpoch(ctx context.Context, epoch int64) error {
	return l.post(ctx, notice{Epoch: epoch})
}

func (l *Log) post(ctx context.Context, notices ...notice) error {
	records := make([]Record, len(notices))
	for i, n := range notices {
		n.Version = noticeVersion
		value, err := json.Marshal(n)
		if err != nil {
			return err
		}
		records[i].Value = value
	}
	err := l.retryWrite(ctx, func() error {
		_, err := l.notices.Produce(ctx, 0, records...)
		return err
	})
	if err != nil {
		return err
	}
	return l.ReadNotices(ctx)
}

// ReadNotices brings Notices up to date with all that has been posted. They also
// arrive by themselves, a moment later.
func (l *Log) ReadNotices(ctx context.Context) error {
	return l.notices.ScanFrom(ctx, 0, l.Notices().next, l.applyNotices)
}

func (l *Log) followNotices() {
	err := l.notices.Follow(l.closing, 0, l.Notices().next, l.applyNotices)
	if l.closing.Err() == nil {
		l.logger.Error("stopped following notices: restart this service", zap.Error(err))
	}
}

func (l *Log) applyNotices(batch *Batch) error {
	l.latest.writing.Lock()
	defer l.latest.writing.Unlock()
	old := l.Notices()
	if batch.Next <= old.next {
		return nil
	}
	fresh := *old
	fresh.Changed, fresh.next = make(chan struct{}), batch.Next
	fresh.erasures, fresh.rejects, fresh.counts = maps.Clone(old.erasures), maps.Clone(old.rejects), maps.Clone(old.counts)
	fresh.journal = maps.Clone(old.journal)
	for _, r := range batch.Records {
		if r.Offset < old.next {
			continue
		}
		if err := fresh.Add(r.Value); err != nil {
			return Permanent(fmt.Errorf("record %d of %s: %w", r.Offset, l.notices.Name, err))
		}
	}
	l.latest.current.Store(&fresh)
	close(old.Changed)
	return nil
}

// NoNotices returns those of an empty log.
func NoNotices() *Notices {
	return &Notices{
		Changed: make(chan struct{}), erasures: map[[sha256.Size]byte]Erasure{}, rejects: map[uint64]bool{}, counts: map[int]int{},
		journal: map[events.Type][]JournalEntry{}, assembler: new(assembler),
	}
}

// Add reads the next record of a notices topic into Notices that NoNotices gave, and that nobody else has yet.
func (n *Notices) Add(record []byte) error {
	var posted notice
	if err := json.Unmarshal(record, &posted); err != nil || posted.Version != noticeVersion {
		return errors.New("it is not a notice that this version of Questlog reads: upgrade it")
	}
	n.homes, n.Epoch = cmp.Or(n.homes, posted.Partitions), max(n.Epoch, posted.Epoch)
	n.Expired = n.Expired || posted.Expired
	if posted.Secret != "" {
		posted.ID = logID(posted.Secret)
	}
	n.Secret, n.ID = cmp.Or(n.Secret, posted.Secret), cmp.Or(n.ID, posted.ID)
	for _, reject := range posted.Rejects {
		n.rejects[reject] = true
	}
	if posted.Journal != nil {
		if entry, whole := n.assembler.add(*posted.Journal); whole {
			n.journal[entry.Kind] = append(n.journal[entry.Kind], entry)
		}
	}
	if posted.Finished {
		n.Finished, n.Adopting = n.Finished+1, false
	}
	if posted.Erasure != nil {
		return n.addErasure(*posted.Erasure)
	}
	return nil
}

// PostExpired says, once, that the broker may lack old events that have expired.
func (l *Log) PostExpired(ctx context.Context) error {
	if l.Notices().Expired {
		return nil
	}
	return l.post(ctx, notice{Expired: true})
}
