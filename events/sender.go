package events

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/person"
)

// Anyone can extract a game key, so an alias or an assignment records whether it was sent with one.

// Sender is who sent an alias or an assignment. It is empty if that was not recorded.
type Sender string

const (
	// FromGame was sent with a game key.
	FromGame Sender = "game"
	// FromServer was sent with a key that players do not have, through Kafka, or in an imported file.
	FromServer Sender = "server"
)

// The fields that Questlog adds to record the sender.
const (
	SenderField = "_sender"
	// OpenField is true on a game's assignment if Questlog could have given that variant when it arrived.
	OpenField = "_open"
)

// MarkFromGame returns a valid event marked as sent with a game key. If the
// event has marks of its own, the result does not decode, so none can be forged.
func MarkFromGame(data []byte, open bool) []byte {
	return withFields(data, fmt.Sprintf(`%q:%q,%q:%v,`, SenderField, FromGame, OpenField, open))
}

// KeepSender returns the data that an alias was decoded from with its sender written
// out, as it must be before Stamp. Any other event is returned as it is.
func (e *Event) KeepSender(data []byte) []byte {
	if e.Type != Alias || e.Sender == "" || gjson.GetBytes(data, SenderField).Exists() {
		return data
	}
	return withFields(data, fmt.Sprintf(`%q:%q,`, SenderField, e.Sender))
}

func withFields(data []byte, fields string) []byte {
	return slices.Concat([]byte("{"+fields), data[bytes.IndexByte(data, '{')+1:])
}

func (e *Event) readSender() {
	if m := e.object.find(SenderField); m != nil {
		e.Sender = Sender(m.value.Str)
	}
	if m := e.object.find(OpenField); m != nil {
		e.Open = m.value.Type == gjson.True
	}
}

// inferSender marks an alias that has no time of receipt. Every alias that comes
// over HTTP is given one, so this came from someone who can write to the log.
func (e *Event) inferSender() {
	o := &e.object
	if e.Type == Alias && o.find(SenderField) == nil && o.find(ReceivedAtField) == nil {
		e.Sender = FromServer
		o.members = slices.DeleteFunc(o.members, func(m member) bool { return m.name == SenderField }) // a null
		o.members = append(o.members, member{name: SenderField, rawName: `"` + SenderField + `"`, value: gjson.Parse(`"` + string(FromServer) + `"`)})
	}
}

// ProofOf says what an alias proves, given its Sender and its field "proof".
func ProofOf(sender Sender, guest, secret string) person.Proof {
	switch {
	case sender == FromServer:
		return person.ByServer
	case secret != "" && person.GuestID(secret) == guest:
		return person.ByDevice
	}
	return person.Unproven
}
