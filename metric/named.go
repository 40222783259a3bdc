package metric

import "strings"

// namedSums adds up tallies by their kind and name. Most people have the same few, so it keeps its places from one to the next.
type namedSums struct {
	sums []Tally
	// kinds has the What that each of sums starts with.
	kinds []Counted
	// names finds the sums of a name. guesses is a cache of it, which spares most hashing.
	names   map[string]*namedPlaces
	guesses [256]*namedPlaces
	// found has the sums that the person has anything in, if it is current.
	found   []Tally
	current bool
}

// namedPlaces has, for each kind, the place of a name's sum plus 1, or 0.
type namedPlaces struct {
	name   string
	places [Kinds]int32
}

// keptSums bounds what is kept for the next person, as a game may send ids for names.
const keptSums = 256

// of returns the sums of some blocks' tallies from one kind on.
func (n *namedSums) of(blocks []*Block, first Counted) []Tally {
	if n.current {
		return n.found
	}
	if n.names == nil || len(n.sums) > keptSums {
		*n = namedSums{names: map[string]*namedPlaces{}}
	}
	for _, b := range blocks {
		for i := range b.Tallies {
			switch t := &b.Tallies[i]; {
			case t.What < first:
			case t.Count == 0:
				n.sumOf(t.What, t.Name).Sum += t.Sum
			case t.What == Number:
				sum := n.sumOf(Flag, t.Name)
				sum.What = Number
				sum.Add(t)
			default:
				n.sumOf(t.What, t.Name).Add(t)
			}
		}
	}
	n.found, n.current = n.found[:0], true
	for i := range n.sums {
		if sum := &n.sums[i]; sum.Count > 0 || sum.Sum != 0 {
			n.found = append(n.found, *sum)
			sum.What, sum.Sum, sum.Count = n.kinds[i], 0, 0
		}
	}
	return n.found
}

func (n *namedSums) sumOf(what Counted, name string) *Tally {
	hash := uint8(len(name))
	if name != "" {
		hash += 7*name[0] + 37*name[len(name)-1]
	}
	own := n.guesses[hash]
	if own == nil || own.name != name {
		if own = n.names[name]; own == nil {
			own = &namedPlaces{name: strings.Clone(name)} // a history's text does not last
			n.names[own.name] = own
		}
		n.guesses[hash] = own
	}
	if own.places[what] == 0 {
		n.sums, n.kinds = append(n.sums, Tally{What: what, Name: own.name}), append(n.kinds, what)
		own.places[what] = int32(len(n.sums))
	}
	return &n.sums[own.places[what]-1]
}
