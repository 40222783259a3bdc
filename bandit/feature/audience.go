package feature

import (
	"fmt"
	"math"
	"slices"

	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// A number is in several bands at once. Each width has a group of its own, so the data decide how finely the number matters.
var (
	// numberBands are widths in doublings, for a number in the context.
	numberBands = [...]float64{2, 1, 0.25}
	// traitBands are widths for a trait, which lies between 0 and 1.
	traitBands = [...]float64{0.5, 0.25}
)

// MaxAudiences is the most that one board's name and context put it in.
const MaxAudiences = person.MaxFields*len(numberBands) + 1

// bandGroup returns the group for the bands of one width.
func bandGroup(field Group, width int) Group { return field ^ Group(width+1)*0x2a5 }

// AppendBoard appends the audience of a named board, unless it is the default one.
func AppendBoard(list []Feature, board string) []Feature {
	if board == "" || board == quest.DefaultBoard {
		return list
	}
	return append(list, newGroup(KindContext, "\x00board").named(board))
}

// AppendField appends the audiences that one field of a context puts a player in.
func AppendField(list []Feature, field string, value person.Value) []Feature {
	group := newGroup(KindContext, field)
	if value.Kind != person.Number {
		return append(list, group.named(value.String()))
	}
	doublings := math.Log2(math.Abs(value.Number))
	for i, width := range numberBands {
		var band uint32
		if value.Number != 0 {
			band = uint32(math.Floor(doublings/width)+1<<16)<<1 | uint32(math.Float64bits(value.Number)>>63)
		}
		list = append(list, bandGroup(group, i).numbered(band))
	}
	return list
}

func traitBand(value, width float64) float64 { return min(math.Floor(max(value, 0)/width), 1/width-1) }

func appendTrait(list []Feature, name string, value float64) []Feature {
	for i, width := range traitBands {
		list = append(list, bandGroup(newGroup(KindContext, "\x00"+name), i).numbered(uint32(traitBand(value, width))))
	}
	return list
}

// AppendTraits appends the audiences that a player's traits put them in, sorted.
func AppendTraits(list []Feature, traits person.Traits) []Feature {
	before := len(list)
	for name, value := range traits {
		list = appendTrait(list, name, value)
	}
	slices.Sort(list[before:])
	return list
}

// AppendAudiences appends those of a board with this name and context, sorted.
func AppendAudiences(list []Feature, board string, context person.Context) []Feature {
	before := len(list)
	list = AppendBoard(list, board)
	for field, value := range context {
		list = AppendField(list, field, value)
	}
	slices.Sort(list[before:])
	return list
}

// Label is an audience in words. For a number, Value is the band, and not what any player sent.
type Label struct{ Field, Value string }

// Labels returns the words for each audience that a board, its context and a player's traits make.
func Labels(board string, context person.Context, traits person.Traits) map[Feature]Label {
	labels := map[Feature]Label{}
	for _, f := range AppendBoard(nil, board) {
		labels[f] = Label{"board", board}
	}
	for field, value := range context {
		for i, f := range AppendField(nil, field, value) {
			labels[f] = Label{field, value.String()}
			if value.Kind == person.Number && value.Number != 0 {
				labels[f] = Label{field, describeBand(value.Number, numberBands[i])}
			}
		}
	}
	for name, value := range traits {
		for i, f := range appendTrait(nil, name, value) {
			low := traitBand(value, traitBands[i]) * traitBands[i]
			labels[f] = Label{"traits." + name, fmt.Sprint(low, " to ", low+traitBands[i])}
		}
	}
	return labels
}

// describeBand gives the ends of the band that holds n, as whole numbers if n is one.
func describeBand(n, width float64) string {
	start := math.Floor(math.Log2(math.Abs(n))/width) * width
	near, far := math.Copysign(math.Exp2(start), n), math.Copysign(math.Exp2(start+width), n)
	if n < 1 || n > 1e15 || n != math.Trunc(n) {
		return fmt.Sprintf("%.3g to %.3g", min(near, far), max(near, far))
	}
	first, last := math.Ceil(near), math.Ceil(far)-1
	if first == last {
		return fmt.Sprintf("%.0f", first)
	}
	return fmt.Sprintf("%.0f to %.0f", first, last)
}
