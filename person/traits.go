package person

import (
	"cmp"
	"slices"
	"strings"
)

// MaxTraits is how many of a player's traits are kept: those that were set last.
const MaxTraits = 64

// Traits are what player_profile events say of a player, each from 0 to 1. One that is missing is unknown.
type Traits map[string]float64

// Trait is the value that one trait was given at some time, in Unix milliseconds.
type Trait struct {
	Name  string
	Value float64
	Time  int64
}

func (t Trait) compare(other Trait) int {
	return cmp.Or(cmp.Compare(t.Time, other.Time), cmp.Compare(t.Value, other.Value), strings.Compare(t.Name, other.Name))
}

// Profile is the latest value of each of a player's traits, the oldest first. It is the same whatever the order in which they were added.
type Profile []Trait

// With returns the profile with a trait set, unless it has been set since. It does not change p.
func (p Profile) With(t Trait) Profile {
	if slices.ContainsFunc(p, func(old Trait) bool { return old.Name == t.Name && old.compare(t) >= 0 }) {
		return p
	}
	next := slices.DeleteFunc(slices.Clone(p), func(old Trait) bool { return old.Name == t.Name })
	at, _ := slices.BinarySearchFunc(next, t, Trait.compare)
	next = slices.Insert(next, at, t)
	return next[max(len(next)-MaxTraits, 0):]
}

// Traits returns the profile's values, or nil if it has none.
func (p Profile) Traits() Traits {
	if len(p) == 0 {
		return nil
	}
	traits := make(Traits, len(p))
	for _, t := range p {
		traits[t.Name] = t.Value
	}
	return traits
}
