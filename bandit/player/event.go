package player

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
	"github.com/questlog/questlog/wire"
)

// Event is one thing that happened to one player. Its quests need not be in any catalog.
//
// What directors know of a board beyond its life is in the Note of the event, and in that of each quest shown.
type Event struct {
	quest.Event
	// Player is a hash of the player's id. A census tells by it the boards of two players that share a Key. It is not stored.
	Player uint64
	// Received is when the event entered the log, in Unix milliseconds, or 0 if that
	// is unknown. It must be the same on every replay.
	Received int64

	// context is a board's, as JSON.
	context string
}

// Details are what directors learn from in a board, besides its quests' ids and types.
type Details struct {
	Context person.Context
	// Goals are the reward items that the player was after.
	Goals []string
	// Tags and Rewards go with the quests shown one for one, as far as they reach.
	Tags    []map[string]string
	Rewards [][]string
	// MaxActive is how many quests could be held from the board, or 0 for no limit.
	MaxActive int
}

const maxAttributes = feature.MaxTags + feature.MaxRewards

// Describe gives a board its details. Its name and its quests must have been set.
func (e *Event) Describe(d Details) {
	var (
		room  [maxAttributes]feature.Feature
		goals uint32
	)
	for i := range e.Shown[:min(len(e.Shown), MaxOffers)] {
		attributes := room[:0]
		if i < len(d.Tags) {
			for name, value := range d.Tags[i] {
				attributes = append(attributes, feature.Tag(name, value))
			}
		}
		if i < len(d.Rewards) {
			for _, item := range d.Rewards[i] {
				if attributes = append(attributes, feature.Reward(item)); slices.Contains(d.Goals, item) {
					goals |= 1 << i
				}
			}
		}
		e.Shown[i].Note = offerNote(attributes)
	}
	e.Note, e.context = boardNote(d.MaxActive, goals, feature.AppendAudiences(room[:0], e.Board, d.Context)), ""
	if len(d.Context) > 0 {
		text, _ := json.Marshal(d.Context) // one with a number that is not finite goes without labels
		e.context = string(text)
	}
}

func offerNote(attributes []feature.Feature) string {
	var room [64]byte
	return string(feature.AppendSet(room[:0], attributes, maxAttributes))
}

// A board's note is two bytes of its limit on quests held, four of the offers that serve a goal, and its audiences.
const noteHeader = 6

func boardNote(maxActive int, goals uint32, audiences []feature.Feature) string {
	var room [128]byte
	note := binary.LittleEndian.AppendUint16(room[:0], uint16(min(max(maxActive, 0), math.MaxUint16)))
	return string(feature.AppendSet(binary.LittleEndian.AppendUint32(note, goals), audiences, feature.MaxAudiences))
}

// FromEvent returns a logged event as directors learn from it. Its Kind is 0 if they do not. It shares e's text.
// maxActive gives the limit of a named board, for boards that were logged without theirs.
func FromEvent(e *events.Event, maxActive func(board string) int) Event {
	converted := Event{Event: quest.FromEvent(e), Player: xxhash.Sum64String(e.Player), Received: e.ReceivedAt.UnixMilli()}
	converted.Session = ""
	if converted.Kind == quest.Proposed {
		converted.readDetails(e, maxActive)
	}
	return converted
}

// readDetails is Describe for a logged board, with no maps in between.
func (e *Event) readDetails(logged *events.Event, maxActive func(board string) int) {
	var (
		room     [maxAttributes]feature.Feature
		wantRoom [4]feature.Feature
		wanted   = wantRoom[:0]
		goals    uint32
	)
	logged.Field("goals").ForEach(func(_, item gjson.Result) bool {
		wanted = append(wanted, feature.Reward(item.String()))
		return true
	})
	i := 0
	logged.Field("quests").ForEach(func(_, offer gjson.Result) bool {
		if i == min(len(e.Shown), MaxOffers) {
			return false
		}
		attributes := appendAttributes(room[:0], offer)
		if slices.ContainsFunc(attributes, func(f feature.Feature) bool { return slices.Contains(wanted, f) }) {
			goals |= 1 << i
		}
		e.Shown[i].Note = offerNote(attributes)
		i++
		return true
	})

	audiences := feature.AppendBoard(room[:0], e.Board)
	if context := logged.Field("context"); context.IsObject() {
		e.context = context.Raw
		for field, value := range events.ContextFields(context) {
			audiences = feature.AppendField(audiences, field, value)
		}
	}
	limit := int(min(logged.Field("max_active").Num, math.MaxUint16))
	if limit <= 0 {
		limit = maxActive(e.Board)
	}
	e.Note, e.Request = boardNote(limit, goals, audiences), logged.Field("request_hash").Uint()
}

// appendAttributes appends those of the tags and rewards of a quest on a logged board.
func appendAttributes(list []feature.Feature, offer gjson.Result) []feature.Feature {
	offer.ForEach(func(key, field gjson.Result) bool {
		isTags, isRewards := key.Str == "tags" && field.IsObject(), key.Str == "rewards" && field.IsArray()
		if !isTags && !isRewards {
			return true
		}
		field.ForEach(func(name, v gjson.Result) bool {
			if isRewards {
				list = append(list, feature.Reward(v.String()))
			} else if value, ok := person.ValueOf(v); ok {
				list = append(list, feature.Tag(name.Str, value.String()))
			}
			return true
		})
		return true
	})
	return list
}

// Write stores e as part of some larger state, whose version must change with Version.
func (e *Event) Write(w *wire.Writer) {
	e.Event.Write(w)
	w.Int(e.Received - e.Time)
	w.Text(e.context)
}

// Read replaces e with what Write stored. The reader reports any fault.
func (e *Event) Read(r *wire.Reader, arena *quest.Arena) {
	e.Event.Read(r, arena)
	e.Player, e.Received, e.context = 0, e.Time+r.Int(), r.Text()
}
