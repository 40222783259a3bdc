// Package state is what the learner holds on one id, as a pure fold of that id's events, and its stored form. It does no I/O.
//
// The state has two parts, so that an assignment never reads the larger. The [Identity] is small and is replaced
// whole. The [Quests] are a checkpoint and a tail of events, to which folding only appends.
package state

import (
	"slices"
	"strings"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
	"github.com/questlog/questlog/wire"
)

// Version is that of the stored forms. It changes with any of them, and with player.Version.
// Sealed players cannot be computed again, so whoever raises it must have Whole.UnmarshalBinary read the earlier ones.
const Version = 3

// Identity is who an id is: its assignments, its ties to other ids, and its traits. One that has been shared never changes.
type Identity struct {
	ID string
	// AfterErasure is the time, in Unix nanoseconds, of the id's last erasure before this state was begun, or 0.
	AfterErasure int64
	// Began is when its first session, assignment or profile was received, in Unix milliseconds, or 0 if there is none.
	Began       int64
	Assignments experiment.History
	Ties        person.Ties
	Profile     person.Profile
}

// InIdentity reports whether events of a type are folded into an Identity.
func InIdentity(t events.Type) bool {
	return t == events.Assignment || t == events.Alias || t == events.PlayerProfile || t == events.SessionStart
}

// Folds reports whether events of a type are part of a state at all.
func Folds(t events.Type) bool { return InIdentity(t) || quest.KindOf(t) != 0 }

// Unchanged reports whether an event is a later session, which leaves the identity as it is.
func (i *Identity) Unchanged(e *events.Event) bool {
	return e.Type == events.SessionStart && i.beganBy(e.ReceivedAt.UnixMilli())
}

func (i *Identity) beganBy(at int64) bool { return i.Began != 0 && i.Began <= at }

// PlayedBefore reports whether an account had played before one of its guests did, and before that one logged in.
func (i *Identity) PlayedBefore(guest *Identity) bool {
	for _, login := range i.Ties.AsAccount {
		if login.Guest == guest.ID {
			return i.beganBy(login.Received-1) && !guest.beganBy(i.Began)
		}
	}
	return false
}

// With returns the identity after an event whose type is InIdentity. It shares no memory with the event.
func (i Identity) With(e *events.Event) *Identity {
	if at := e.ReceivedAt.UnixMilli(); e.Type != events.Alias && !i.beganBy(at) {
		i.Began = at
	}
	switch e.Type {
	case events.Assignment:
		i.Assignments = slices.Clone(i.Assignments).With(experiment.AssignmentOf(e))
	case events.Alias:
		alias := e.Alias()
		alias.Account, alias.Guest = strings.Clone(alias.Account), strings.Clone(alias.Guest)
		i.Ties.Add(i.ID, alias)
	case events.PlayerProfile:
		at := quest.Dated(e.Time.UnixMilli(), e.ReceivedAt.UnixMilli())
		for _, trait := range e.Numbers {
			i.Profile = i.Profile.With(person.Trait{Name: strings.Clone(trait.Name), Value: trait.Value, Time: at})
		}
	}
	return &i
}

// HasAliases reports whether the id may be one of several of a person's.
func (i *Identity) HasAliases() bool { return i.Ties.AsGuest != nil || len(i.Ties.AsAccount) > 0 }

// aliases lists those that the identity's ties hold.
func (i *Identity) aliases() []person.Alias {
	if i.Ties.AsGuest == nil {
		return i.Ties.AsAccount
	}
	return append(slices.Clip(i.Ties.AsAccount), *i.Ties.AsGuest)
}

// Size returns about how many bytes of memory the identity takes, with its text. A nil one takes none.
func (i *Identity) Size() int {
	const own, assignment, alias, trait = 160, 120, 120, 64
	if i == nil {
		return 0
	}
	return own + 2*len(i.ID) + assignment*len(i.Assignments) + alias*(len(i.Ties.AsAccount)+1) + trait*len(i.Profile)
}

// AppendTo appends the identity's stored form.
func (i *Identity) AppendTo(data []byte) []byte {
	w := wire.Writer{Data: data}
	w.Text(i.ID)
	w.Int(i.AfterErasure)
	w.Int(i.Began)
	w.Count(len(i.Assignments))
	for _, a := range i.Assignments {
		w.Text(a.Experiment)
		w.Text(a.Variant)
		w.Int(a.Time)
		w.Int(a.Received - a.Time)
		w.Count(int(a.Source))
	}
	aliases := i.aliases()
	w.Count(len(aliases))
	for _, a := range aliases {
		w.Text(a.Account)
		w.Text(a.Guest)
		w.Int(a.Received)
		w.Int(a.Time)
	}
	w.Count(len(i.Profile))
	for _, t := range i.Profile {
		w.Text(t.Name)
		w.Float(t.Value)
		w.Int(t.Time)
	}
	return w.Data
}

// ReadIdentity reads what AppendTo wrote.
func ReadIdentity(data string) (*Identity, error) {
	r := wire.NewReader(data)
	i := &Identity{ID: r.Text(), AfterErasure: r.Int(), Began: r.Int()}
	for n := r.Len(); n > 0 && !r.Failed(); n-- {
		a := experiment.Assignment{Experiment: r.Text(), Variant: r.Text(), Time: r.Int()}
		a.Received, a.Source = a.Time+r.Int(), experiment.Source(r.Count(int(experiment.Claimed)))
		i.Assignments = append(i.Assignments, a)
	}
	for range r.Count(person.MaxIDs) {
		i.Ties.Add(i.ID, person.Alias{Account: r.Text(), Guest: r.Text(), Received: r.Int(), Time: r.Int()})
	}
	for range r.Count(person.MaxTraits) {
		i.Profile = append(i.Profile, person.Trait{Name: r.Text(), Value: r.Float(), Time: r.Int()})
	}
	return i, r.Close()
}
