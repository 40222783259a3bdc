package person_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/person"
)

func TestGuestIDIsTheStartOfTheSecretsSHA256(t *testing.T) {
	// The SHA-256 of "abc" is the first example of FIPS 180-2.
	if got := person.GuestID("abc"); got != "guest-ba7816bf8f01cfea414140de5dae2223" {
		t.Error(got)
	}
}

func TestReachTakesOnlyWhatIsProvenOrRuledOn(t *testing.T) {
	// A claim is ACCOUNT<GUEST on a game's word, ACCOUNT+GUEST with the device's proof, and ACCOUNT=GUEST from a server.
	for _, c := range []struct{ name, claims, from, with, without, want string }{
		{"a server's word holds both ways", "ann=g1 ann=g2", "g2", "", "", "[ann g1 g2] []"},
		{"a device gives its guest to the account", "ann+g1", "ann", "", "", "[ann g1] []"},
		{"but cannot take the account", "ann+g1", "g1", "", "", "[g1] [ann]"},
		{"a game's word takes nothing", "thief<ann", "thief", "", "", "[thief] [ann]"},
		{"nor gives the thief to the victim", "thief<ann", "ann", "", "", "[ann] [thief]"},
		{"an account with guests is listed too", "ann+g1 thief<ann", "thief", "", "", "[thief] [ann]"},
		{"a ruling brings the account's guests", "ann+g1 ann+g2", "g1", "ann", "", "[ann g1 g2] []"},
		{"a ruling against ends the doubt", "thief<ann", "thief", "", "ann", "[thief] []"},
		{"a later proof is enough", "ann<g1 ann+g1", "ann", "", "", "[ann g1] []"},
		{"a shared tablet is the first account's", "ann+tablet bo+tablet", "ann", "", "", "[ann tablet] []"},
		{"and not the second's", "ann+tablet bo+tablet", "bo", "", "", "[bo] []"},
		{"unless the first had no proof", "thief<g1 ann+g1", "ann", "", "", "[ann] [g1]"},
		{"a chain joins nobody, and may be one person", "g2=g1 ann=g2", "ann", "", "", "[ann] [g2]"},
	} {
		named := map[string][]person.Claim{}
		for i, text := range strings.Fields(c.claims) {
			at := strings.IndexAny(text, "<+=")
			claim := person.Claim{Alias: person.Alias{Account: text[:at], Guest: text[at+1:], Received: int64(i)}, Proof: person.Proof(strings.IndexByte("<+=", text[at]))}
			named[claim.Account], named[claim.Guest] = append(named[claim.Account], claim), append(named[claim.Guest], claim)
		}
		rulings := map[string]person.Ruling{c.with: person.Theirs, c.without: person.NotTheirs}
		ids, doubts := person.Reach(c.from, func(id string) []person.Claim { return named[id] }, func(id string) person.Ruling { return rulings[id] })
		var doubted []string
		for _, d := range doubts {
			doubted = append(doubted, d.ID)
		}
		if got := fmt.Sprint(slices.Sorted(slices.Values(ids)), doubted); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
