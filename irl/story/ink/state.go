package ink

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/questlog/questlog/irl/story"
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
	*liveness
	// rulesOnly leaves out what only features read.
	rulesOnly bool
	// whole keeps all that any part of the story can read, as a trace may jump anywhere.
	whole bool
	live  set
	bytes []byte
	words story.State
}

// encode returns m as a state, which is valid until the next call.
func (c *codec) encode(m *machine) story.State {
	c.bytes = c.bytes[:0]
	c.putString(m.fault)
	c.put(int32(len(m.offers)))
	for _, o := range m.offers {
		if o.text == c.points[o.point].text {
			c.put(o.point << 1)
		} else {
			c.put(o.point<<1 | 1)
			c.putString(o.text)
		}
	}
	if len(m.offers) == 0 {
		c.put(int32(c.stopOf(m)))
	}
	if len(m.offers) > 0 || c.whole || len(c.game.entries) > 0 && m.fault == "" {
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
func (c *codec) stopOf(m *machine) stop {
	if m.stoppedBy == byEnd && !c.game.endsByEnd {
		return byDone
	}
	return m.stoppedBy
}

// findLive gathers what can be read after any of the offers is taken, or the game starts an entry.
func (c *codec) findLive(m *machine) {
	if c.whole || c.tooLarge {
		c.live = append(c.live[:0], c.all...)
		return
	}
	c.live = append(c.live[:0], c.kept...)
	for _, o := range m.offers {
		c.live.addAll(c.from(c.targets[c.points[o.point].target].address))
		for _, f := range o.frames[1:] {
			c.live.addAll(c.from(f.call + 1))
		}
	}
	// A readable variable may hold a divert target or a reference, and so make more readable.
	for before := 0; before != c.live.size(); {
		before = c.live.size()
		for i, v := range m.variables {
			if c.live.has(c.globalMember(int32(i))) {
				c.follow(v)
			}
		}
		for _, o := range m.offers {
			for _, local := range o.locals {
				if c.live.has(c.localMember(local.name)) {
					c.follow(local.value)
				}
			}
		}
	}
}

func (c *codec) follow(v value) {
	switch {
	case v.kind == referenceKind && v.frame == none:
		c.live.add(c.globalMember(int32(v.number)))
	case v.kind == referenceKind:
		c.live.add(c.localMember(int32(v.number)))
	case v.kind == targetKind:
		t := &c.targets[int(v.number)]
		c.live.addAll(c.from(t.address))
		if !c.anyPlace || t.named == nil {
			return
		}
		for _, counter := range [...]int32{t.named.visits, t.named.age} {
			if counter != none {
				c.live.add(counter)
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
	from, to := o.from, c.targets[c.points[o.point].target].in
	for to != nil && !from.holds(to) {
		from = from.parent
	}
	c.put(from.first)
	c.putAll(o.tags)
	c.put(int32(len(o.frames)))
	for depth, f := range o.frames {
		c.put(f.call<<3 | int32(f.kind)<<1 | int32(boolean(f.evaluating).number))
		for _, local := range o.temporariesOf(depth) {
			if c.live.has(c.localMember(local.name)) {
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
		if counter := c.counters[member]; c.live.has(member) && (!c.rulesOnly || !counter.forFeatures) {
			if n := counter.reduce(m.counts[member]); n != 0 {
				c.put(member + 1)
				c.put(n)
			}
		}
	}
	for i := range m.variables {
		if member := c.globalMember(int32(i)); c.live.has(member) && !c.same(m.variables[i], c.initial[i]) {
			c.put(member + 1)
			c.putValue(m.variables[i])
		}
	}
}

func (p *program) same(a, b value) bool {
	if a.kind == listKind && b.kind == listKind && a.list != b.list {
		return slices.Equal(p.canonical(a.list), p.canonical(b.list)) && (len(a.list.items) > 0 || slices.Equal(a.list.origins, b.list.origins))
	}
	return a == b
}

// canonical orders items by value. Those of equal value keep their order, which LIST_MIN and LIST_MAX can tell.
func (p *program) canonical(l *list) []int32 {
	if slices.IsSortedFunc(l.items, p.lists.byValue) {
		return l.items
	}
	return slices.SortedStableFunc(slices.Values(l.items), p.lists.byValue)
}

func (c *codec) putValue(v value) {
	c.put(int32(v.kind))
	switch v.kind {
	case listKind:
		if c.putAll(c.canonical(v.list)); len(v.list.items) == 0 {
			c.putAll(v.list.origins)
		}
	case stringKind, tagKind:
		c.putString(v.text)
	case referenceKind:
		c.put(v.frame + 1)
		fallthrough
	default:
		// A small whole number has only its first bytes set, and adding 0 drops the sign of a zero.
		c.bytes = binary.AppendUvarint(c.bytes, bits.ReverseBytes64(math.Float64bits(v.number+0)))
	}
}

// decoder reads what a codec wrote.
type decoder struct {
	*program
	bytes []byte
}

func (p *program) newDecoder(s story.State, buffer []byte) decoder {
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

func (d *decoder) value() value {
	v := value{kind: kind(d.next())}
	switch v.kind {
	case listKind:
		if v.list = (&list{items: d.all()}); len(v.list.items) == 0 {
			v.list.origins = d.all()
		}
	case stringKind, tagKind:
		v.text = d.string()
	case referenceKind:
		v.frame = d.next() - 1
		fallthrough
	default:
		v.number = math.Float64frombits(bits.ReverseBytes64(d.uvarint()))
	}
	return v
}

// head reads the fault, and appends the offers with only their points and texts.
func (d *decoder) head(offers []offer) (string, []offer) {
	fault := d.string()
	for range d.next() {
		n := d.next()
		o := offer{point: n >> 1, text: d.points[n>>1].text}
		if n&1 != 0 {
			o.text = d.string()
		}
		offers = append(offers, o)
	}
	return fault, offers
}

// decode makes m the machine that s stands for.
func (c *codec) decode(s story.State, m *machine) {
	d := c.newDecoder(s, c.bytes)
	c.bytes = d.bytes
	m.restart()
	m.address, m.passage = stopped, passageOf(s)
	if m.fault, m.offers = d.head(m.offers); len(m.offers) == 0 {
		m.stoppedBy = stop(d.next())
	}
	for i := range m.offers {
		o := &m.offers[i]
		o.from, o.tags = c.containers[d.next()], d.all()
		for range d.next() {
			n := d.next()
			o.frames = append(o.frames, frame{kind: frameKind(n >> 1 & 3), evaluating: n&1 != 0, call: n >> 3, locals: int32(len(o.locals)), outputStart: none})
			for name := d.next() - 1; name != none; name = d.next() - 1 {
				o.locals = append(o.locals, temporary{name, d.value()})
			}
		}
	}
	for member := d.next() - 1; member != none; member = d.next() - 1 {
		if global := member - c.globalMember(0); global >= 0 {
			m.variables[global] = d.value()
		} else {
			m.setCount(member, d.next())
		}
	}
}
