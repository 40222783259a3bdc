package quest

import "github.com/questlog/questlog/events"

// KindOf returns the kind of an event of this type, or 0 if it has no part in the life of a quest.
func KindOf(t events.Type) Kind { return kinds[t] }

// Type is the reverse of KindOf.
func (k Kind) Type() events.Type {
	for t, kind := range kinds {
		if kind == k {
			return t
		}
	}
	return ""
}

var kinds = map[events.Type]Kind{
	events.QuestProposal: Proposed,
	events.BoardView:     Viewed,
	events.QuestAccept:   Accepted,
	events.QuestSubmit:   Submitted,
	events.QuestAbandon:  Abandoned,
	events.QuestExpire:   Expired,
}

// FromEvent returns what a Ledger needs of e.
func FromEvent(e *events.Event) Event {
	q := Event{
		Kind: KindOf(e.Type), Key: e.Key(), Time: e.Time.UnixMilli(), Session: e.Session, Proposal: ProposalID(e.Proposal), Quest: ID(e.Quest),
		Board: e.Board, Prefetched: e.Prefetched, Director: e.Director, Propensity: e.Propensity, Held: IDs(e.Active),
	}
	if len(e.Quests) > 0 {
		q.Shown = make([]Shown, len(e.Quests))
		for i, offer := range e.Quests {
			q.Shown[i] = Shown{Quest: ID(offer.ID), Type: Type(offer.Type), Propensity: offer.Propensity}
		}
	}
	return q
}

// IDs converts a list of names. It keeps nil apart from empty, which means something else in every list of quests.
func IDs[Name ~string](names []Name) []ID {
	if names == nil {
		return nil
	}
	ids := make([]ID, len(names))
	for i, name := range names {
		ids[i] = ID(name)
	}
	return ids
}
