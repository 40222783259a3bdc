package pipeline

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/segmentio/kafka-go"
	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/events"
)

const (
	// ClockSlack is how slow the clock of a player who returns may be, if their game sends no sent_at.
	ClockSlack = 24 * time.Hour
	// correctedSlack is how far off a time may still be once it is corrected by sent_at.
	correctedSlack = 10 * time.Second
)

// Erasure records that a player was forgotten, without holding their id or anything that they sent.
type Erasure struct {
	// Player is the SHA-256 of the id, in hex.
	Player string    `json:"player"`
	At     time.Time `json:"at"`
	// Partition is the player's home, and Offset is where it ended at that time.
	Partition int   `json:"partition"`
	Offset    int64 `json:"offset"`
	// Events has the key of each erased event that is dated after ListedFrom, in order.
	// Their dates alone would not tell them from those of a player who returns.
	Events     []uint64  `json:"events,omitempty"`
	ListedFrom time.Time `json:"listed_from,omitzero"`
	// Rejects has a RejectFingerprint for each reject that was erased. Of players who were erased together, the first has them all.
	Rejects []uint64 `json:"rejects,omitempty"`
}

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

// Erased reports whether an event at an offset of its player's home is from before
// the player was forgotten. So neither a replay nor a copy sent again brings them
// back, while a player who returns starts afresh.
func (n *Notices) Erased(e *events.Event, offset int64) bool {
	erasure, ok := n.Erasure(e.Player)
	if !ok {
		return false
	}
	if offset < erasure.Offset || !e.ReceivedAt.After(erasure.At) {
		return true
	}
	if _, listed := slices.BinarySearch(erasure.Events, e.Key()); listed {
		return true
	}
	if e.HasSentAt() {
		return e.Time.Before(erasure.At.Add(-correctedSlack))
	}
	return !e.Time.After(erasure.ListedFrom)
}

// ErasedInFile is Erased for an event that is being imported. A file is likelier to be old than its clock slow.
func (n *Notices) ErasedInFile(e *events.Event) bool {
	erasure, ok := n.Erasure(e.Player)
	return ok && (!e.Time.After(erasure.At) || n.Erased(e, erasure.Offset)) || n.AliasErased(e)
}

// ErasedReject reports whether these very bytes were refused before, and erased with their player.
func (n *Notices) ErasedReject(data []byte) bool {
	return len(n.rejects) > 0 && n.erasedReject(playerIn(data), data)
}

func (n *Notices) erasedReject(player string, data []byte) bool {
	return len(n.rejects) > 0 && n.rejects[RejectFingerprint(player, string(prefix(data)))]
}

// RejectFingerprint stands for a reject's player and bytes.
func RejectFingerprint(player, raw string) uint64 { return Fingerprint(player + "\n" + raw) }

// Check refuses an erasure that was read from somewhere else.
func (e Erasure) Check() error {
	if sum, err := hex.DecodeString(e.Player); err != nil || len(sum) != sha256.Size {
		return errors.New("its player is not a SHA-256")
	}
	return nil
}

func (e Erasure) hash() [sha256.Size]byte {
	sum, _ := hex.DecodeString(e.Player) // it has been checked
	return [sha256.Size]byte(sum)
}

// Fingerprint is that of the player's id.
func (e Erasure) Fingerprint() uint64 {
	sum := e.hash()
	return binary.LittleEndian.Uint64(sum[:])
}

// parts splits an erasure so that each part fits in an event.
func (e Erasure) parts() (parts []Erasure) {
	const keysPerPart = 2500
	for keys, rejects := e.Events, e.Rejects; len(parts) == 0 || len(keys)+len(rejects) > 0; keys, rejects = keys[len(e.Events):], rejects[len(e.Rejects):] {
		e.Events = keys[:min(len(keys), keysPerPart)]
		e.Rejects = rejects[:min(len(rejects), keysPerPart-len(e.Events))]
		parts = append(parts, e)
	}
	return parts
}

// JSON returns the events that record the erasure. They are the same each time, so their copies collapse.
func (e Erasure) JSON() (lines [][]byte) {
	e.Partition, e.Offset = noPartition, 0
	for i, part := range e.parts() {
		line, _ := json.Marshal(struct { // it holds nothing that JSON cannot
			events.Draft
			Version int     `json:"version"`
			Erasure Erasure `json:"erasure"`
		}{events.Draft{ID: fmt.Sprintf("%.16s-%d", e.Player, i), Type: events.Erasure, Time: e.At, Player: events.SystemPlayer}, 1, part})
		lines = append(lines, line)
	}
	return lines
}

// noPartition is that of an erasure that was made in another log.
const noPartition = -1

// All lists the latest erasure of each forgotten player, oldest first, and the fingerprints of the erased rejects.
func (n *Notices) All() (erasures []Erasure, rejects []uint64) {
	byTime := func(a, b Erasure) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Player, b.Player)) }
	return slices.SortedFunc(maps.Values(n.erasures), byTime), slices.Sorted(maps.Keys(n.rejects))
}

