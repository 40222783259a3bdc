package pipeline

import (
	"bytes"
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
)

// RecordKind says what a record of the events topic is. Every consumer finds the
// same one, which is why ClickHouse and the learner see the same events in the same order.
type RecordKind int

const (
	// Placed is a valid event on its player's partition.
	Placed RecordKind = iota
	// Misplaced is a valid event on another partition. Ingest appends it
	// again, and everyone else passes over this copy.
	Misplaced
	// Invalid is not an event, and belongs in rejects.
	Invalid
	// Erased belongs to a player who was forgotten, or marks the place of an erasure.
	Erased
	// Overtaken is a conditional write whose condition failed.
	Overtaken
	// Copied is the copy of an alias for the state of one of its ids, which CopiedFor gives. It is not stored.
	Copied
)

// Reject is a row of the view rejects.
type Reject struct {
	ReceivedAt time.Time `ch:"received_at" json:"received_at"`
	Source     string    `ch:"source" json:"source"`
	Player     string    `ch:"player" json:"player"`
	Reason     string    `ch:"reason" json:"reason"`
	// Raw is the bytes as sent, or their first events.MaxSize.
	Raw       string `ch:"raw" json:"raw"`
	Size      int64  `ch:"size" json:"size"`
	Partition int32  `ch:"partition" json:"partition"`
	Offset    int64  `ch:"offset" json:"offset"`
}

// Classify decodes a record of a partition into e. The Reject is set if the kind is Invalid.
func (l *Log) Classify(e *events.Event, partition int, r *Record) (RecordKind, *Reject) {
	if r.Condition == Failed {
		return Overtaken, nil
	}
	if r.Header(markerHeader) != nil {
		return Erased, nil
	}
	if reason := r.Header(reasonHeader); reason != nil {
		return l.reject(partition, r, string(reason))
	}
	if err := e.Decode(r.Value, r.Time); err != nil {
		return l.reject(partition, r, err.Error())
	}
	if r.Header(copyHeader) != nil {
		if l.Notices().AliasErased(e) {
			return Erased, nil
		}
		return Copied, nil
	}
	switch home := l.Home(e.Player) == partition; {
	case home && l.Notices().Erased(e, r.Offset), !home && l.Notices().Erased(e, math.MaxInt64), l.Notices().AliasErased(e):
		return Erased, nil
	case !home:
		return Misplaced, nil
	}
	return Placed, nil
}

func (l *Log) reject(partition int, r *Record, reason string) (RecordKind, *Reject) {
	reject := &Reject{
		ReceivedAt: cmp.Or(r.Time, time.Now()), Source: "topic " + l.Events.Name, Player: playerIn(r.Value), Reason: reason,
		Raw: string(prefix(r.Value)), Size: int64(len(r.Value)), Partition: int32(partition), Offset: r.Offset,
	}
	if source := r.Header(sourceHeader); source != nil {
		reject.Source = string(source)
	}
	if size, err := strconv.ParseInt(string(r.Header(sizeHeader)), 10, 64); err == nil {
		reject.Size = size
	}
	if reject.Player == "" || reject.Size > int64(len(r.Value)) {
		reject.Player = asPlayer(string(r.Key)) // producers key by player, and so does Refused, before it cuts
	}
	notices := l.Notices()
	if erasure, ok := notices.Erasure(reject.Player); ok && !r.Time.After(erasure.At) {
		return Erased, nil
	}
	if notices.erasedReject(reject.Player, r.Value) {
		return Erased, nil
	}
	return Invalid, reject
}

func prefix(data []byte) []byte { return data[:min(len(data), events.MaxSize)] }

// playerIn finds the player in bytes that may not be valid JSON, so that their rejects can be erased with them.
func playerIn(data []byte) string {
	player := gjson.GetBytes(data, "player")
	if !player.Exists() && len(data) > events.MaxSize {
		// An event that is cut off may name its player only past the cut.
		past := data[events.MaxSize-2*events.MaxNameLength:]
		if at := bytes.Index(past, []byte(`"player"`)); at >= 0 {
			player = gjson.Get("{"+string(prefix(past[at:])), "player")
		}
	}
	if player.Type == gjson.Number {
		return asPlayer(player.Raw)
	}
	return asPlayer(player.Str)
}

func asPlayer(name string) string {
	if len(name) > events.MaxNameLength {
		return ""
	}
	return strings.ToValidUTF8(name, "\uFFFD")
}
