package person

import (
	"cmp"
	"slices"
)

// MaxIDs is the most ids that one person has: an account and its guests.
const MaxIDs = 20

// Alias is a game's claim that Account went by the id Guest before.
type Alias struct {
	Account, Guest string
	// Received and Time are in Unix milliseconds. Aliases are ordered by receipt
	// first, so that a sender cannot get ahead of an earlier one by backdating theirs.
	Received, Time int64
}

func (a Alias) compare(b Alias) int {
	return cmp.Or(cmp.Compare(a.Received, b.Received), cmp.Compare(a.Time, b.Time), cmp.Compare(a.Account, b.Account), cmp.Compare(a.Guest, b.Guest))
}

// Ties is the fold of the aliases that name one id, the same in any order and with any copies.
//
// An id's first alias makes it for good either the guest of that account or an account,
// whose guests are the first to be claimed. Two ids are joined if the ties of both say so.
// So no alias joins two accounts or takes a guest from one, and deciding needs no third id.
type Ties struct {
	// AsGuest is the first alias that names the id as a guest, or nil.
	AsGuest *Alias
	// AsAccount has the first alias for each of the id's first guests, earliest first.
	AsAccount []Alias
}

// Add folds an alias into the ties of an id. It changes no memory that a copy of t shares.
func (t *Ties) Add(id string, a Alias) {
	switch {
	case a.Account == a.Guest:
	case a.Guest == id:
		if t.AsGuest == nil || a.compare(*t.AsGuest) < 0 {
			t.AsGuest = &a
		}
	case a.Account == id:
		var first []Alias
		for _, claim := range slices.SortedFunc(slices.Values(append(slices.Clone(t.AsAccount), a)), Alias.compare) {
			if len(first) < MaxIDs-1 && !slices.ContainsFunc(first, func(b Alias) bool { return b.Guest == claim.Guest }) {
				first = append(first, claim)
			}
		}
		t.AsAccount = first
	}
}

// Without returns the ties less some aliases, and whether it had any of those.
func (t Ties) Without(drop func(Alias) bool) (Ties, bool) {
	left := Ties{AsGuest: t.AsGuest, AsAccount: slices.DeleteFunc(slices.Clone(t.AsAccount), drop)}
	if t.AsGuest != nil && drop(*t.AsGuest) {
		left.AsGuest = nil
	}
	return left, left.AsGuest != t.AsGuest || len(left.AsAccount) < len(t.AsAccount)
}

func (t Ties) isGuest() bool {
	return t.AsGuest != nil && (len(t.AsAccount) == 0 || t.AsGuest.compare(t.AsAccount[0]) < 0)
}

// Claims returns the aliases by which the id, as an account, claims its guests.
func (t Ties) Claims() []Alias {
	if t.isGuest() {
		return nil
	}
	return t.AsAccount
}

// Account returns the account that the id, as a guest, takes for its own, or "".
func (t Ties) Account() string {
	if t.isGuest() {
		return t.AsGuest.Account
	}
	return ""
}

// IDs returns all the ids of the person who goes by id: the account, then its guests as they joined.
// lookup gives the ties of an id. A guest's may still lack the account's claim.
func IDs(id string, lookup func(id string) (Ties, error)) ([]string, error) {
	ties, err := lookup(id)
	account := cmp.Or(ties.Account(), id)
	if err == nil && account != id {
		ties, err = lookup(account)
	}
	if err != nil {
		return nil, err
	}
	ids := []string{account}
	for _, claim := range ties.Claims() {
		guest, err := lookup(claim.Guest)
		if err != nil {
			return nil, err
		}
		if guest.Add(claim.Guest, claim); guest.Account() == account {
			ids = append(ids, claim.Guest)
		}
	}
	if !slices.Contains(ids, id) {
		return []string{id}, nil
	}
	return ids, nil
}
