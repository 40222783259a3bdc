package state

import (
	"fmt"
	"math"

	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/wire"
)

// Whole is all of one id's state, apart from any log. Folding later events into one that has been
// sealed and read again gives just what folding all the events would have.
type Whole struct {
	Identity *Identity
	quests   []byte
	// tail counts the events after the checkpoint.
	tail int
}

// longTail is how many events may follow a checkpoint before reading them costs more than a new one.
const longTail = 256

// NewWhole joins the two parts of a state. quests may be empty.
func NewWhole(identity *Identity, quests Quests) *Whole {
	return &Whole{identity, []byte(quests), quests.Outline().Events}
}

// Fold applies the id's next event in the order of the log. maxActive is as for [player.FromEvent].
func (w *Whole) Fold(e *events.Event, maxActive func(board string) int) error {
	if InIdentity(e.Type) {
		w.Identity = w.Identity.With(e)
	} else if converted := player.FromEvent(e, maxActive); converted.Kind != 0 {
		w.quests, w.tail = AppendEvent(w.quests, &converted, NoOffset), w.tail+1
	}
	if w.tail < 16*longTail {
		return nil
	}
	return w.checkpoint()
}

func (w *Whole) checkpoint() (err error) {
	w.quests, err = Quests(w.quests).AppendCheckpoint(nil)
	w.tail = 0
	return err
}

// Quests returns the directors' part, as it is to be stored.
func (w *Whole) Quests() ([]byte, error) {
	if w.tail > longTail {
		if err := w.checkpoint(); err != nil {
			return nil, err
		}
	}
	return w.quests, nil
}

// MarshalBinary seals the state, with its version.
func (w *Whole) MarshalBinary() ([]byte, error) {
	const shortTail = 16 // a checkpoint of more events takes less room than they do
	if w.tail > shortTail {
		if err := w.checkpoint(); err != nil {
			return nil, err
		}
	}
	out := wire.Writer{}
	out.Count(Version)
	out.Bytes(w.Identity.AppendTo(nil))
	return append(out.Data, w.quests...), nil
}

// UnmarshalBinary replaces w with a sealed state. Damage to the directors' part shows only once that is read.
func (w *Whole) UnmarshalBinary(data []byte) error {
	r := wire.NewReader(string(data))
	if version := r.Count(math.MaxInt32); version != Version {
		return fmt.Errorf("read a player's state: it has version %d, and this release reads version %d", version, Version)
	}
	identity, err := ReadIdentity(r.Text())
	if err != nil {
		return fmt.Errorf("read a player's state: %w", err)
	}
	*w = *NewWhole(identity, Quests(r.Rest()))
	return nil
}
