package privacy

import (
	"testing"

	"github.com/questlog/questlog/pipeline"
)

func TestARejectThatWentToSomeoneInDoubtIsSharedOutAgain(t *testing.T) {
	const text = "player-one beat player-two"
	reject := &heldReject{
		Reject: pipeline.Reject{Raw: text}, pieces: cut(text),
		mentions: [][]mention{newFinder([]string{"player-one", "player-two"}).mentions(text)},
	}
	one, two := &scope{ids: []string{"player-one"}, doubts: []Doubt{{Name: "a guest"}}}, &scope{ids: []string{"player-two"}}
	found := &search{scopes: []*scope{one, two}, rejects: []*heldReject{reject}}
	if shareOut(found.rejects, found.scopes); len(one.rejects) != 1 || len(two.rejects) != 0 {
		t.Fatalf("at first they have %d and %d rejects", len(one.rejects), len(two.rejects))
	}
	if left := found.withoutDoubts(); len(left) != 1 || left[0] != two || len(two.rejects) != 1 || reject.pieces[0].owner != "player-two" {
		t.Errorf("%d are settled, and the reject is that of %q", len(left), reject.pieces[0].owner)
	}
}
