package bandit

import (
	"fmt"
	"slices"
)

// maxMemberships bounds the pairs of a superarm and one of its arms. cmab visits
// every pair for every board.
const maxMemberships = 100_000

// multiset is a sorted list of types, each by its place in the catalog.
type multiset []int

// overlap returns the size of the intersection of a with a mix, which counts how many there are of each type.
func (a multiset) overlap(mix []int) (n int) {
	copies := 0
	for i, t := range a {
		if i == 0 || t != a[i-1] {
			copies = 0
		}
		if copies++; copies <= mix[t] {
			n++
		}
	}
	return n
}

// multisets lists those of one size, in lexical order.
func multisets(types, size int) []multiset {
	if size == 0 {
		return []multiset{{}}
	}
	var all []multiset
	for _, shorter := range multisets(types, size-1) {
		from := 0
		if size > 1 {
			from = shorter[size-2]
		}
		for t := from; t < types; t++ {
			all = append(all, append(slices.Clip(shorter), t))
		}
	}
	return all
}

// armSet is the paper's abstraction (Yu et al. 2022, section 4.2). An arm is a
// multiset of as many types as a board has quests. A superarm is the set of arms
// that contain a given multiset, of any size from 1 to the board's.
type armSet struct {
	arms      []multiset // in lexical order
	mixes     [][]int    // for each of arms, how many it has of each type
	superarms [][]int    // places in arms
}

func newArmSet(types, size int) (armSet, error) {
	arms := countMultisets(types, size)
	// A membership splits an arm in two, so it is a multiset over twice the types.
	if countMultisets(2*types, size)-arms > maxMemberships {
		return armSet{}, fmt.Errorf("cmab cannot hold the %.6g arms that %d quest types make on a board of %d: use adaptive, fewer types or a smaller board.size", arms, types, size)
	}
	s := armSet{arms: multisets(types, size)}
	for _, arm := range s.arms {
		mix := make([]int, types)
		for _, t := range arm {
			mix[t]++
		}
		s.mixes = append(s.mixes, mix)
	}
	for n := 1; n <= size; n++ {
		rests := multisets(types, size-n)
		for _, shared := range multisets(types, n) {
			members := make([]int, len(rests))
			for i, rest := range rests {
				arm := slices.Concat(shared, rest)
				slices.Sort(arm)
				members[i], _ = s.find(arm)
			}
			s.superarms = append(s.superarms, members)
		}
	}
	return s, nil
}

// countMultisets is C(types+size−1, size), as a float64 since it can be vast.
func countMultisets(types, size int) float64 {
	count := 1.0
	for i := range size {
		count = count * float64(types+i) / float64(i+1)
	}
	return count
}

func (s *armSet) find(arm multiset) (int, bool) {
	return slices.BinarySearchFunc(s.arms, arm, slices.Compare)
}
