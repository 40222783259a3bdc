package value

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// List is a set of items. It is never changed once made.
type List struct {
	// Items are in the order they were added, which decides ties and random picks.
	Items []int32
	// Origins are the definitions that an empty list belongs to.
	Origins []int32
}

var EmptyList = new(List)

func (l *List) Has(item int32) bool { return slices.Contains(l.Items, item) }

// Lists are a story's LIST definitions.
type Lists struct {
	origins     []origin
	Items       []Item
	OriginNamed map[string]int32
	ItemNamed   map[string]int32 // by full name and by short
}

type origin struct {
	name      string
	items     []int32
	withValue map[int32]int32 // the first item of each value
}

// Item is one name of a LIST definition.
type Item struct {
	Name      string
	origin    int32
	Value     int32
	Singleton *List
}

// Define adds a definition with no items yet, and returns its index.
func (d *Lists) Define(name string) int32 {
	if d.OriginNamed == nil {
		d.OriginNamed, d.ItemNamed = map[string]int32{}, map[string]int32{}
	}
	d.OriginNamed[name] = int32(len(d.origins))
	d.origins = append(d.origins, origin{name: name, withValue: map[int32]int32{}})
	return d.OriginNamed[name]
}

func (d *Lists) AddItem(to int32, name string, value int32) {
	o, i := &d.origins[to], int32(len(d.Items))
	d.Items, o.items = append(d.Items, Item{name, to, value, &List{Items: []int32{i}}}), append(o.items, i)
	d.ItemNamed[name], d.ItemNamed[o.name+"."+name] = i, i
	if _, taken := o.withValue[value]; !taken {
		o.withValue[value] = i
	}
}

// FullName names an item with its definition, as in colours.red.
func (d *Lists) FullName(i int32) string {
	return d.origins[d.Items[i].origin].name + "." + d.Items[i].Name
}

func (d *Lists) originsOf(l *List) []int32 {
	if len(l.Items) == 0 {
		return l.Origins
	}
	var origins []int32
	for _, i := range l.Items {
		if o := d.Items[i].origin; !slices.Contains(origins, o) {
			origins = append(origins, o)
		}
	}
	return origins
}

// Derived makes a list of some items. If there are none, it keeps the definitions of from.
func (d *Lists) Derived(from *List, items []int32) *List {
	if len(items) == 0 {
		return &List{Origins: d.originsOf(from)}
	}
	return &List{Items: items}
}

// Ordered sorts the items by value, and then by the name of their definition.
func (d *Lists) Ordered(l *List) []int32 {
	items := slices.Clone(l.Items)
	slices.SortStableFunc(items, func(i, j int32) int {
		a, b := &d.Items[i], &d.Items[j]
		if a.Value != b.Value {
			return cmp.Compare(a.Value, b.Value)
		}
		x, y := d.origins[a.origin].name, d.origins[b.origin].name
		return cmp.Or(strings.Compare(strings.ToLower(x), strings.ToLower(y)), strings.Compare(y, x))
	})
	return items
}

func (d *Lists) byValue(i, j int32) int { return cmp.Compare(d.Items[i].Value, d.Items[j].Value) }

// Lowest and Highest need a list that is not empty.
func (d *Lists) Lowest(l *List) *Item  { return &d.Items[slices.MinFunc(l.Items, d.byValue)] }
func (d *Lists) Highest(l *List) *Item { return &d.Items[slices.MaxFunc(l.Items, d.byValue)] }

func (l *List) Lacks(item int32) bool { return !l.Has(item) }

func (l *List) Equals(other *List) bool {
	return len(l.Items) == len(other.Items) && !slices.ContainsFunc(other.Items, l.Lacks)
}

// Contains is ink's ?, which is false of an empty list.
func (l *List) Contains(other *List) bool {
	return len(other.Items) > 0 && !slices.ContainsFunc(other.Items, l.Lacks)
}

// All returns every item of the definitions that l belongs to.
func (d *Lists) All(l *List) []int32 {
	var items []int32
	for _, o := range d.originsOf(l) {
		items = append(items, d.origins[o].items...)
	}
	return items
}

// Shifted moves each item along its definition. Those that fall off are lost.
func (d *Lists) Shifted(l *List, by float64) *List {
	moved := new(List)
	for _, i := range l.Items {
		if to, ok := d.WithValue(d.Items[i].origin, float64(d.Items[i].Value)+by); ok && moved.Lacks(to) {
			moved.Items = append(moved.Items, to)
		}
	}
	return moved
}

// WithValue finds the item of a definition that has the given value.
func (d *Lists) WithValue(origin int32, value float64) (item int32, ok bool) {
	if math.Abs(value) > math.MaxInt32 {
		return 0, false
	}
	item, ok = d.origins[origin].withValue[int32(value)]
	return item, ok
}

// Above reports whether all of a lies above all of b.
func (d *Lists) Above(a, b *List) bool {
	return len(a.Items) > 0 && (len(b.Items) == 0 || d.Lowest(a).Value > d.Highest(b).Value)
}

// NotBelow reports whether neither end of a lies below that of b.
func (d *Lists) NotBelow(a, b *List) bool {
	return len(a.Items) > 0 && (len(b.Items) == 0 || d.Lowest(a).Value >= d.Lowest(b).Value && d.Highest(a).Value >= d.Highest(b).Value)
}

// Same reports whether no story could tell two values apart.
func (d *Lists) Same(a, b Value) bool {
	if a.Kind == ListKind && b.Kind == ListKind && a.List != b.List {
		return slices.Equal(d.Canonical(a.List), d.Canonical(b.List)) && (len(a.List.Items) > 0 || slices.Equal(a.List.Origins, b.List.Origins))
	}
	return a == b
}

// Canonical orders items by value. Those of equal value keep their order, which LIST_MIN and LIST_MAX can tell.
func (d *Lists) Canonical(l *List) []int32 {
	if slices.IsSortedFunc(l.Items, d.byValue) {
		return l.Items
	}
	return slices.SortedStableFunc(slices.Values(l.Items), d.byValue)
}

// Without returns the items of l that other lacks, in their order.
func (l *List) Without(other *List) []int32 {
	return slices.DeleteFunc(slices.Clone(l.Items), other.Has)
}

// Shared returns the items of l that other has too, in their order.
func (l *List) Shared(other *List) []int32 {
	return slices.DeleteFunc(slices.Clone(l.Items), other.Lacks)
}