// addErasure keeps what an earlier erasure of the same player had listed.
func (n *Notices) addErasure(erasure Erasure) error {
	if err := erasure.Check(); err != nil {
		return err
	}
	earlier := n.erasures[erasure.hash()]
	if erasure.ListedFrom.IsZero() {
		erasure.ListedFrom = erasure.At // it was posted by a release that listed nothing
	}
	if earlier.ListedFrom.After(erasure.ListedFrom) {
		erasure.ListedFrom = earlier.ListedFrom
	}
	for _, reject := range erasure.Rejects {
		n.rejects[reject] = true
	}
	union := func(a, b []uint64) []uint64 { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	erasure.Events, erasure.Rejects = union(erasure.Events, earlier.Events), union(erasure.Rejects, earlier.Rejects)
	n.erasures[erasure.hash()] = erasure
	n.counts[erasure.Partition]++
	n.Adopting = n.Adopting || erasure.Partition == noPartition
	return nil
}

// Erasing is what an erasure is about to remove.
type Erasing struct {
	Players []string
	// Recent has the keys of each player's events that are dated after RecentFrom.
	Recent     map[string][]uint64
	RecentFrom time.Time
	// Rejects has a RejectFingerprint for each of their rejects.
	Rejects []uint64
}

// PostErasures tells every service, now and on any replay, to drop what players have done so far.
// It returns the time of the erasure, and where each partition then ended.
func (l *Log) PostErasures(ctx context.Context, erasing *Erasing) (at time.Time, ends []int64, err error) {
	bounds, err := l.Events.awaitBounds(ctx)
	if err != nil {
		return at, nil, err
	}
	for _, b := range bounds {
		ends = append(ends, b.End)
	}
	at = time.Now().UTC()
	var notices []notice
	for i, player := range erasing.Players {
		sum, home := sha256.Sum256([]byte(player)), l.Home(player)
		erasure := Erasure{Player: hex.EncodeToString(sum[:]), At: at, Partition: home, Offset: ends[home], Events: erasing.Recent[player], ListedFrom: erasing.RecentFrom}
		if i == 0 {
			erasure.Rejects = erasing.Rejects
		}
		for _, part := range erasure.parts() {
			notices = append(notices, notice{Erasure: &part})
		}
	}
	if err := l.post(ctx, notices...); err != nil {
		return at, nil, err
	}
	posted := make([]Erasure, len(erasing.Players))
	for i, player := range erasing.Players {
		posted[i], _ = l.Notices().Erasure(player) // with what earlier ones listed
	}
	return at, ends, l.LogErasures(ctx, posted)
}

// LogErasures appends erasures as events, so that a backup of the store has them.
func (l *Log) LogErasures(ctx context.Context, erasures []Erasure) error {
	var entries []Entry
	for _, erasure := range erasures {
		for _, line := range erasure.JSON() {
			entries = append(entries, Valid(events.SystemPlayer, line))
		}
	}
	return l.Deliver(ctx, entries...)
}

// Lacks reports whether a checked erasure is later than any that has been posted for its player.
func (n *Notices) Lacks(e Erasure) bool { return e.At.After(n.erasures[e.hash()].At) }

// AdoptErasures posts some erasures that were made in another log.
func (l *Log) AdoptErasures(ctx context.Context, erasures []Erasure) error {
	var notices []notice
	for _, erasure := range slices.SortedFunc(slices.Values(erasures), func(a, b Erasure) int { return a.At.Compare(b.At) }) {
		erasure.Partition, erasure.Offset = noPartition, 0
		notices = append(notices, notice{Erasure: &erasure})
	}
	return l.post(ctx, notices...)
}

// PostFinished says that the store no longer holds the players of an erasure.
func (l *Log) PostFinished(ctx context.Context) error { return l.post(ctx, notice{Finished: true}) }

// markerHeader is on a record that holds no event. Its value is an offset of the notices
// topic: whoever reads the record has first read the notices up to there.
const markerHeader = "questlog-notices"

func (l *Log) marker() Record {
	return Record{Value: []byte{}, Headers: []kafka.Header{{Key: markerHeader, Value: strconv.AppendInt(nil, l.Notices().next, 10)}}}
}

// SettleNotices waits until groups have acted on the notices so far, and have finished all that they had in hand.
func (l *Log) SettleNotices(ctx context.Context, groups ...Group) error {
	marker := l.marker()
	var marking errgroup.Group
	for _, home := range l.homes {
		marking.Go(func() error {
			return l.retryWrite(ctx, func() error {
				_, err := l.Events.Produce(ctx, home, marker)
				return err
			})
		})
	}
	if err := marking.Wait(); err != nil {
		return err
	}
	return l.Settle(ctx, groups...)
}

// heedMarkers reads the notices that a batch's markers ask for.
func (l *Log) heedMarkers(ctx context.Context, batch *Batch) error {
	for i := range batch.Records {
		if value := batch.Records[i].Header(markerHeader); value != nil {
			if wanted, _ := strconv.ParseInt(string(value), 10, 64); wanted > l.Notices().next {
				return l.ReadNotices(ctx)
			}
		}
	}
	return nil
}
