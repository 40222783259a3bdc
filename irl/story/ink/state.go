package ink

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/program"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// A state is a machine that waits for a choice, less all that it can no longer read:
//
//	word 0        the number of words of the future; above that, the passage
//	bytes         the fault, or ""; the offers' points and texts; their threads or, with none, how the flow stopped;
//	              and the counters and globals that differ from their first values
//	further words the arrival
const lowHalf = 1<<32 - 1

func future(s story.State) story.State { return s[:s[0]&lowHalf] }
func passageOf(s story.State) int32    { return int32(s[0] >> 32) }

// codec turns machines into states and back. It reuses its buffers.
type codec struct {
	*program.Program
	// rulesOnly leaves out what only features read.
	rulesOnly bool
	// keepsAll keeps all that any part of the story can read, as a trace may jump anywhere.
	keepsAll bool
	live     program.Set
	bytes    []byte
	words    story.State
}

// encode returns m as a state, which is valid until the next call.
func (c *codec) encode(m *machine) story.State {
	c.bytes = c.bytes[:0]
	c.putString(m.fault)
	c.put(int32(len(m.offers)))
	for _, o := range m.offers {
		if o.text == c.Points[o.point].Text {
			c.put(o.point << 1)
		} else {
			c.put(o.point<<1 | 1)
			c.putString(o.text)
		}
	}
	if len(m.offers) == 0 {
		c.put(int32(c.stopOf(m)))
	}
	if len(m.offers) > 0 || c.keepsAll || len(c.Game.Entries) > 0 && m.fault == "" {
		c.findLive(m)
		for i := range m.offers {
			c.putOffer(&m.offers[i])
		}
		c.putChanged(m)
	}
	c.put(0)
	c.bytes = append(c.bytes, make([]byte, -len(c.bytes)&7)...)
	c.words = append(c.words[:0], uint64(1+len(c.bytes)/8)|uint64(m.passage)<<32)
	for word := range slices.Chunk(c.bytes, 8) {
		c.words = append(c.words, binary.LittleEndian.Uint64(word))
	}
	c.words = m.arrival.appendTo(c.words, m.passage)
	return c.words
}

// stopOf tells -> END from -> DONE only where that makes an ending.
func (c *codec) stopOf(m *machine) program.StopCause {
	if m.stoppedBy == program.ByEnd && !c.Game.EndsByEnd {
		return program.ByDone
	}
	return m.stoppedBy
}

// findLive gathers what can be read after any of the offers is taken, or the game starts an entry.
func (c *codec) findLive(m *machine) {
	if c.keepsAll || c.TooLarge {
		c.live = append(c.live[:0], c.Everything...)
		return
	}
	c.live = append(c.live[:0], c.ReadByEntries...)
	for _, o := range m.offers {
		c.live.AddAll(c.ReadableFrom(c.Targets[c.Points[o.point].Target].Address))
		for _, f := range o.frames[1:] {
			c.live.AddAll(c.ReadableFrom(f.call + 1))
		}
	}
	// A readable variable may hold a divert target or a reference, and so make more readable.
	for before := 0; before != c.live.Size(); {
		before = c.live.Size()
		for i, v := range m.variables {
			if c.live.Has(c.GlobalMember(int32(i))) {
				c.follow(v)
			}
		}
		for _, o := range m.offers {
			for _, local := range o.locals {
				if c.live.Has(c.LocalMember(local.name)) {
					c.follow(local.value)
				}
			}
		}
	}
}

func (c *codec) follow(v value.Value) {
	switch {
	case v.Kind == value.ReferenceKind && v.Frame == none:
		c.live.Add(c.GlobalMember(int32(v.Number)))
	case v.Kind == value.ReferenceKind:
		c.live.Add(c.LocalMember(int32(v.Number)))
	case v.Kind == value.TargetKind:
		t := &c.Targets[int(v.Number)]
		c.live.AddAll(c.ReadableFrom(t.Address))
		if !c.CountsAnyPlace || t.Named == nil {
			return
		}
		for _, counter := range [...]int32{t.Named.Visits, t.Named.Age} {
			if counter != none {
				c.live.Add(counter)
			}
		}
	}
}

func (c *codec) put(n int32) { c.bytes = binary.AppendUvarint(c.bytes, uint64(uint32(n))) }

func (c *codec) putString(s string) {
	c.put(int32(len(s)))
	c.bytes = append(c.bytes, s...)
}

func (c *codec) putAll(numbers []int32) {
	c.put(int32(len(numbers)))
	for _, n := range numbers {
		c.put(n)
	}
}

