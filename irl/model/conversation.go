package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Conversations counts what followed the ends of conversations, in an ink story that its game drives.
type Conversations struct {
	// Next is by the place where one ended, and then by the path that the game started.
	Next map[string]map[string]float64 `json:"next"`
	// Last counts the playthroughs that went no further, by place.
	Last map[string]float64 `json:"last"`
}

// Jump is a path that the game may start, with its chance.
type Jump struct {
	Path   string
	Chance float64
}

// mostJumps bounds the paths that are played after one conversation: the likeliest.
const mostJumps = 24

// After returns the chance that play stops once a conversation has ended in a place, and what is started if it does not.
// What follows all conversations counts as one more playthrough.
func (c *Conversations) After(place string) (stop float64, jumps []Jump) {
	pooled, all, allLast := map[string]float64{}, 0.0, 0.0
	for _, from := range slices.Sorted(maps.Keys(c.Next)) {
		for _, path := range slices.Sorted(maps.Keys(c.Next[from])) {
			pooled[path], all = pooled[path]+c.Next[from][path], all+c.Next[from][path]
		}
	}
	for _, from := range slices.Sorted(maps.Keys(c.Last)) {
		allLast += c.Last[from]
	}
	if all == 0 {
		return 1, nil
	}
	here := 0.0
	for _, path := range slices.Sorted(maps.Keys(pooled)) {
		jumps, here = append(jumps, Jump{path, c.Next[place][path] + pooled[path]/all}), here+c.Next[place][path]
	}
	slices.SortStableFunc(jumps, func(a, b Jump) int { return cmp.Compare(b.Chance, a.Chance) })
	jumps = jumps[:min(len(jumps), mostJumps)]
	kept := 0.0
	for _, j := range jumps {
		kept += j.Chance
	}
	for i := range jumps {
		jumps[i].Chance /= kept
	}
	return (c.Last[place] + allLast/(all+allLast)) / (c.Last[place] + here + 1), jumps
}

func (c *Conversations) validate() error {
	if c == nil {
		return nil
	}
	for _, counts := range append(slices.Collect(maps.Values(c.Next)), c.Last) {
		for name, n := range counts {
			if !(n > 0 && n <= maxWeight) {
				return fmt.Errorf("the count of conversations for %q is %g: it must be above 0", name, n)
			}
		}
	}
	return nil
}
