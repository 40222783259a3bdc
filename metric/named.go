package metric

import "strings"

// namedSums adds up tallies by their kind and name. Most people have the same few, so it keeps its places from one to the next.
type namedSums struct {
	// subjects says what each of sums is of, and places finds it. guesses is a cache of places, which spares most hashing.
	subjects []subject
	sums     []Tally
	places   map[subject]int32
	guesses  [256]int32
	// found has the sums that the person has anything in, if it is current.
	found   []Tally
	current bool
}

type subject struct {
	what Counted
	name string
}

// keptSubjects bounds what is kept for the next person, as a game may send ids for names.
const keptSubjects = 256

// of returns the sums of some blocks' tallies from one kind on.
func (n *namedSums) of(blocks []*Block, first Counted) []Tally {
	if n.current {
		return n.found
	}
	if n.places == nil || len(n.subjects) > keptSubjects {
		*n = namedSums{places: map[subject]int32{}}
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
			sum.What, sum.Sum, sum.Count = n.subjects[i].what, 0, 0
		}
	}
	return n.found
}

func (n *namedSums) sumOf(what Counted, name string) *Tally {
	hash := uint8(what) + 16*uint8(len(name))
	if name != "" {
		hash += 7*name[0] + 37*name[len(name)-1]
	}
	place := n.guesses[hash]
	if int(place) < len(n.subjects) && n.subjects[place] == (subject{what, name}) {
		return &n.sums[place]
	}
	place, known := n.places[subject{what, name}]
	if !known {
		place, name = int32(len(n.sums)), strings.Clone(name) // a history's text does not last
		n.places[subject{what, name}], n.subjects, n.sums = place, append(n.subjects, subject{what, name}), append(n.sums, Tally{What: what, Name: name})
	}
	n.guesses[hash] = place
	return &n.sums[place]
}
