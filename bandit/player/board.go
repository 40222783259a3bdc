package player

import (
	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/quest"
)

// MaxOffers is how many of a board's quests are learned from.
const MaxOffers = 32

// Result is what a board has to teach. Its sets have a bit for each offer.
type Result struct {
	Teaches                    bool
	Accepted, Finished, Failed uint32
}

// ResultOf returns what a board has to teach as it stands.
func ResultOf(b *quest.Board) Result {
	r := Result{Teaches: Teaches(b)}
	for i := range Offers(b) {
		switch fate := b.Offers[i].Fate; {
		case fate == quest.FateSubmitted:
			r.Finished |= 1 << i
		case fate.Ended():
			r.Failed |= 1 << i
		case !fate.Accepted():
			continue
		}
		r.Accepted |= 1 << i
	}
	return r
}

// Teaches reports whether the board was seen by a player with room for another quest. One whose events
// show more than the limit has endings that go unreported, and is taken to have room.
func Teaches(b *quest.Board) bool {
	limit := 0
	if len(b.Note) >= noteHeader {
		limit = int(b.Note[0]) | int(b.Note[1])<<8
	}
	full := limit > 0 && (b.Held == limit || b.ToldHeld && b.Held > limit)
	return b.Status == quest.Seen && !full
}

// Offers returns those of a board's offers that are learned from.
func Offers(b *quest.Board) []quest.Offer { return b.Offers[:min(len(b.Offers), MaxOffers)] }

// Audiences returns those that a board's name and context put it in.
func Audiences(b *quest.Board) feature.Set {
	return feature.Set(b.Note[min(len(b.Note), noteHeader):])
}

// ServesGoal reports whether a board's offer pays an item that the request named as a goal.
func ServesGoal(b *quest.Board, offer int) bool {
	return len(b.Note) >= noteHeader && b.Note[2+offer/8]>>(offer%8)&1 == 1
}

// The places of the attributes that every quest has, in a list of them. Its tags and rewards follow.
const (
	AtAll = iota
	AtQuest
	AtType
)

// AppendAttributes appends those of a quest as it was shown.
func AppendAttributes(list []feature.Feature, shown *quest.Shown) []feature.Feature {
	return feature.Set(shown.Note).AppendTo(append(list, feature.All, feature.Quest(shown.Quest), feature.Type(shown.Type)))
}
