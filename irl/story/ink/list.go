package ink

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// list is a set of items. It is never changed once made.
type list struct {
	// items are in the order they were added, which decides ties and random picks.
	items []int32
	// origins are the definitions that an empty list belongs to.
	origins []int32
}

var emptyList = new(list)

func (l *list) has(item int32) bool { return slices.Contains(l.items, item) }

// lists are a story's LIST definitions.
type lists struct {
	origins     []origin
	items       []item
	originNamed map[string]int32
	itemNamed   map[string]int32 // by full name and by short
}

type origin struct {
	name  string
	items []int32
	worth map[int32]int32 // the first item of each value
}

type item struct {
	name   string
	origin int32
	value  int32
	alone  *list
}

func (d *lists) define(name string) int32 {
	if d.originNamed == nil {
		d.originNamed, d.itemNamed = map[string]int32{}, map[string]int32{}
	}
	d.originNamed[name] = int32(len(d.origins))
	d.origins = append(d.origins, origin{name: name, worth: map[int32]int32{}})
	return d.originNamed[name]
}

func (d *lists) addItem(to int32, name string, value int32) {
	o, i := &d.origins[to], int32(len(d.items))
	d.items, o.items = append(d.items, item{name, to, value, &list{items: []int32{i}}}), append(o.items, i)
	d.itemNamed[name], d.itemNamed[o.name+"."+name] = i, i
	if _, taken := o.worth[value]; !taken {
		o.worth[value] = i
	}
}

func (d *lists) fullName(i int32) string {
	return d.origins[d.items[i].origin].name + "." + d.items[i].name
}

func (d *lists) originsOf(l *list) []int32 {
	if len(l.items) == 0 {
		return l.origins
	}
	var origins []int32
	for _, i := range l.items {
		if o := d.items[i].origin; !slices.Contains(origins, o) {
			origins = append(origins, o)
		}
	}
	return origins
}

// derived makes a list that, if it is empty, belongs where from does.
func (d *lists) derived(from *list, items []int32) *list {
	if len(items) == 0 {
		return &list{origins: d.originsOf(from)}
	}
	return &list{items: items}
}

// ordered sorts the items by value, and then by the name of their definition.
func (d *lists) ordered(l *list) []int32 {
	items := slices.Clone(l.items)
	slices.SortStableFunc(items, func(i, j int32) int {
		a, b := &d.items[i], &d.items[j]
		if a.value != b.value {
			return cmp.Compare(a.value, b.value)
		}
		x, y := d.origins[a.origin].name, d.origins[b.origin].name
		return cmp.Or(strings.Compare(strings.ToLower(x), strings.ToLower(y)), strings.Compare(y, x))
	})
	return items
}

func (d *lists) byValue(i, j int32) int { return cmp.Compare(d.items[i].value, d.items[j].value) }

// lowest and highest are for lists that are not empty.
func (d *lists) lowest(l *list) *item  { return &d.items[slices.MinFunc(l.items, d.byValue)] }
func (d *lists) highest(l *list) *item { return &d.items[slices.MaxFunc(l.items, d.byValue)] }

