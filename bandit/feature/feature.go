// Package feature turns what is known of a quest or a player into the numbers that models keep weights under.
//
// An attribute is something that a quest has: its id, its type, a tag or a reward. An audience is
// everyone, or the players with one value in their context or their traits.
package feature

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/quest"
)

// Feature is an audience or an attribute: 16 bits of its Group, then 32 for its value. Sorting puts those of a group together.
type Feature uint64

// Group is a set of features whose weights have one spread, such as all the values of one tag:
// 3 bits of its Kind, then a hash of its name.
type Group uint16

// Kind is a kind of Feature.
type Kind uint16

// The kinds of Feature.
const (
	KindAll Kind = iota
	KindQuest
	KindType
	KindTag
	KindReward
	KindSetting // one of a model's own numbers, which is learned as a weight is
	KindContext
	KindPlayer
)

// All is the audience of everyone, and the attribute that every quest has.
const All Feature = 0

// Highest is the largest Feature.
const Highest = 1<<48 - 1

// Bounds on what is learned from one quest.
const (
	MaxTags    = 16
	MaxRewards = 16
)

func newGroup(kind Kind, name string) Group {
	return Group(kind)<<13 | Group(xxhash.Sum64String(name)&(1<<13-1))
}

func (g Group) numbered(n uint32) Feature { return Feature(g)<<32 | Feature(n) }

func (g Group) named(value string) Feature {
	return g.numbered(uint32(xxhash.Sum64String(value) & math.MaxUint32))
}

// Group returns the feature's group.
func (f Feature) Group() Group { return Group(f >> 32) }

// Kind returns the feature's kind.
func (f Feature) Kind() Kind { return f.Group().Kind() }

// Kind returns that of the group's features.
func (g Group) Kind() Kind { return Kind(g >> 13) }

var questGroup, typeGroup, rewardGroup = newGroup(KindQuest, ""), newGroup(KindType, ""), newGroup(KindReward, "")

// Quest returns the attribute that one quest alone has.
func Quest(id quest.ID) Feature { return questGroup.named(string(id)) }

// Type returns the attribute of a type's quests.
func Type(t quest.Type) Feature { return typeGroup.named(string(t)) }

// Tag returns the attribute of the quests with one value of a tag.
func Tag(name, value string) Feature { return newGroup(KindTag, name).named(value) }

// Reward returns the attribute of the quests that pay an item.
func Reward(item string) Feature { return rewardGroup.named(item) }

// Attribute is a feature of a quest, with the words for it, such as zone and marsh.
type Attribute struct {
	Feature
	Name, Value string
}

// Attributes returns those of a quest's tags and rewards.
func Attributes(tags map[string]string, rewards []string) []Attribute {
	var list []Attribute
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, Attribute{Tag(name, tags[name]), name, tags[name]})
	}
	for i, item := range rewards {
		if !slices.Contains(rewards[:i], item) {
			list = append(list, Attribute{Reward(item), "reward", item})
		}
	}
	return list
}

// Set is features as they are stored: sorted, each once, in six bytes.
type Set string

const storedSize = 6

// AppendSet appends the Set of at most limit features, which it sorts.
func AppendSet(data []byte, features []Feature, limit int) []byte {
	slices.Sort(features)
	features = slices.Compact(features)
	for _, f := range features[:min(len(features), limit)] {
		data = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint32(data, uint32(f)), uint16(f.Group()))
	}
	return data
}

// AppendTo appends the set's features to list.
func (s Set) AppendTo(list []Feature) []Feature {
	for ; len(s) >= storedSize; s = s[storedSize:] {
		list = append(list, Feature(s[0])|Feature(s[1])<<8|Feature(s[2])<<16|Feature(s[3])<<24|Feature(s[4])<<32|Feature(s[5])<<40)
	}
	return list
}
