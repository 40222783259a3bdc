package analysis

import (
	"cmp"
	"slices"
	"sort"
)

// turns says which variant each of a crossover player's events belongs to: the one
// that was assigned in its session if there was just one, or else the one assigned last before it.
type turns struct {
	// owners has the sessions with one variant.
	owners map[uint32]string
	// From each of the times, it was the turn of one of the variants.
	times    []int64
	variants []string
}

func newTurns(exposures []Exposure) *turns {
	assigned := slices.DeleteFunc(slices.Clone(exposures), func(x Exposure) bool { return x.Kind != Assigned })
	slices.SortFunc(assigned, func(a, b Exposure) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Variant, b.Variant)) })
	t, shared := &turns{owners: map[uint32]string{}}, map[uint32]bool{0: true}
	for _, x := range assigned {
		if owner, known := t.owners[x.Session]; known && owner != x.Variant || shared[x.Session] {
			shared[x.Session] = true
			delete(t.owners, x.Session)
		} else {
			t.owners[x.Session] = x.Variant
		}
		if last := len(t.variants) - 1; last < 0 || t.variants[last] != x.Variant {
			t.times, t.variants = append(t.times, x.Time), append(t.variants, x.Variant)
		}
	}
	return t
}

func (t *turns) owner(session uint32, time int64) string {
	if owner, known := t.owners[session]; known {
		return owner
	}
	if i := sort.Search(len(t.times), func(i int) bool { return t.times[i] > time }); i > 0 {
		return t.variants[i-1]
	}
	return ""
}

// appendTurns appends a player for each variant that a person met: by some assignments, or in the first few of some rows of tables.
func appendTurns(players []Player, player Player, own []Exposure, assigned, rows []*Exposure, latest int) []Player {
	first := len(players)
	player.turns, player.seenBefore = newTurns(own), false
	for _, x := range slices.Concat(assigned, rows[:latest]) {
		i := slices.IndexFunc(players[first:], func(p Player) bool { return p.Variant == x.Variant })
		if i < 0 {
			turn := player
			if turn.Variant, turn.cells = x.Variant, cellsOf(rows, x.Variant); x.Kind == Assigned {
				turn.Start = x.Time
			}
			players = append(players, turn)
		} else if x.Kind == Assigned {
			players[first+i].Start = min(players[first+i].Start, x.Time)
		}
	}
	if len(players) == first+1 {
		players[first].cells = cellsOf(rows, "")
	}
	return players
}