func filter(items []int32, keep func(item int32) bool) []int32 {
	var kept []int32
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func (l *list) lacks(item int32) bool { return !l.has(item) }

func (l *list) equals(other *list) bool {
	return len(l.items) == len(other.items) && !slices.ContainsFunc(other.items, l.lacks)
}

func (l *list) contains(other *list) bool {
	return len(other.items) > 0 && !slices.ContainsFunc(other.items, l.lacks)
}

func (d *lists) all(l *list) []int32 {
	var items []int32
	for _, o := range d.originsOf(l) {
		items = append(items, d.origins[o].items...)
	}
	return items
}

// shifted moves each item along its definition. Those that fall off are lost.
func (d *lists) shifted(l *list, by float64) *list {
	moved := new(list)
	for _, i := range l.items {
		if to, ok := d.worth(d.items[i].origin, float64(d.items[i].value)+by); ok && moved.lacks(to) {
			moved.items = append(moved.items, to)
		}
	}
	return moved
}

// worth finds the item of a definition that has the given value.
func (d *lists) worth(origin int32, value float64) (item int32, ok bool) {
	if math.Abs(value) > math.MaxInt32 {
		return none, false
	}
	item, ok = d.origins[origin].worth[int32(value)]
	return item, ok
}

// above reports whether all of a lies above all of b.
func (d *lists) above(a, b *list) bool {
	return len(a.items) > 0 && (len(b.items) == 0 || d.lowest(a).value > d.highest(b).value)
}

// notBelow reports whether neither end of a lies below that of b.
func (d *lists) notBelow(a, b *list) bool {
	return len(a.items) > 0 && (len(b.items) == 0 || d.lowest(a).value >= d.lowest(b).value && d.highest(a).value >= d.highest(b).value)
}

func (m *machine) unaryOnList(op operator, l *list) value {
	d, empty := &m.lists, len(l.items) == 0
	m.work += len(l.items)
	switch {
	case op == not:
		return number(boolean(empty).number)
	case op == listCount:
		return integer(len(l.items))
	case op == listAll || op == listInvert:
		items := d.all(l)
		m.work += len(items) * (1 + len(l.items)/16)
		if op == listInvert {
			items = filter(items, l.lacks)
		}
		return listValue(&list{items: items})
	case op == listValueOf && empty:
		return integer(0)
	case op == listValueOf:
		return integer(int(d.highest(l).value))
	case (op == listMin || op == listMax) && empty:
		return listValue(emptyList)
	case op == listMin:
		return listValue(d.lowest(l).alone)
	case op == listMax:
		return listValue(d.highest(l).alone)
	}
	return m.misapplied(op, listKind)
}

func (m *machine) binaryOnLists(op operator, a, b *list) value {
	d := &m.lists
	m.work += (1 + len(a.items)) * (1 + len(b.items)) / 16
	switch op {
	case add:
		return listValue(d.derived(a, slices.Concat(a.items, filter(b.items, a.lacks))))
	case subtract:
		return listValue(d.derived(a, filter(a.items, b.lacks)))
	case intersect:
		return listValue(&list{items: filter(a.items, b.has)})
	case has, hasNot:
		return boolean(a.contains(b) == (op == has))
	case equal, notEqual:
		return boolean(a.equals(b) == (op == equal))
	case greater:
		return boolean(d.above(a, b))
	case less:
		return boolean(d.above(b, a))
	case greaterOrEqual:
		return boolean(d.notBelow(a, b))
	case lessOrEqual:
		return boolean(d.notBelow(b, a))
	}
	return m.misapplied(op, listKind)
}

// listItem is ListName(n).
func (m *machine) listItem() value {
	n, name := m.popInteger("the value of a list item"), m.pop().text
	origin, known := m.lists.originNamed[name]
	if !known {
		m.fail("there is no list %.60q", name)
		return value{}
	}
	if item, ok := m.lists.worth(origin, n); ok {
		return listValue(m.lists.items[item].alone)
	}
	return listValue(emptyList)
}

// listRange is LIST_RANGE(list, from, to), whose bounds are numbers or items.
func (m *machine) listRange() value {
	to, from, l := m.pop(), m.pop(), m.popList("LIST_RANGE")
	bound := func(v value, end func(*list) *item, otherwise float64) float64 {
		switch {
		case v.kind == intKind:
			return v.number
		case v.kind == listKind && len(v.list.items) > 0:
			return float64(end(v.list).value)
		}
		return otherwise
	}
	if len(l.items) == 0 {
		return listValue(emptyList)
	}
	lo, hi := bound(from, m.lists.lowest, 0), bound(to, m.lists.highest, math.Inf(1))
	m.work += 4 * len(l.items)
	return listValue(m.lists.derived(l, filter(m.lists.ordered(l), func(i int32) bool {
		worth := float64(m.lists.items[i].value)
		return lo <= worth && worth <= hi
	})))
}
