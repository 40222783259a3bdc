package analysis

import (
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/analysis/enrol"
)

// Players who are assigned together, as a guild's are, rise and fall together. So they count as one.

// findUnits settles the field that players were assigned by, if there is one, and numbers each reading's units.
func (b *builder) findUnits() {
	if b.Paired {
		return
	}
	if b.Unit = b.design.Latest().Unit; b.Unit == "" {
		b.Unit = b.noticeUnit()
	} else if lacking := len(those(b.people.players, func(p *Player) bool { return enrol.UnitOf(p.Logged, b.Unit) == "" })); lacking > 0 {
		b.check("unit", Warned, "%s had no %s in the context of their assignment, so each counts by themselves.", plural(lacking, "player"), b.Unit)
	}
	for _, r := range b.readings {
		if r.units = nil; b.Unit != "" {
			r.units = numberUnits(r.players, b.Unit)
		}
	}
}

// numberUnits gives each player the number of their unit. One who has none is their own.
func numberUnits(players []*Player, field string) []int32 {
	units, numbers, next := make([]int32, len(players)), map[string]int32{}, int32(0)
	for place, p := range players {
		name := enrol.UnitOf(p.Logged, field)
		number, met := numbers[name]
		if !met || name == "" {
			number, numbers[name], next = next, next, next+1
		}
		units[place] = number
	}
	return units
}

// noticeUnit returns the context field with the fewest values that all but fixes the variant, or nothing.
// One with no more values than there are variants may only be another name for the variant, and is only warned of.
func (b *builder) noticeUnit() (unit string) {
	fields, _ := b.people.fields()
	fewest := len(b.people.players)
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		switch values := b.people.valuesThatFix(field); {
		case values == 0 || 10*fields[field] < len(b.people.players):
		case values <= len(b.Variants):
			b.check("unit:"+field, Warned, "The context field %s goes with the variant. If the variant was chosen by it, its effect cannot be told from the variant's.", field)
		case values < fewest:
			unit, fewest = field, values
		}
	}
	if unit != "" {
		b.check("unit", Warned, "Players who share a %s share a variant, so each %[1]s counts as one. To say that it is meant, set unit: %[1]s.", unit)
	}
	return unit
}

// valuesThatFix returns how many values a field has if players who share one have the same variant far more often than chance allows, and otherwise 0.
func (r *reading) valuesThatFix(field string) int {
	// Each player is paired with the last who had their value. Chance would have parted so many pairs, and far fewer were.
	const leastExpected, mostParted, enoughPlayers = 12, 0.25, 50_000
	var parted, expected float64
	last := map[string]int{}
	for place, p := range r.players[:min(len(r.players), enoughPlayers)] {
		value := enrol.UnitOf(p.Logged, field)
		if other, met := last[value]; met {
			expected += 1 - floats.Dot(r.splits[r.splitOf[place]].shares, r.splits[r.splitOf[other]].shares)
			if r.variantOf[place] != r.variantOf[other] {
				parted++
			}
			if parted > 200 && parted > 3*mostParted*expected {
				return 0
			}
		}
		if value != "" {
			last[value] = place
		}
	}
	if parted > mostParted*(expected-leastExpected) {
		return 0
	}
	return len(last)
}

// firstOfUnits returns the place of the first player of each unit under each variant and set of weights.
func (r *reading) firstOfUnits() (places []int) {
	met := map[[3]int32]bool{}
	for place, unit := range r.units {
		if key := [3]int32{unit, r.splitOf[place], int32(r.variantOf[place])}; !met[key] {
			met[key], places = true, append(places, place)
		}
	}
	return places
}
