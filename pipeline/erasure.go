package pipeline

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/events"
)

const (
	// clockSlack is how slow the clock of a player who returns may be, if their game sends no sent_at.
	clockSlack = 24 * time.Hour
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
	if corrected := gjson.GetBytes(e.Extra, "sent_at").Exists(); corrected {
		return e.Time.Before(erasure.At.Add(-correctedSlack))
	}
	return !e.Time.After(erasure.ListedFrom)
}

// ErasedInFile is Erased for an event that is being imported. A file is likelier to be old than its clock slow.
func (n *Notices) ErasedInFile(e *events.Event) bool {
	erasure, ok := n.Erasure(e.Player)
	return ok && (!e.Time.After(erasure.At) || n.Erased(e, erasure.Offset))
}

// ErasedReject reports whether these very bytes were refused before, and erased with their player.
func (n *Notices) ErasedReject(data []byte) bool {
	return len(n.rejects) > 0 && n.erasedReject(playerIn(data), data)
}

func (n *Notices) erasedReject(player string, data []byte) bool {
	return len(n.rejects) > 0 && n.rejects[rejectFingerprint(player, string(prefix(data)))]
}

// fingerprint is the first 8 bytes of a text's SHA-256. fingerprintSQL is the same in ClickHouse.
func fingerprint(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.LittleEndian.Uint64(sum[:])
}

func fingerprintSQL(text string) string { return "reinterpretAsUInt64(SHA256(" + text + "))" }

func rejectFingerprint(player, raw string) uint64 { return fingerprint(player + "\n" + raw) }

var rejectFingerprintSQL = fingerprintSQL(`concat(player, char(10), raw)`)

// addErasure keeps what an earlier erasure of the same player had listed.
func (n *Notices) addErasure(erasure Erasure) error {
	sum, err := hex.DecodeString(erasure.Player)
	if err != nil || len(sum) != sha256.Size {
		return errors.New("its player is not a SHA-256")
	}
	earlier := n.erasures[[sha256.Size]byte(sum)]
	if erasure.ListedFrom.IsZero() {
		erasure.ListedFrom = erasure.At // it was posted by a release that listed nothing
	}
	if earlier.ListedFrom.After(erasure.ListedFrom) {
		erasure.ListedFrom = earlier.ListedFrom
	}
	erasure.Events = append(erasure.Events, earlier.Events...)
	slices.Sort(erasure.Events)
	erasure.Events = slices.Compact(erasure.Events)
	n.erasures[[sha256.Size]byte(sum)] = erasure
	n.counts[erasure.Partition]++
	return nil
}

// fingerprintsPerNotice keeps a notice well within MaxRecordSize.
const fingerprintsPerNotice = 20_000

// postErasures tells every service, now and on any replay, to drop what players have done so far.
// It returns the time of the erasure, and where each partition then ended.
func (l *Log) postErasures(ctx context.Context, held *holdings) (at time.Time, ends []int64, err error) {
	bounds, err := l.Events.awaitBounds(ctx)
	if err != nil {
		return at, nil, err
	}
	for _, b := range bounds {
		ends = append(ends, b.End)
	}
	at = time.Now().UTC()
	var notices []notice
	for rejects := range slices.Chunk(held.rejects, fingerprintsPerNotice) {
		notices = append(notices, notice{Rejects: rejects})
	}
	for _, player := range held.players {
		sum, home, keys := sha256.Sum256([]byte(player)), l.Home(player), held.recent[player]
		for first := true; first || len(keys) > 0; first = false {
			n := min(len(keys), fingerprintsPerNotice)
			notices = append(notices, notice{Erasure: &Erasure{
				Player: hex.EncodeToString(sum[:]), At: at, Partition: home, Offset: ends[home], Events: keys[:n], ListedFrom: held.recentFrom,
			}})
			keys = keys[n:]
		}
	}
	return at, ends, l.post(ctx, notices...)
}

// markerHeader is on a record that holds no event. Its value is an offset of the notices
// topic: whoever reads the record has first read the notices up to there.
const markerHeader = "questlog-notices"

func (l *Log) marker() Record {
	return Record{Value: []byte{}, Headers: []kafka.Header{{Key: markerHeader, Value: strconv.AppendInt(nil, l.Notices().next, 10)}}}
}

// settleNotices waits until groups have acted on the notices so far, and have finished all that they had in hand.
func (l *Log) settleNotices(ctx context.Context, groups ...Group) error {
	marker := l.marker()
	var marking errgroup.Group
	for _, home := range l.homes {
		marking.Go(func() error {
			return l.insist(ctx, func() error {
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