func (c *codec) putOffer(o *offer) {
	// Only the containers around both ends of a jump bear on what it counts.
	from, to := o.from, c.Targets[c.Points[o.point].Target].In
	for to != nil && !from.Holds(to) {
		from = from.Parent
	}
	c.put(from.First)
	c.putAll(o.tags)
	c.put(int32(len(o.frames)))
	for depth, f := range o.frames {
		c.put(f.call<<3 | int32(f.kind)<<1 | int32(value.Bool(f.evaluating).Number))
		for _, local := range o.temporariesOf(depth) {
			if c.live.Has(c.LocalMember(local.name)) {
				c.put(local.name + 1)
				c.putValue(local.value)
			}
		}
		c.put(0)
	}
}

func (c *codec) putChanged(m *machine) {
	slices.Sort(m.counted)
	m.counted = slices.Compact(m.counted)
	for _, member := range m.counted {
		if counter := c.Counters[member]; c.live.Has(member) && (!c.rulesOnly || !counter.ForFeatures) {
			if n := counter.Reduce(m.counts[member]); n != 0 {
				c.put(member + 1)
				c.put(n)
			}
		}
	}
	for i := range m.variables {
		if member := c.GlobalMember(int32(i)); c.live.Has(member) && !c.Lists.Same(m.variables[i], c.Initial[i]) {
			c.put(member + 1)
			c.putValue(m.variables[i])
		}
	}
}

func (c *codec) putValue(v value.Value) {
	c.put(int32(v.Kind))
	switch v.Kind {
	case value.ListKind:
		if c.putAll(c.Lists.Canonical(v.List)); len(v.List.Items) == 0 {
			c.putAll(v.List.Origins)
		}
	case value.StringKind, value.TagKind:
		c.putString(v.Text)
	case value.ReferenceKind:
		c.put(v.Frame + 1)
		fallthrough
	default:
		// A small whole number has only its first bytes set, and adding 0 drops the sign of a zero.
		c.bytes = binary.AppendUvarint(c.bytes, bits.ReverseBytes64(math.Float64bits(v.Number+0)))
	}
}

// decoder reads what a codec wrote.
type decoder struct {
	*program.Program
	bytes []byte
}

func newDecoder(p *program.Program, s story.State, buffer []byte) decoder {
	return decoder{p, future(s)[1:].AppendKey(buffer[:0])}
}

func (d *decoder) uvarint() uint64 {
	n, size := binary.Uvarint(d.bytes)
	d.bytes = d.bytes[size:]
	return n
}

func (d *decoder) next() int32 { return int32(d.uvarint()) }

func (d *decoder) string() string {
	n := d.next()
	s := string(d.bytes[:n])
	d.bytes = d.bytes[n:]
	return s
}

func (d *decoder) all() []int32 {
	var numbers []int32
	for range d.next() {
		numbers = append(numbers, d.next())
	}
	return numbers
}

func (d *decoder) value() value.Value {
	v := value.Value{Kind: value.Kind(d.next())}
	switch v.Kind {
	case value.ListKind:
		if v.List = (&value.List{Items: d.all()}); len(v.List.Items) == 0 {
			v.List.Origins = d.all()
		}
	case value.StringKind, value.TagKind:
		v.Text = d.string()
	case value.ReferenceKind:
		v.Frame = d.next() - 1
		fallthrough
	default:
		v.Number = math.Float64frombits(bits.ReverseBytes64(d.uvarint()))
	}
	return v
}

// head reads the fault, and appends the offers with only their points and texts.
func (d *decoder) head(offers []offer) (string, []offer) {
	fault := d.string()
	for range d.next() {
		n := d.next()
		o := offer{point: n >> 1, text: d.Points[n>>1].Text}
		if n&1 != 0 {
			o.text = d.string()
		}
		offers = append(offers, o)
	}
	return fault, offers
}

// decode makes m the machine that s stands for.
func (c *codec) decode(s story.State, m *machine) {
	d := newDecoder(c.Program, s, c.bytes)
	c.bytes = d.bytes
	m.restart()
	m.address, m.passage = stopped, passageOf(s)
	if m.fault, m.offers = d.head(m.offers); len(m.offers) == 0 {
		m.stoppedBy = program.StopCause(d.next())
	}
	for i := range m.offers {
		o := &m.offers[i]
		o.from, o.tags = c.Containers[d.next()], d.all()
		for range d.next() {
			n := d.next()
			o.frames = append(o.frames, frame{kind: frameKind(n >> 1 & 3), evaluating: n&1 != 0, call: n >> 3, locals: int32(len(o.locals)), outputStart: none})
			for name := d.next() - 1; name != none; name = d.next() - 1 {
				o.locals = append(o.locals, temporary{name, d.value()})
			}
		}
	}
	for member := d.next() - 1; member != none; member = d.next() - 1 {
		if global := member - c.GlobalMember(0); global >= 0 {
			m.variables[global] = d.value()
		} else {
			m.setCount(member, d.next())
		}
	}
}
