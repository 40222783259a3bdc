// Package events is the contract between a game and Questlog: the types of
// event, and how they are decoded and validated.
package events

import (
	"encoding/binary"
	"encoding/json"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Type says what happened. Types that are not listed here are stored as sent.
type Type string

// The types whose fields Questlog validates and understands.
const (
	SessionStart   Type = "session_start"
	SessionEnd     Type = "session_end"
	Alias          Type = "alias"
	Assignment     Type = "assignment"
	QuestProposal  Type = "quest_proposal"
	BoardView      Type = "board_view"
	QuestAccept    Type = "quest_accept"
	QuestSubmit    Type = "quest_submit"
	QuestAbandon   Type = "quest_abandon"
	QuestExpire    Type = "quest_expire"
	StoryAction    Type = "story_action"
	PlayerProfile  Type = "player_profile"
	SurveyResponse Type = "survey_response"
	Feedback       Type = "feedback"
	Metric         Type = "metric"

	// PlayerRow is one row of an imported table of players: an experiment, a
	// variant, and metrics that replace those of the player's earlier rows.
	PlayerRow Type = "player_row"
	// Config records the experiments and analysis settings in force. Its player is SystemPlayer.
	Config Type = "questlog.config"
	// Erasure records, by hashes alone, that a player was forgotten. Its player is SystemPlayer.
	Erasure Type = "questlog.erasure"
	// Revision is a part of a revision of the config, and Access of a change to the keys. Audit says who had a player exported or erased.
	Revision Type = "questlog.revision"
	Access   Type = "questlog.access"
	Audit    Type = "questlog.audit"
)

// Types lists the known types.
var Types = []Type{
	SessionStart, SessionEnd, Alias, Assignment, QuestProposal, BoardView, QuestAccept, QuestSubmit, QuestAbandon, QuestExpire,
	StoryAction, PlayerProfile, SurveyResponse, Feedback, Metric, PlayerRow, Config, Erasure, Revision, Access, Audit,
}

// PassiveField, if true on an event of a studio's own type, says that nobody was playing, as when a push notification arrives.
const PassiveField = "passive"

// SystemPlayer is the player of the events that Questlog writes about itself.
const SystemPlayer = "questlog"

// Administrative reports whether the type rewrites what reports say about
// other events, so that a game's key must not be able to send it.
func (t Type) Administrative() bool { return t.Internal() || t == PlayerRow }

// Internal reports whether the type is about Questlog, and not about a player.
func (t Type) Internal() bool {
	return t == Config || t == Erasure || t == Revision || t == Access || t == Audit
}

// Limits on one event. Anything past them is invalid.
const (
	MaxSize         = 64 << 10 // bytes of JSON, not counting a stamp added by Stamp
	MaxDepth        = 16       // levels of objects and arrays, the event itself included
	MaxNameLength   = 256      // bytes in an id, a type or any other name
	MaxChoiceLength = 1024     // bytes in an argument of a story_action, which may be the text of a choice
	MaxBoardSize    = 100      // quests in one proposal
)

// Event is a decoded, valid event. Fields that its Type does not have are zero.
type Event struct {
	ID      string
	Type    Type
	Player  string
	Session string

	// SentTime is the time as the game sent it, and part of the event's identity. One that
	// cannot be stored, but that sent_at corrects, is moved by a multiple of 400 years.
	SentTime time.Time
	// Time is SentTime corrected for the sender's clock, if it sent sent_at.
	Time       time.Time
	ReceivedAt time.Time

	// Previous is the id that an alias says the player went by before.
	Previous string
	// Sender is who sent an alias or an assignment, and Open is the value of OpenField.
	Sender Sender
	Open   bool

	Experiment string
	Variant    string

	Proposal string
	// Board is the name of the board, or empty for the default one.
	Board string
	// Prefetched marks a board that counts only from its BoardView.
	Prefetched bool
	Quests     []Offer
	Director   string
	Propensity float64
	// Active is the game's own word on the quests held when a board was asked
	// for. It is nil if the game did not say, and empty if none were held.
	Active []string
	Quest  string

	Story        string
	StoryVersion string
	Trace        string
	Step         int
	Verb         string
	Args         []string
	At           string

	// Numbers holds a metric, a survey answer, a profile's traits, an
	// assignment's weights or a row's metrics.
	Numbers []Number

	// Extra is a JSON object of every field but id, type, time, player and session.
	Extra []byte

	object object
}

// Offer is one quest on a board.
type Offer struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	// Propensity is the chance that the quest had of being on this board, or 0 if that is unknown.
	Propensity float64 `json:"propensity,omitempty"`

	// Decoding leaves the rest out, and Event.Offers reads it.

	Tags map[string]string `json:"tags,omitempty"`
	// Rewards names the items that the quest gives.
	Rewards []string `json:"rewards,omitempty"`
	// Reason is the director's record of why it showed the quest.
	Reason json.RawMessage `json:"reason,omitempty"`
}

// Number is a named value. A boolean is 0 or 1, and a row's null is NaN.
type Number struct {
	Name    string
	Value   float64
	Boolean bool
}

// Key hashes the event's identity within its player: copies of an event share
// it, while events that reuse an id at another time do not.
func (e *Event) Key() uint64 {
	var d xxhash.Digest
	d.Reset()
	var sent [8]byte
	binary.LittleEndian.PutUint64(sent[:], uint64(e.SentTime.UnixMilli()))
	_, _ = d.Write(sent[:])
	_, _ = d.WriteString(e.ID)
	return d.Sum64()
}

// InvalidError says why some bytes are not an event.
type InvalidError struct {
	// Field is the field at fault, or empty if it is the event as a whole.
	Field string
	Cause string
}

func (e *InvalidError) Error() string {
	if e.Field == "" {
		return e.Cause
	}
	return `"` + e.Field + `" ` + e.Cause
}
