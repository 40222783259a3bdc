package condition

import (
	"encoding/binary"
	"math"
	"slices"
	"sync/atomic"

	"github.com/maypok86/otter/v2"

	"github.com/questlog/questlog/person"
)

// rememberedBytes bounds a Group's memory.
const rememberedBytes = 4 << 20

// A Group is conditions that are put to one request after another. Most requests are like some earlier one
// in the few fields that conditions read, so it remembers what they came to. It is safe for concurrent use.
type Group struct {
	// places numbers the conditions. Those with the same text share a number.
	places map[*Condition]int
	count  int
	// fields are all that the remembered conditions look at.
	fields     []string
	remembered *otter.Cache[string, []result]
}

// A result is unknown until its condition has been run.
type result = atomic.Uint32

const (
	unknown = iota
	holds
	fails
)

// NewGroup passes over conditions that are nil.
func NewGroup(conditions []*Condition) *Group {
	g, byText := &Group{places: map[*Condition]int{}}, map[string]int{}
	for _, c := range conditions {
		if c == nil {
			continue
		}
		if _, met := byText[c.text]; !met {
			byText[c.text] = len(byText)
		}
		if g.places[c] = byText[c.text]; c.byFieldsAlone() {
			g.fields = slices.Concat(g.fields, c.fields, c.tested)
		}
	}
	g.count, g.fields = len(byText), slices.Compact(slices.Sorted(slices.Values(g.fields)))
	if len(g.fields) > 0 {
		g.remembered = otter.Must(&otter.Options[string, []result]{
			MaximumWeight: rememberedBytes, Weigher: func(key string, results []result) uint32 { return uint32(128 + len(key) + 4*len(results)) },
		})
	}
	return g
}

// Answers says which of a Group's conditions hold for one request.
type Answers struct {
	group   *Group
	context person.Context
	traits  person.Traits
	// The rest are made when the first condition needs them. shared is for all requests like this one.
	input       *Input
	shared, own []result
}

// For runs nothing yet.
func (g *Group) For(context person.Context, traits person.Traits) Answers {
	return Answers{group: g, context: context, traits: traits}
}

// Holds reports whether a condition does, as a nil one always does.
func (a *Answers) Holds(c *Condition) bool {
	if c == nil {
		return true
	}
	place, known := a.group.places[c]
	if !known {
		return c.HoldsFor(Prepare(a.context).WithTraits(a.traits))
	}
	found := &a.resultsWith(c)[place]
	if found.Load() == unknown {
		if a.input == nil {
			a.input = Prepare(a.context).WithTraits(a.traits)
		}
		if c.HoldsFor(a.input) {
			found.Store(holds)
		} else {
			found.Store(fails)
		}
	}
	return found.Load() == holds
}

func (a *Answers) resultsWith(c *Condition) []result {
	g := a.group
	if g.remembered == nil || !c.byFieldsAlone() {
		if a.own == nil {
			a.own = make([]result, g.count)
		}
		return a.own
	}
	if a.shared == nil {
		key := g.keyOf(a.context)
		if a.shared, _ = g.remembered.GetIfPresent(key); a.shared == nil {
			a.shared = make([]result, g.count)
			g.remembered.Set(key, a.shared)
		}
	}
	return a.shared
}

// keyOf is the same for two contexts only if they are alike in the group's fields.
func (g *Group) keyOf(context person.Context) string {
	key := make([]byte, 0, 128)
	for i, field := range g.fields {
		if v, has := context[field]; has {
			key = append(binary.AppendUvarint(key, uint64(i)), byte(v.Kind))
			key = binary.LittleEndian.AppendUint64(key, math.Float64bits(v.Number))
			key = append(binary.AppendUvarint(key, uint64(len(v.Text))), v.Text...)
		}
	}
	return string(key)
}
