package bandit

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// The model has a weight for each pair of an audience and a trait. An audience is everyone,
// or those with one value in their context. A trait is a quest's id, type, tag or reward.

// feature is an audience or a trait: 16 bits of its group, then a 32-bit hash of its value.
type feature uint64

// group is a set of features whose weights have one spread, such as all the values of one tag:
// 3 bits of its kind, then a hash of its name.
type group uint16

type featureKind uint16

const (
	kindAll featureKind = iota
	kindQuest
	kindType
	kindTag
	kindReward
	kindSetting // one of the model's own numbers, which is learned as a weight is
	kindContext
	kindPlayer
)

const (
	// all is the audience of everyone, and the trait that every quest has.
	all feature = 0
	// eachPlayer is the audience under which the model keeps how far players differ on a group of traits.
	eachPlayer = feature(kindPlayer) << 45
)

// Bounds on what is learned from one quest.
const (
	MaxTags    = 16
	MaxRewards = 16
)

func newGroup(kind featureKind, name string) group {
	return group(kind)<<13 | group(xxhash.Sum64String(name)&(1<<13-1))
}

func (g group) feature(value string) feature {
	return feature(g)<<32 | feature(xxhash.Sum64String(value)&math.MaxUint32)
}

func newFeature(kind featureKind, name, value string) feature {
	return newGroup(kind, name).feature(value)
}

var questGroup, typeGroup, rewardGroup = newGroup(kindQuest, ""), newGroup(kindType, ""), newGroup(kindReward, "")

func (f feature) group() group      { return group(f >> 32) }
func (f feature) kind() featureKind { return f.group().kind() }
func (g group) kind() featureKind   { return featureKind(g >> 13) }

func questTrait(id quest.ID) feature  { return questGroup.feature(string(id)) }
func typeTrait(t quest.Type) feature  { return typeGroup.feature(string(t)) }
func rewardTrait(item string) feature { return rewardGroup.feature(item) }

// named is a feature with the words for it.
type named struct {
	feature
	name, value string
}

// The places of the traits that every quest has, in a list of its traits. Tags and rewards follow.
const (
	atAll = iota
	atQuest
	atType
	commonTraits
)

func namedTraits(id quest.ID, questType quest.Type, t Traits) []named {
	traits := make([]named, 0, commonTraits+len(t.Tags)+len(t.Rewards))
	traits = append(traits, named{feature: all}, named{questTrait(id), "quest", string(id)}, named{typeTrait(questType), "type", string(questType)})
	if len(t.Tags) > 0 {
		names := slices.Sorted(maps.Keys(t.Tags))
		for _, name := range names[:min(len(names), MaxTags)] {
			traits = append(traits, named{newFeature(kindTag, name, t.Tags[name]), name, t.Tags[name]})
		}
	}
	for i, item := range t.Rewards[:min(len(t.Rewards), MaxRewards)] {
		if !slices.Contains(t.Rewards[:i], item) {
			traits = append(traits, named{rewardTrait(item), "reward", item})
		}
	}
	return traits
}

func featuresOf(list []named) []feature {
	features := make([]feature, len(list))
	for i, n := range list {
		features[i] = n.feature
	}
	return features
}

// bandWidths are the widths, in doublings, of the bands that a number is put in. Each width
// has a spread of its own, so the data decide how finely a number matters.
var bandWidths = [...]float64{2, 1, 0.25}

// maxAudiences is the most that one board can be in.
const maxAudiences = person.MaxFields*len(bandWidths) + 1

// audience is a feature of the context, with what it takes to put it into words.
type audience struct {
	feature
	field string
	value person.Value
	width float64 // of a number's band
}

// audiencesOf returns the audiences, other than everyone, of a board with this name and context.
func audiencesOf(board string, context person.Context) []audience {
	var list []audience
	if board != "" && board != quest.DefaultBoard {
		list = append(list, audience{feature: newFeature(kindContext, "\x00board", board), field: "board", value: person.TextValue(board)})
	}
	if len(context) == 0 {
		return list
	}
	fields := slices.Sorted(maps.Keys(context))
	for _, field := range fields[:min(len(fields), person.MaxFields)] {
		value := context[field]
		if value.Kind != person.Number {
			list = append(list, audience{feature: newFeature(kindContext, field, value.String()), field: field, value: value})
			continue
		}
		for i, width := range bandWidths {
			low, _ := band(value.Number, width)
			f := newFeature(kindContext, field+"\x00"+strconv.Itoa(i), strconv.FormatUint(math.Float64bits(low), 36))
			list = append(list, audience{f, field, value, width})
		}
	}
	return list
}

func audienceFeatures(audiences []audience) []feature {
	features := make([]feature, len(audiences))
	for i, a := range audiences {
		features[i] = a.feature
	}
	return features
}

// band returns the ends of the band that holds n, the one nearer to 0 first.
func band(n, width float64) (near, far float64) {
	if n == 0 {
		return 0, 0
	}
	start := math.Floor(math.Log2(math.Abs(n))/width) * width
	return math.Copysign(math.Exp2(start), n), math.Copysign(math.Exp2(start+width), n)
}

// label is the audience's value in words. For a number it is the band, and not what any player sent.
func (a audience) label() string {
	if a.width == 0 || a.value.Number == 0 {
		return a.value.String()
	}
	near, far := band(a.value.Number, a.width)
	if n := a.value.Number; n < 1 || n > 1e15 || n != math.Trunc(n) {
		return fmt.Sprintf("%.3g to %.3g", min(near, far), max(near, far))
	}
	first, last := math.Ceil(near), math.Ceil(far)-1
	if first == last {
		return fmt.Sprintf("%.0f", first)
	}
	return fmt.Sprintf("%.0f to %.0f", first, last)
}
