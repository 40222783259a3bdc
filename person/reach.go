package person

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// Proof is what shows that an alias is true.
type Proof uint8

const (
	// Unproven is the word of whoever has a game key.
	Unproven Proof = iota
	// ByDevice shows that the sender holds the guest id. It says nothing of their right to the account.
	ByDevice
	// ByServer is the studio's own word.
	ByServer
)

// GuestID returns the id of the guest whose device holds a secret.
func GuestID(secret string) string { return fmt.Sprintf("guest-%.16x", sha256.Sum256([]byte(secret))) }

// Claim is an alias with its proof.
type Claim struct {
	Alias
	Proof Proof
}

// Other returns the id at the other end of an alias from id.
func (a Alias) Other(id string) string {
	if a.Account == id {
		return a.Guest
	}
	return a.Account
}

// Ruling is an admin's word on whether something belongs to a person.
type Ruling uint8

// The rulings.
const (
	Unsettled Ruling = iota
	Theirs
	NotTheirs
)

// Doubt is an id that may or may not be a person's.
type Doubt struct {
	ID string
	// Claim is the alias that ties it to one of the person's ids.
	Claim Claim
	// Joins is false if an earlier alias made that one void.
	Joins bool
}

// Reach returns the ids whose data belongs to the person who goes by id, and those about which that
// cannot be known. It is stricter than IDs, which takes a game's word, and has no limit on guests.
// claims gives every alias that names an id, and rule is asked only about an id that is in doubt.
func Reach(id string, claims func(id string) []Claim, rule func(id string) Ruling) (ids []string, doubts []Doubt) {
	g := claimGraph{claims: claims, known: map[string]*standing{}}
	ids, reached := []string{id}, map[string]bool{id: true}
	for i := 0; i < len(ids); i++ {
		for _, c := range claims(ids[i]) {
			other, joins := c.Other(ids[i]), g.joins(c.Alias)
			proven := joins && (c.Proof == ByServer || c.Proof == ByDevice && other == c.Guest)
			if reached[other] || !joins && g.isProvenGuest(c.Guest) { // a second account on a shared device
				continue
			}
			if proven || rule(other) == Theirs {
				ids, reached[other] = append(ids, other), true
			} else if rule(other) == Unsettled {
				doubts = append(doubts, Doubt{ID: other, Claim: c, Joins: joins})
			}
		}
	}
	return ids, slices.DeleteFunc(doubts, func(d Doubt) bool {
		listed := reached[d.ID]
		reached[d.ID] = true
		return listed
	})
}

type claimGraph struct {
	claims func(id string) []Claim
	known  map[string]*standing
}

// standing is what an id's first alias made it.
type standing struct {
	// account is empty for an id that is no guest.
	account string
	proven  bool
}

func (g claimGraph) of(id string) *standing {
	if g.known[id] == nil {
		var ties Ties
		for _, c := range g.claims(id) {
			ties.Add(id, c.Alias)
		}
		s := &standing{account: ties.Account()}
		s.proven = slices.ContainsFunc(g.claims(id), func(c Claim) bool { return c.Guest == id && c.Account == s.account && c.Proof != Unproven })
		g.known[id] = s
	}
	return g.known[id]
}

func (g claimGraph) joins(a Alias) bool {
	return g.of(a.Guest).account == a.Account && g.of(a.Account).account == ""
}

func (g claimGraph) isProvenGuest(id string) bool {
	s := g.of(id)
	return s.proven && g.joins(Alias{Account: s.account, Guest: id})
}
