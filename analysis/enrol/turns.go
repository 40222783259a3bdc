package enrol

import (
	"cmp"
	"slices"
	"sort"
)

// Turns says which variant each of a crossover player's events belongs to: the one
// that was assigned in its session if there was just one, or else the one assigned last before it.
type Turns struct {
	// Owners has the sessions with one variant.
	Owners map[uint32]string
	// From each of the Times, it was the turn of one of the variants.
	Times    []int64
	variants []string
}

func newTurns(exposures []Exposure) *Turns {
	assigned := slices.DeleteFunc(slices.Clone(exposures), func(x Exposure) bool { return x.Kind != Assigned })
	slices.SortFunc(assigned, func(a, b Exposure) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Variant, b.Variant)) })
	t, shared := &Turns{Owners: map[uint32]string{}}, map[uint32]bool{0: true}
	for _, x := range assigned {
		if owner, known := t.Owners[x.Session]; known && owner != x.Variant || shared[x.Session] {
			shared[x.Session] = true
			delete(t.Owners, x.Session)
		} else {
			t.Owners[x.Session] = x.Variant
		}
		if last := len(t.variants) - 1; last < 0 || t.variants[last] != x.Variant {
			t.Times, t.variants = append(t.Times, x.Time), append(t.variants, x.Variant)
		}
	}
	return t
}

// Owner returns the variant that an event belongs to, or nothing.
func (t *Turns) Owner(session uint32, time int64) string {
	if owner, known := t.Owners[session]; known {
		return owner
	}
	if i := sort.Search(len(t.Times), func(i int) bool { return t.Times[i] > time }); i > 0 {
		return t.variants[i-1]
	}
	return ""
}

// appendTurns appends a player for each variant that a person met: by some assignments, or in the first few of some rows of tables.
func appendTurns(players []Member, player Member, own []Exposure, assigned, rows []*Exposure, latest int) []Member {
	first := len(players)
	player.Turns, player.SeenBefore = newTurns(own), false
	for _, x := range slices.Concat(assigned, rows[:latest]) {
		i := slices.IndexFunc(players[first:], func(p Member) bool { return p.Variant == x.Variant })
		if i < 0 {
			turn := player
			if turn.Variant, turn.Cells = x.Variant, cellsOf(rows, x.Variant); x.Kind == Assigned {
				turn.Start = x.Time
			}
			players = append(players, turn)
		} else if x.Kind == Assigned {
			players[first+i].Start = min(players[first+i].Start, x.Time)
		}
	}
	if len(players) == first+1 {
		players[first].Cells = cellsOf(rows, "")
	}
	return players
}
